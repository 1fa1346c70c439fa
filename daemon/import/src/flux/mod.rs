//! Flux's objects. A Kustomization or a HelmRelease becomes a set, together with its source.

mod alert;
mod artifact;
mod dependencies;
mod helm_release;
mod kustomization;
mod source;

use lockstep_api::Tool;
use serde_json::{Value, json};

pub(crate) use self::source::BOOTSTRAP;
use crate::{
    catalog::Catalog,
    checkout::Checkout,
    document::Document,
    draft::{Draft, Drafts, reference},
    fields::Fields,
};

/// The kinds that are read for the sets that use them.
const PARTS: [&str; 9] = [
    "Alert",
    "ArtifactGenerator",
    "Bucket",
    "ExternalArtifact",
    "GitRepository",
    "HelmChart",
    "HelmRepository",
    "OCIRepository",
    "Provider",
];

/// What Flux's objects are read against.
#[derive(Clone, Copy)]
pub(crate) struct Flux<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) checkout: Option<&'a Checkout>,
    /// The name of the cluster that Flux runs in.
    pub(crate) home: &'a str,
}

impl Flux<'_> {
    pub(crate) fn convert(self, drafts: &mut Drafts) {
        let mut sets = Vec::new();
        for document in self.catalog.all().filter(|it| it.tool == Some(Tool::Flux)) {
            let convert = match document.id.kind.as_str() {
                "Kustomization" => kustomization::convert,
                "HelmRelease" => helm_release::convert,
                kind => {
                    drafts.notes.extend(
                        (!PARTS.contains(&kind)).then(|| document.note(true, "", lacking(kind))),
                    );
                    continue;
                }
            };
            let (mut fields, mut draft) =
                (Fields::new(document), Draft::new(&document.id, self.home));
            if convert(self, &mut fields, &mut draft).is_some() {
                common(&mut fields, &mut draft, drafts);
                alert::add(self.catalog, document, &mut draft);
                draft.notes.extend(fields.finish());
                sets.push(draft);
            } else {
                drafts
                    .notes
                    .extend(draft.notes.into_iter().chain(fields.abandon()));
            }
        }
        dependencies::complete(self.catalog, &mut sets);
        drafts.sets.extend(sets);
    }
}

fn lacking(kind: &str) -> &'static str {
    match kind {
        "Receiver" => "point the webhook at the daemon instead, which has one for all sets",
        _ => "Lockstep has no equivalent",
    }
}

/// The fields that both kinds have.
fn common(fields: &mut Fields<'_>, draft: &mut Draft, drafts: &mut Drafts) {
    let Document { id, .. } = fields.document;
    draft.set("build.imported.from", "Flux");
    draft.copy(fields, "spec", "build", &["commonMetadata"]);
    draft.copy(fields, "spec", "apply", &["timeout", "serviceAccountName"]);
    draft.switch("paused", fields.flag("spec.suspend"));
    // Drift is watched for, and retries back off.
    fields.skip("spec", &["interval", "retryInterval"]);
    for item in fields.items("spec.dependsOn") {
        draft.depends_on.extend(fields.reference(&item, &id.kind));
    }
    for item in fields.items("spec.healthCheckExprs") {
        draft.push("apply.health", health_rule(fields, &item));
    }
    if let Some(secret) = fields.reference("spec.kubeConfig.secretRef", "Secret") {
        let mut from = reference(&secret);
        from["key"] = fields.take("spec.kubeConfig.secretRef.key");
        let name = secret.name.trim_end_matches("-kubeconfig");
        let cluster = json!({"spec": {"kubeconfig": {"secretRef": from}}});
        let is_free = drafts.clusters.get(name).is_none_or(|it| *it == cluster);
        let name = if is_free {
            name.to_owned()
        } else {
            format!("{}-{}", secret.namespace, secret.name)
        };
        draft.set("clusters.names", json!([name]));
        drafts.clusters.insert(name, cluster);
    } else if fields.has("spec.kubeConfig") {
        draft.spec["clusters"]["names"] = json!([]);
        fields.gap(
            "spec.kubeConfig",
            "give the set a TargetCluster with a kubeconfig; until then it has none",
        );
    }
}

fn health_rule(fields: &mut Fields<'_>, item: &str) -> Value {
    let [version, kind, in_progress, ready, failed] =
        ["apiVersion", "kind", "inProgress", "current", "failed"]
            .map(|it| fields.text(&format!("{item}.{it}")));
    // Flux asks whether it is in progress first.
    let unless_busy = |expression: String| match &in_progress {
        Some(busy) => format!("!({}) && ({})", busy.trim(), expression.trim()),
        None => expression,
    };
    let group = version
        .as_deref()
        .and_then(|it| it.split_once('/'))
        .map_or("", |it| it.0);
    json!({"group": group, "kind": kind, "ready": ready.map(unless_busy), "failed": failed.map(unless_busy)})
}
