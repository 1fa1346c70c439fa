//! Flux's sources, as a set's `source`.

use lockstep_fetch::without_login;
use serde_json::{Value, json};

use super::{Flux, artifact};
use crate::{
    document::{Id, items},
    draft::{Draft, reference, tidy_path},
    fields::Fields,
    note::Note,
};

/// The name and the namespace that `flux bootstrap` gives to its own source and Kustomization.
pub(crate) const BOOTSTRAP: &str = "flux-system";

/// Sets the source and the path for `path` in the source that `fields` names at `at`.
pub(super) fn of_files(
    flux: Flux<'_>,
    fields: &mut Fields<'_>,
    at: &str,
    path: &str,
    draft: &mut Draft,
) -> Option<()> {
    let mut id = named(fields, at)?;
    let mut path = tidy_path(path);
    if id.kind == "ExternalArtifact" {
        let Some(found) = artifact::resolve(flux.catalog, &id, &path, draft) else {
            fields.gap(
                at,
                format!(
                    "no ArtifactGenerator makes {id} of one source's folders, so no set is made"
                ),
            );
            return None;
        };
        (id, path) = found;
    }
    draft.set_path(&path);
    let Some(source) = flux.catalog.get(&id) else {
        // It is made by `flux bootstrap` or by Flux's operator, and often is in no file.
        let Some(checkout) = flux
            .checkout
            .filter(|it| id.name == BOOTSTRAP && it.has(&path))
        else {
            fields.gap(at, format!("{id} was not found, so no set is made"));
            return None;
        };
        draft.set("source", checkout.as_source());
        draft.notes.push(Note {
            is_gap: false,
            place: id.to_string(),
            text: "it is in no file, so the checkout stands for it: check the source's address and login".to_owned(),
        });
        return Some(());
    };
    let mut source = Fields::new(source);
    match id.kind.as_str() {
        "GitRepository" => git(&mut source, draft),
        "OCIRepository" => oci(&mut source, draft),
        "Bucket" => bucket(&mut source, draft),
        _ => {
            fields.gap(
                at,
                format!("Lockstep cannot read a {}, so no set is made", id.kind),
            );
            return None;
        }
    }
    for line in source
        .text("spec.ignore")
        .unwrap_or_default()
        .lines()
        .map(str::trim)
    {
        if !line.is_empty() && !line.starts_with('#') {
            draft.push("build.ignore", line);
        }
    }
    access(source, draft);
    Some(())
}

/// Sets the source for a chart of the HelmRepository that `fields` names at `at`.
pub(super) fn of_chart(
    flux: Flux<'_>,
    fields: &mut Fields<'_>,
    at: &str,
    draft: &mut Draft,
) -> Option<()> {
    let mut source = find(flux, fields, at)?;
    draft.set("source.type", "Helm");
    let url = url(&mut source);
    draft.set("source.helm.url", url.trim_end_matches('/'));
    draft.switch("source.helm.insecure", source.flag("spec.insecure"));
    source.skip("spec", &["type"]);
    source.skip_if("spec", &["passCredentials"], false);
    access(source, draft);
    Some(())
}

/// Sets the source for the chart that the OCIRepository at `at` is.
pub(super) fn of_chart_artifact(
    flux: Flux<'_>,
    fields: &mut Fields<'_>,
    at: &str,
    draft: &mut Draft,
) -> Option<()> {
    let mut source = find(flux, fields, at)?;
    oci(&mut source, draft);
    let oci = draft.get("source.oci").clone();
    let tag = oci["tag"].as_str().filter(|it| {
        it.trim_start_matches('v')
            .starts_with(|it: char| it.is_ascii_digit())
    });
    let version = oci["semver"]
        .as_str()
        .map(str::to_owned)
        .or(tag.map(|it| it.replace('_', "+")));
    if let (Some(version), Some((url, name))) = (
        version,
        oci["url"].as_str().and_then(|it| it.rsplit_once('/')),
    ) {
        draft.remove("source.oci");
        draft.set("source.type", "Helm");
        draft.set(
            "source.helm",
            json!({"url": url, "name": name, "version": version, "insecure": oci["insecure"]}),
        );
    }
    access(source, draft);
    Some(())
}

/// The object that `fields` names at `at`, to be read.
pub(super) fn find<'a>(flux: Flux<'a>, fields: &mut Fields<'_>, at: &str) -> Option<Fields<'a>> {
    let id = named(fields, at)?;
    let found = flux.catalog.get(&id).map(Fields::new);
    if found.is_none() {
        fields.gap(at, format!("{id} was not found, so no set is made"));
    }
    found
}

fn named(fields: &mut Fields<'_>, at: &str) -> Option<Id> {
    let id = fields.reference(at, "");
    if id.is_none() {
        fields.gap(at, "it names no source, so no set is made");
    }
    id
}

fn url(source: &mut Fields<'_>) -> String {
    let written = source.text("spec.url").unwrap_or_default();
    let url = without_login(&written);
    if url != written {
        source.remark(
            "spec.url",
            "its login is left out: put it into the Secret of source.secretRef",
        );
    }
    url
}

fn git(source: &mut Fields<'_>, draft: &mut Draft) {
    draft.set("source.type", "Git");
    draft.set("source.git.url", url(source));
    draft.switch(
        "source.git.submodules",
        source.flag("spec.recurseSubmodules"),
    );
    source.skip("spec", &["sparseCheckout", "gitImplementation"]);
    source.skip_if("spec.verify", &["mode"], "HEAD");
    source.skip_if("spec.verify", &["mode"], "head");
    match first_reference(source, &["commit", "name", "semver", "tag", "branch"]) {
        Some(("name", name)) => match (
            name.strip_prefix("refs/heads/"),
            name.strip_prefix("refs/tags/"),
        ) {
            (Some(branch), _) => draft.set("source.git.branch", branch),
            (_, Some(tag)) => draft.set("source.git.tag", tag),
            _ => draft.set("source.git.revision", name),
        },
        Some((field, value)) => follow(draft, "git", field, value),
        None => draft.set("source.git.branch", "master"),
    }
}

fn oci(source: &mut Fields<'_>, draft: &mut Draft) {
    draft.set("source.type", "OCI");
    draft.set("source.oci.url", url(source));
    draft.switch("source.oci.insecure", source.flag("spec.insecure"));
    source.skip("spec.layerSelector", &["operation"]);
    for known in [
        "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
        "application/vnd.cncf.flux.content.v1.tar+gzip",
    ] {
        source.skip_if("spec.layerSelector", &["mediaType"], known);
    }
    if let Some((field, value)) = first_reference(source, &["digest", "semver", "tag"]) {
        follow(draft, "oci", field, value);
    }
}

fn bucket(source: &mut Fields<'_>, draft: &mut Draft) {
    let [name, endpoint, prefix] = ["bucketName", "endpoint", "prefix"]
        .map(|it| source.text(&format!("spec.{it}")).unwrap_or_default());
    let scheme = if source.flag("spec.insecure") {
        "http"
    } else {
        "https"
    };
    let endpoint = if endpoint.contains("://") {
        endpoint
    } else {
        format!("{scheme}://{endpoint}")
    };
    let host = endpoint.split(['/', '.']).nth(2).unwrap_or_default();
    let (url, is_at_provider) = match source.peek("spec.provider").as_str() {
        Some("gcp") => (format!("gs://{name}"), true),
        Some("azure") => (format!("az://{host}/{name}"), false),
        _ => (
            format!("s3://{name}"),
            endpoint.ends_with("//s3.amazonaws.com"),
        ),
    };
    draft.set("source.type", "Bucket");
    draft.set("source.bucket.url", url);
    draft.set(
        "source.bucket.endpoint",
        (!is_at_provider).then_some(endpoint),
    );
    draft.copy(source, "spec", "source.bucket", &["region"]);
    // Flux keeps the prefix in the paths, where a folder in the URL would take it off.
    if !prefix.is_empty() {
        source.remark("spec.prefix", "the whole bucket is read: to read less, move the start of build.path into source.bucket.url");
    }
}

/// A source that names a cloud and no Secret logs in as its ServiceAccount, or as Flux's controller.
fn identity(source: &mut Fields<'_>, draft: &mut Draft) {
    let provider = match source.peek("spec.provider").as_str() {
        Some("aws") => "AWS",
        Some("gcp") => "GCP",
        Some("azure") => "Azure",
        _ => return source.skip_if("spec", &["provider"], "github"),
    };
    source.skip("spec", &["provider"]);
    if source.has("spec.secretRef") {
        return;
    }
    let account = source.text("spec.serviceAccountName");
    if account.is_none() {
        source.remark(
            "spec.provider",
            "it uses the identity of Flux's controller: name a ServiceAccount in source.identity",
        );
    }
    draft.set("source.identity.provider", provider);
    draft.set("source.identity.serviceAccountName", account);
}

/// The field of `spec.ref` that counts. `names` are in the order of their precedence.
fn first_reference(
    source: &mut Fields<'_>,
    names: &[&'static str],
) -> Option<(&'static str, String)> {
    let given = names
        .iter()
        .filter_map(|name| Some((*name, source.text(&format!("spec.ref.{name}"))?)));
    given.collect::<Vec<_>>().into_iter().next()
}

fn follow(draft: &mut Draft, kind: &str, field: &str, value: String) {
    draft.set(&format!("source.{kind}.{field}"), value);
    if field == "semver" {
        draft.set("source.upgradePolicy", "Ignore");
    }
}

/// The fields that all sources have.
fn access(mut source: Fields<'_>, draft: &mut Draft) {
    draft.copy(&mut source, "spec", "source", &["interval"]);
    source.skip("spec", &["timeout", "accessFrom"]);
    source.skip_if("spec", &["provider"], "generic");
    identity(&mut source, draft);
    source.skip_if("spec", &["suspend"], false);
    let mut login = source.reference("spec.secretRef", "Secret");
    for (field, keys) in [
        ("spec.certSecretRef", "its keys"),
        ("spec.proxySecretRef", "its address, as the key proxy,"),
    ] {
        if let Some(secret) = source.reference(field, "Secret") {
            let login = login.get_or_insert_with(|| secret.clone());
            if *login != secret || field == "spec.proxySecretRef" {
                source.remark(
                    field,
                    format!("add {keys} to the Secret of source.secretRef"),
                );
            }
        }
    }
    draft.set("source.secretRef", login.as_ref().map(reference));
    verify(&mut source, "spec.verify", draft);
    draft.notes.extend(source.finish());
}

pub(super) fn verify(fields: &mut Fields<'_>, at: &str, draft: &mut Draft) {
    let signers = fields.peek(&format!("{at}.matchOIDCIdentity")).clone();
    let secret = if let Some(keys) = fields.reference(&format!("{at}.secretRef"), "Secret") {
        Some(keys)
    } else if items(&signers).is_empty() {
        if fields.has(at) {
            fields.gap(at, "it takes a signature by anybody, so the source is not verified: give source.verify.identities");
        }
        return;
    } else {
        fields.skip(at, &["matchOIDCIdentity"]);
        for signer in items(&signers) {
            draft.push(
                "source.verify.identities",
                json!({"issuer": whole(&signer["issuer"]), "subject": whole(&signer["subject"])}),
            );
        }
        fields.reference(&format!("{at}.trustedRootSecretRef"), "Secret")
    };
    draft.set("source.verify.secretRef", secret.as_ref().map(reference));
    fields.skip_if(at, &["provider"], "cosign");
}

/// Flux's pattern may match a part, and ours must match whole.
fn whole(pattern: &Value) -> String {
    let pattern = pattern.as_str().unwrap_or_default();
    if pattern.starts_with('^') && pattern.ends_with('$') && !pattern.contains('|') {
        pattern.to_owned()
    } else {
        format!(".*(?:{pattern}).*")
    }
}
