//! An Application, with Argo CD's defaults.

use serde_json::json;

use super::{Argo, ignore, project, source};
use crate::{
    document::items,
    draft::{Draft, Drafts},
    fields::Fields,
};

/// The sync options for what Lockstep always does, or has no need of.
const NEEDLESS_OPTIONS: [&str; 5] = [
    "ApplyOutOfSyncOnly",
    "ClientSideApplyMigration",
    "FailOnSharedResource",
    "RespectIgnoreDifferences",
    "ServerSideApply",
];

/// The annotations of Argo CD's companions, each by the start of its name.
const COMPANIONS: [&str; 2] = [
    "notifications.argoproj.io/subscribe",
    "argocd-image-updater.argoproj.io/image-list",
];

/// Makes sets of the Application whose `metadata` and `spec` are at `root`, which is empty or ends with
/// a dot. `template` has their clusters. Tells whether there are any.
pub(super) fn convert(
    argo: Argo<'_>,
    mut fields: Fields<'_>,
    root: &str,
    template: Option<Draft>,
    drafts: &mut Drafts,
) -> bool {
    let sets = template.and_then(|it| sets(argo, &mut fields, root, it));
    let Some(mut sets) = sets else {
        drafts.notes.extend(fields.abandon());
        return false;
    };
    sets[0].notes.extend(fields.finish());
    drafts.sets.extend(sets);
    true
}

fn sets(
    argo: Argo<'_>,
    fields: &mut Fields<'_>,
    root: &str,
    mut draft: Draft,
) -> Option<Vec<Draft>> {
    let (metadata, spec) = (format!("{root}metadata"), format!("{root}spec"));
    let name = fields.text(&format!("{metadata}.name")).unwrap_or_default();
    draft.set("build.imported.from", "ArgoCD");
    draft.copy(
        fields,
        &format!("{spec}.destination"),
        "apply",
        &["namespace"],
    );
    // Argo CD waits for a hook or a wave for as long as it takes.
    draft.set("apply.timeout", "1h");
    sync_policy(fields, &format!("{spec}.syncPolicy"), &mut draft);
    for item in fields.items(&format!("{spec}.ignoreDifferences")) {
        ignore::add(fields, &item, &mut draft);
    }
    let options = fields.peek(&format!("{spec}.syncPolicy.syncOptions"));
    if !items(options).contains(&"RespectIgnoreDifferences=true".into())
        && !draft.get("apply.ignore").is_null()
    {
        fields.remark(
            &format!("{spec}.ignoreDifferences"),
            "a commit does not change these fields either, as with RespectIgnoreDifferences",
        );
    }
    let finalizers = fields.take(&format!("{metadata}.finalizers"));
    let mut finalizers = items(&finalizers).iter().filter_map(|it| it.as_str());
    if finalizers.any(|it| it.starts_with("resources-finalizer.argocd.argoproj.io")) {
        draft.set("deletionPolicy", "Delete");
    }
    let annotations = fields.take(&format!("{metadata}.annotations"));
    for name in annotations.as_object().into_iter().flat_map(|it| it.keys()) {
        if COMPANIONS.iter().any(|it| name.starts_with(it)) {
            fields.gap(
                &format!("{metadata}.annotations"),
                format!("Lockstep does not read {name}"),
            );
        }
    }
    fields.skip(&metadata, &["labels", "namespace"]);
    fields.skip(&spec, &["revisionHistoryLimit", "info"]);
    project::add(argo, fields, &spec, &name, &mut draft);
    draft.release_name = Some(name);
    source::split(argo, fields, &spec, &draft)
}

fn sync_policy(fields: &mut Fields<'_>, at: &str, draft: &mut Draft) {
    let automated = format!("{at}.automated");
    let is_automated =
        fields.has(&automated) && fields.take(&format!("{automated}.enabled")) != false;
    let [prunes, heals, allows_empty] = ["prune", "selfHeal", "allowEmpty"]
        .map(|it| fields.flag(&format!("{automated}.{it}")) && is_automated);
    if !is_automated {
        draft.set(
            "rollout.waves",
            json!([{"name": "manual", "approval": "Manual"}]),
        );
    }
    draft.set("prune.enabled", (!prunes).then_some(false));
    draft.set("apply.drift", (!heals).then_some("Report"));
    if allows_empty {
        fields.remark(
            &format!("{automated}.allowEmpty"),
            "deleting all objects needs `lockstep approve`",
        );
    }
    fields.skip(at, &["retry"]);
    for item in fields.items(&format!("{at}.syncOptions")) {
        let option = fields.text(&item).unwrap_or_default();
        match option.split_once('=').unwrap_or_default() {
            ("CreateNamespace", value) => draft.switch("apply.createNamespace", value == "true"),
            ("Force", value) => draft.switch("apply.recreate", value == "true"),
            ("PruneLast", value) => draft.switch("prune.last", value == "true"),
            ("SkipDryRunOnMissingResource", "true") => fields.remark(&item, "it works as an object's annotation, which is needless where the release installs the operator"),
            ("Prune", "false") => draft.set("prune.enabled", false),
            // It is mostly set for the limit on annotations, which a server-side apply does not meet.
            ("Replace", "true") => fields.remark(
                &item,
                "objects are applied and not replaced, so the fields of others stay",
            ),
            ("Validate" | "Replace" | "SkipDryRunOnMissingResource", _)
            | ("PrunePropagationPolicy", "foreground" | "background") => {}
            (name, _) if NEEDLESS_OPTIONS.contains(&name) => {}
            _ => fields.gap(&item, format!("Lockstep has no equivalent of {option}")),
        }
    }
}
