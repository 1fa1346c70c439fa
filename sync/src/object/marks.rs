//! The labels and annotations that other tools leave on an object.

use serde_json::Value;

use crate::fields::managers::has_manager;

const TRACKERS: [(&str, &str); 7] = [
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("configsync.gke.io/manager", "Config Sync"),
    ("config.k8s.io/owning-inventory", "Config Sync or kpt"),
    ("meta.helm.sh/release-name", "a Helm release"),
];

/// Each is a name, and an item of its comma-separated value.
const KEEP_MARKS: [&str; 7] = [
    "client.lifecycle.config.k8s.io/deletion: detach",
    "cli-utils.sigs.k8s.io/on-remove: keep",
    "kustomize.toolkit.fluxcd.io/prune: disabled",
    "kustomize.toolkit.fluxcd.io/reconcile: disabled",
    "argocd.argoproj.io/sync-options: Prune=false",
    "argocd.argoproj.io/sync-options: Delete=false",
    "helm.sh/resource-policy: keep",
];

/// The labels and annotations by which tools know their objects, each by the start of its name.
const TRACKING_MARKS: [&str; 14] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/part-of",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "config.k8s.io/owning-inventory",
    "configmanagement.gke.io/",
    "configsync.gke.io/",
    "helm.toolkit.fluxcd.io/name",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kustomize.toolkit.fluxcd.io/checksum",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
];

/// Whether a label or an annotation of this name only says who deploys the object.
pub(crate) fn is_for_tracking(name: &str) -> bool {
    TRACKING_MARKS.iter().any(|start| name.starts_with(start))
}

/// Whether `annotations` have this one of Argo CD's sync options.
pub fn has_sync_option(annotations: &Value, option: &str) -> bool {
    let options = annotations["argocd.argoproj.io/sync-options"].as_str();
    options.is_some_and(|all| all.split(',').any(|it| it.trim() == option))
}

fn values<'a>(object: &'a Value, name: &'a str) -> impl Iterator<Item = &'a str> {
    ["annotations", "labels"]
        .into_iter()
        .filter_map(move |map| object["metadata"][map][name].as_str())
}

/// The other tool that tracks the object.
pub(crate) fn tracker(object: &Value) -> Option<&'static str> {
    let has = |name| values(object, name).next().is_some();
    // Argo CD's older way is a label that everyone uses, so it counts only beside its manager.
    let by_label = || {
        has("app.kubernetes.io/instance") && has_manager(object, |name| name.starts_with("argocd"))
    };
    let marked = TRACKERS
        .into_iter()
        .find(|(name, _)| has(name))
        .map(|(_, tool)| tool);
    marked.or_else(|| by_label().then_some("Argo CD"))
}

/// Whether a tool tracks it that does not work through Helm.
pub(crate) fn is_tracked_beside_helm(object: &Value) -> bool {
    let mut marks = TRACKERS.into_iter().map(|(name, _)| name);
    marks.any(|name| !name.contains("helm.") && values(object, name).next().is_some())
}

/// The mark that forbids deleting the object.
pub(crate) fn keep_mark(object: &Value) -> Option<&'static str> {
    KEEP_MARKS.into_iter().find(|mark| {
        mark.split_once(": ").is_some_and(|(name, wanted)| {
            let mut items = values(object, name).flat_map(|value| value.split(','));
            items.any(|item| item.trim().eq_ignore_ascii_case(wanted))
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_each_tools_do_not_prune_mark() {
        let marked = |name: &str, value: &str| {
            keep_mark(&json!({"metadata": {"annotations": {name: value}}})).is_some()
        };
        assert!(marked("helm.sh/resource-policy", "keep"));
        assert!(marked("kustomize.toolkit.fluxcd.io/prune", "Disabled"));
        assert!(marked(
            "argocd.argoproj.io/sync-options",
            "Replace=true, Prune=false"
        ));
        assert!(!marked("argocd.argoproj.io/sync-options", "Prune=true"));
        assert!(!marked("kustomize.toolkit.fluxcd.io/prune", "enabled"));
    }

    #[test]
    fn the_instance_label_alone_is_not_argo_cd() {
        let mut object = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "shop"}}});
        assert_eq!(tracker(&object), None);
        object["metadata"]["managedFields"] = json!([{"manager": "argocd-controller"}]);
        assert_eq!(tracker(&object), Some("Argo CD"));
    }
}
