//! Who keeps an object on a cluster, by the marks that the tools leave and by their inventories.

use std::collections::BTreeSet;

use kube::api::ListParams;
use serde_json::Value;

use super::inventory::listed_in;
use crate::{
    argo::TRACKING_ID,
    document::{Id, items},
    error::Error,
    live::Live,
    old_name::{HELM, OldName},
};

/// The kinds that name themselves in two labels or annotations: the start of these, and their ends.
const MARKS: [(&str, &str, [&str; 2]); 5] = [
    (
        "Kustomization",
        "kustomize.toolkit.fluxcd.io/",
        ["namespace", "name"],
    ),
    (
        "HelmRelease",
        "helm.toolkit.fluxcd.io/",
        ["namespace", "name"],
    ),
    (
        "FluxInstance",
        "fluxcd.controlplane.io/",
        ["namespace", "name"],
    ),
    (
        "ResourceSet",
        "resourceset.fluxcd.controlplane.io/",
        ["namespace", "name"],
    ),
    (HELM, "meta.helm.sh/release-", ["namespace", "name"]),
];

/// All that could make `object`, which is `name`, anew or delete it, but for those in `together`.
pub(super) async fn of(
    cluster: &Live,
    name: &OldName,
    object: &Value,
    together: &[OldName],
) -> Result<BTreeSet<String>, Error> {
    let mut parents = trackers(cluster, std::slice::from_ref(object), together).await?;
    let is_other = |id: &Id| together.iter().all(|it| it.id != *id);
    for owner in items(&object["metadata"]["ownerReferences"]) {
        let [kind, owner] = ["kind", "name"].map(|it| owner[it].as_str().unwrap_or_default());
        parents.extend(
            Some(Id::new(kind, &name.id.namespace, owner))
                .filter(is_other)
                .map(|it| it.to_string()),
        );
    }
    for kind in ["Kustomization", "Application"] {
        for other in cluster.list(kind, None, &ListParams::default()).await? {
            let lists_it = listed_in(&other).iter().any(|key| {
                Id::new(
                    &key.kind.kind,
                    key.namespace.as_deref().unwrap_or_default(),
                    &key.name,
                ) == name.id
            });
            parents.extend(
                id_of(kind, &other)
                    .filter(|it| lists_it && is_other(it))
                    .map(|it| it.to_string()),
            );
        }
    }
    if !object["metadata"]["labels"]["applyset.kubernetes.io/part-of"].is_null() {
        parents.insert("a set or an ApplySet".to_owned());
    }
    Ok(parents)
}

/// Those that have marked `object`, could do so from another cluster, and are not among `imported`.
pub(super) fn unaccounted(object: &Value, imported: &[OldName]) -> Vec<Id> {
    let mut marked = marked_by(&object["metadata"]);
    marked.retain(|id| {
        let is_meant = |it: &OldName| {
            (&it.id.kind, &it.id.name) == (&id.kind, &id.name)
                && (id.namespace.is_empty() || it.id.namespace == id.namespace)
        };
        ["Kustomization", "HelmRelease", "Application"].contains(&&*id.kind)
            && !imported.iter().any(is_meant)
    });
    marked
}

/// The Kustomizations and HelmReleases that wait for `id`, and would wait for ever once it is gone.
pub(super) async fn dependents(cluster: &Live, id: &Id) -> Result<Vec<Id>, Error> {
    let mut all = Vec::new();
    for kind in ["Kustomization", "HelmRelease"] {
        for other in cluster.list(kind, None, &ListParams::default()).await? {
            let Some(own) = id_of(kind, &other) else {
                continue;
            };
            let names_it = |reference: &Value| {
                let field = |name: &str| reference[name].as_str();
                let namespace = field("namespace").unwrap_or(&own.namespace);
                *id == Id::new(
                    field("kind").unwrap_or(kind),
                    namespace,
                    field("name").unwrap_or_default(),
                )
            };
            let mut awaited = ["dependsOn", "healthChecks"]
                .iter()
                .flat_map(|it| items(&other["spec"][it]));
            if own != *id && awaited.any(names_it) {
                all.push(own);
            }
        }
    }
    Ok(all)
}

/// The objects of other tools that have marked any of `objects` as theirs and still exist, but for `ours`.
pub async fn trackers(
    cluster: &Live,
    objects: &[Value],
    ours: &[OldName],
) -> Result<BTreeSet<String>, Error> {
    let mut marked: BTreeSet<_> = objects
        .iter()
        .flat_map(|it| marked_by(&it["metadata"]))
        .collect();
    // Helm's mark names the release's namespace, and Flux keeps the record in another.
    let is_ours = |id: &Id| {
        ours.iter().any(|it| {
            (&it.id.kind, &it.id.name) == (&id.kind, &id.name)
                && (id.kind == HELM || it.id.namespace == id.namespace)
        })
    };
    marked.retain(|id| !is_ours(id));
    let mut found = BTreeSet::new();
    for id in marked {
        if id.kind == HELM {
            found.extend(
                (!cluster.helm_secrets(&id).await?.is_empty())
                    .then(|| format!("the Helm release {}/{}", id.namespace, id.name)),
            );
            continue;
        }
        let params = ListParams::default().fields(&format!("metadata.name={}", id.name));
        let namesakes = cluster
            .list(
                &id.kind,
                Some(&*id.namespace).filter(|it| !it.is_empty()),
                &params,
            )
            .await?;
        let namesakes = namesakes.iter().filter_map(|it| id_of(&id.kind, it));
        let namesakes: Vec<_> = namesakes.collect();
        if !namesakes.iter().any(is_ours) {
            found.extend(namesakes.iter().map(Id::to_string));
        }
    }
    Ok(found)
}

/// Argo CD's mark may lack the namespace.
fn marked_by(metadata: &Value) -> Vec<Id> {
    let mark = |name: &str| {
        metadata["annotations"][name]
            .as_str()
            .or(metadata["labels"][name].as_str())
    };
    let by_two = MARKS.iter().filter_map(|(kind, start, ends)| {
        let [namespace, name] = ends.map(|end| mark(&format!("{start}{end}")));
        Some(Id::new(kind, namespace?, name?))
    });
    let application = mark(TRACKING_ID)
        .and_then(|it| it.split(':').next())
        .or(mark("argocd.argoproj.io/instance"));
    let application = application
        .map(|it| it.split_once('_').unwrap_or(("", it)))
        .map(|(namespace, name)| Id::new("Application", namespace, name));
    let reconciler = mark("configsync.gke.io/manager").map(|it| match it.split_once('_') {
        Some((":root", name)) => Id::new("RootSync", "config-management-system", name),
        Some((namespace, name)) => Id::new("RepoSync", namespace, name),
        None if it == ":root" => Id::new("RootSync", "config-management-system", "root-sync"),
        None => Id::new("RepoSync", it, "repo-sync"),
    });
    by_two.chain(application).chain(reconciler).collect()
}

fn id_of(kind: &str, object: &Value) -> Option<Id> {
    Some(Id::new(
        kind,
        object["metadata"]["namespace"].as_str()?,
        object["metadata"]["name"].as_str()?,
    ))
}
