//! Argo CD's cluster Secrets, as TargetClusters.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Argo;
use crate::{
    document::Document,
    draft::{Drafts, reference},
    fields::Fields,
    names::{dns_name, free_name},
};

/// The address and the name of the cluster that Argo CD runs in.
pub(super) const OWN_SERVER: &str = "https://kubernetes.default.svc";
pub(super) const OWN_NAME: &str = "in-cluster";

/// One cluster as Argo CD knows it.
pub(super) struct Cluster<'a> {
    pub(super) name: String,
    pub(super) server: String,
    /// The name of its TargetCluster.
    pub(super) target: String,
    pub(super) secret: Option<&'a Document>,
}

pub(super) fn all(argo: Argo<'_>) -> Vec<Cluster<'_>> {
    let of_secret = |secret: &'_ Document| {
        let mut entries = secret.entries();
        let name = entries.remove("name").unwrap_or(secret.id.name.clone());
        (
            name,
            entries
                .remove("server")
                .unwrap_or_default()
                .trim_end_matches('/')
                .to_owned(),
        )
    };
    let (mut all, mut taken) = (Vec::new(), BTreeSet::from([argo.home.to_owned()]));
    for secret in argo.secrets("cluster") {
        let (name, server) = of_secret(secret);
        let target = if server == OWN_SERVER {
            argo.home.to_owned()
        } else {
            free_name(&name, &mut taken)
        };
        all.push(Cluster {
            name,
            server,
            target,
            secret: Some(secret),
        });
    }
    if all.iter().all(|it| it.server != OWN_SERVER) {
        all.push(Cluster {
            name: OWN_NAME.to_owned(),
            server: OWN_SERVER.to_owned(),
            target: argo.home.to_owned(),
            secret: None,
        });
    }
    all
}

pub(super) fn convert(argo: Argo<'_>, drafts: &mut Drafts) {
    for Cluster {
        server,
        target,
        secret,
        ..
    } in all(argo)
    {
        let Some(secret) = secret else { continue };
        let mut cluster =
            json!({"metadata": {"labels": secret.json["metadata"]["labels"]}, "spec": {}});
        let entries = secret.entries();
        if server != OWN_SERVER {
            cluster["spec"]["kubeconfig"] = json!({"secretRef": reference(&secret.id)});
        }
        if let Some(namespaces) = entries.get("namespaces").filter(|it| !it.is_empty()) {
            cluster["spec"]["namespaces"] = namespaces.split(',').map(str::trim).collect();
            cluster["spec"]["inventoryNamespace"] = cluster["spec"]["namespaces"][0].clone();
        }
        let config: Value = entries
            .get("config")
            .and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or_default();
        if !config["awsAuthConfig"].is_null() {
            drafts.notes.push(secret.note(true, "", "Lockstep has no awsAuthConfig: give the TargetCluster a kubeconfig with an exec plugin"));
        }
        drafts.clusters.insert(target, cluster);
    }
}

/// The name of the TargetCluster for an Application.
pub(super) fn of_destination(argo: Argo<'_>, fields: &mut Fields<'_>, at: &str) -> Option<String> {
    let [name, server] = ["name", "server"].map(|it| fields.text(&format!("{at}.{it}")));
    named(argo, (name, server), fields, at)
}

/// The same for a `name` or a `server` that stands for the destination `at`.
pub(super) fn named(
    argo: Argo<'_>,
    (name, server): (Option<String>, Option<String>),
    fields: &mut Fields<'_>,
    at: &str,
) -> Option<String> {
    let server = server.as_deref().map(|it| it.trim_end_matches('/'));
    let mut known = all(argo).into_iter();
    if let Some(found) =
        known.find(|it| Some(&it.name) == name.as_ref() || Some(&*it.server) == server)
    {
        return Some(found.target);
    }
    let host = || server.and_then(|it| url::Url::parse(it).ok()?.host_str().map(str::to_owned));
    let target = name.or_else(host).map(|it| dns_name(&it));
    match &target {
        Some(target) => fields.remark(
            at,
            format!("its cluster's Secret was not found: write the TargetCluster {target}"),
        ),
        None => fields.gap(at, "it names no cluster, so no set is made"),
    }
    target
}
