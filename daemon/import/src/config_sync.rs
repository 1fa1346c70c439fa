//! Config Sync's RootSync and RepoSync, with its defaults.

use lockstep_api::Tool;
use lockstep_fetch::without_login;

use crate::{
    catalog::Catalog,
    document::Id,
    draft::{Draft, Drafts, data_from, reference},
    fields::Fields,
};

const DELETION: &str = "configsync.gke.io/deletion-propagation-policy";

/// `home` is the name of the cluster that Config Sync runs in.
pub(crate) fn convert(catalog: &Catalog, home: &str, drafts: &mut Drafts) {
    for document in catalog.all().filter(|it| it.tool == Some(Tool::ConfigSync)) {
        let (mut fields, mut draft) = (Fields::new(document), Draft::new(&document.id, home));
        let kind = fields.text("spec.sourceType").unwrap_or("git".to_owned());
        let at = format!("spec.{kind}");
        match kind.as_str() {
            "oci" => oci(&mut fields, &mut draft),
            "helm" => helm(&mut fields, &mut draft),
            _ => git(&mut fields, &mut draft),
        }
        draft.set_path(&fields.text(&format!("{at}.dir")).unwrap_or_default());
        draft.set(
            "source.interval",
            fields.text(&format!("{at}.period")).filter(|it| it != "0s"),
        );
        login(&mut fields, &at, &mut draft);
        draft.set("build.imported.from", "ConfigSync");
        let is_root = document.id.kind == "RootSync";
        let format = fields.text("spec.sourceFormat");
        if format
            .as_deref()
            .map_or(is_root && kind != "helm", |it| it == "hierarchy")
        {
            fields.gap("spec.sourceFormat", "Lockstep has no hierarchy, which is the default: convert the repository with `nomos hydrate`");
        }
        if !is_root {
            draft.set("apply.scope", "Namespace");
            draft.set("apply.namespace", &*document.id.namespace);
            draft.set("apply.serviceAccountName", "ns-reconciler");
            fields.remark("", "create the ServiceAccount ns-reconciler in its namespace, with the reconciler's roles");
        }
        draft.set(
            "apply.timeout",
            fields.text("spec.override.reconcileTimeout"),
        );
        // These are about the reconciler's own pod.
        fields.skip(
            "spec.override",
            &[
                "apiServerTimeout",
                "enableShellInRendering",
                "gitSyncDepth",
                "logLevels",
                "resources",
                "statusMode",
            ],
        );
        fields.skip_if("spec.override", &["namespaceStrategy"], "explicit");
        let deletes = document.json["metadata"]["annotations"][DELETION] == "Foreground";
        draft.set("deletionPolicy", deletes.then_some("Delete"));
        draft.notes.extend(fields.finish());
        drafts.sets.push(draft);
    }
}

fn git(fields: &mut Fields<'_>, draft: &mut Draft) {
    draft.set("source.type", "Git");
    draft.set(
        "source.git.url",
        fields.text("spec.git.repo").as_deref().map(without_login),
    );
    draft.set("source.git.submodules", true);
    let branch = fields
        .text("spec.git.branch")
        .unwrap_or("master".to_owned());
    match fields.text("spec.git.revision").filter(|it| it != "HEAD") {
        Some(revision) => draft.set("source.git.revision", revision),
        None => draft.set("source.git.branch", branch),
    }
    fields.skip_if("spec.git", &["noSSLVerify"], false);
}

fn oci(fields: &mut Fields<'_>, draft: &mut Draft) {
    let image = fields.text("spec.oci.image").unwrap_or_default();
    let (image, digest) = image
        .split_once('@')
        .map_or((&*image, None), |(it, digest)| (it, Some(digest)));
    let tagged = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    draft.set("source.type", "OCI");
    draft.set(
        "source.oci.url",
        format!("oci://{}", tagged.map_or(image, |it| it.0)),
    );
    draft.set("source.oci.digest", digest);
    draft.set(
        "source.oci.tag",
        tagged.filter(|_| digest.is_none()).map(|it| it.1),
    );
}

fn helm(fields: &mut Fields<'_>, draft: &mut Draft) {
    let [url, name, version, release, namespace, moved_to] = [
        "repo",
        "chart",
        "version",
        "releaseName",
        "namespace",
        "deployNamespace",
    ]
    .map(|it| fields.text(&format!("spec.helm.{it}")));
    draft.set("source.helm.url", url.as_deref().map(without_login));
    draft.set_chart(
        &name.unwrap_or_default(),
        version.filter(|it| it != "latest"),
    );
    draft.set(
        "build.helm.releaseName",
        release.unwrap_or("release-name".to_owned()),
    );
    draft.set("apply.namespace", namespace.or(moved_to));
    draft.copy(fields, "spec.helm", "build.helm", &["values"]);
    draft.switch("build.helm.skipCRDs", !fields.flag("spec.helm.includeCRDs"));
    for item in fields.items("spec.helm.valuesFileRefs") {
        if let Some(data) = fields.reference(&item, "ConfigMap") {
            let mut from = data_from(&data);
            from["configMapRef"]["key"] = fields.text(&format!("{item}.dataKey")).into();
            draft.push("build.helm.valuesFrom", from);
        }
    }
}

fn login(fields: &mut Fields<'_>, at: &str, draft: &mut Draft) {
    let [auth, secret, authority] =
        ["auth", "secretRef", "caCertSecretRef"].map(|it| format!("{at}.{it}"));
    let mut login: Option<Id> = fields.reference(&secret, "Secret");
    match fields.text(&auth).as_deref() {
        None | Some("none") => {}
        Some("token") if at == "spec.helm" => {}
        Some("token") => fields.remark(&secret, "Lockstep reads the token under the key password"),
        Some("ssh") => fields.remark(
            &secret,
            "Lockstep reads the key ssh under identity, and needs known_hosts beside it",
        ),
        Some(other) => fields.gap(&auth, format!("Lockstep cannot log in with {other}")),
    }
    if let Some(certificate) = fields.reference(&authority, "Secret") {
        login.get_or_insert(certificate);
        fields.remark(
            &authority,
            "Lockstep reads the key cert under ca.crt, in the Secret of source.secretRef",
        );
    }
    draft.set("source.secretRef", login.as_ref().map(reference));
}
