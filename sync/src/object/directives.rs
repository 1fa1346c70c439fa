//! The annotations by which a manifest steers its own sync.

use std::time::Duration;

use serde_json::Value;

use super::marks::has_sync_option;
use crate::ObjectKey;

/// The annotation that keeps an object to the clusters whose labels match it.
pub const CLUSTER_SELECTOR: &str = "lockstep.dev/cluster-selector";

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
const MUTATION: &str = "client.lifecycle.config.k8s.io/mutation";
const RECREATE: &str = "lockstep.dev/recreate";
const TIMEOUT: &str = "lockstep.dev/timeout";

const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";
const FLUX_FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
const FLUX_APPLY: &str = "kustomize.toolkit.fluxcd.io/ssa";
const FLUX_RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";
const CONFIG_SYNC_MANAGED: &str = "configmanagement.gke.io/managed";
const HELM_HOOK: &str = "helm.sh/hook";

/// Config Sync copies such an object into many namespaces.
pub(crate) const NAMESPACE_SELECTOR: &str = "configmanagement.gke.io/namespace-selector";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent annotations")]
pub(crate) struct Directives {
    /// Objects that must be ready before this one is applied.
    pub(crate) depends_on: Vec<ObjectKey>,
    /// It is input to a build, and never applied.
    pub(crate) local: bool,
    /// The annotation by which it is no member, and is let go if it was one.
    pub(crate) unmanaged: Option<&'static str>,
    pub(crate) has_namespace_selector: bool,
    /// All objects of lower waves must be ready before this one is applied.
    pub(crate) wave: i32,
    pub(crate) is_argo_hook: bool,
    /// Its kind may be missing until the rest of the release is applied.
    pub(crate) may_lack_kind: bool,
    /// It is created, and then left as it is.
    pub(crate) create_only: bool,
    pub(crate) recreate: Option<bool>,
    pub(crate) timeout: Option<Duration>,
}

impl Directives {
    pub(super) fn parse(annotations: &Value) -> Result<Self, String> {
        let selector = |text: &str| crate::parse_selector(text).map_err(|error| error.to_string());
        // Whoever builds the objects selects by it. One that cannot be read must not pass for none.
        read(annotations, CLUSTER_SELECTOR, selector)?;
        let is_forced =
            says(&annotations[FLUX_FORCE], "enabled") || has_sync_option(annotations, "Force=true");
        Ok(Self {
            depends_on: read(annotations, DEPENDS_ON, |text| {
                text.split(',').map(dependency).collect()
            })?
            .unwrap_or_default(),
            local: read(annotations, LOCAL_CONFIG, |text| Ok(text != "false"))?.unwrap_or(false),
            unmanaged: unmanaged(annotations),
            has_namespace_selector: !annotations[NAMESPACE_SELECTOR].is_null(),
            // As for Argo CD, what is no number is 0.
            wave: read(annotations, ARGO_WAVE, |text| Ok(text.parse().ok()))?
                .flatten()
                .unwrap_or(0),
            is_argo_hook: annotations[ARGO_HOOK].is_string(),
            may_lack_kind: has_sync_option(annotations, "SkipDryRunOnMissingResource=true"),
            create_only: annotations[MUTATION] == "ignore"
                || says(&annotations[FLUX_APPLY], "IfNotPresent"),
            recreate: read(annotations, RECREATE, |text| {
                text.parse()
                    .map_err(|_| format!("{text:?} is neither \"true\" nor \"false\""))
            })?
            .or(is_forced.then_some(true)),
            timeout: read(annotations, TIMEOUT, duration)?,
        })
    }
}

fn unmanaged(annotations: &Value) -> Option<&'static str> {
    let marks = [
        (ARGO_HOOK, "Skip"),
        (FLUX_APPLY, "Ignore"),
        (FLUX_RECONCILE, "disabled"),
        (CONFIG_SYNC_MANAGED, "disabled"),
    ];
    let marked = marks
        .into_iter()
        .find(|(name, value)| says(&annotations[name], value));
    // In the saved output of a chart, a hook for its removal would otherwise run at once.
    let is_never_due = |events: &str| !events.contains("-install") && !events.contains("-upgrade");
    let hook = annotations[HELM_HOOK].as_str().is_some_and(is_never_due);
    marked.map(|(name, _)| name).or(hook.then_some(HELM_HOOK))
}

fn says(annotation: &Value, value: &str) -> bool {
    annotation
        .as_str()
        .is_some_and(|text| text.trim().eq_ignore_ascii_case(value))
}

fn read<T>(
    annotations: &Value,
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    match &annotations[name] {
        Value::Null => Ok(None),
        Value::String(text) => parse(text).map(Some),
        other => parse(&other.to_string()).map(Some),
    }
    .map_err(|problem| format!("annotation {name}: {problem}"))
}

fn dependency(text: &str) -> Result<ObjectKey, String> {
    match text.trim().split('/').collect::<Vec<_>>()[..] {
        [group, kind, name] => Ok(ObjectKey::new((group, kind), None, name)),
        [group, "namespaces", namespace, kind, name] => {
            Ok(ObjectKey::new((group, kind), Some(namespace), name))
        }
        _ => Err(format!(
            "{text:?} is neither GROUP/KIND/NAME nor GROUP/namespaces/NAMESPACE/KIND/NAME"
        )),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|signed| signed.try_into().ok());
    parsed
        .filter(|duration| {
            (Duration::from_secs(1)..=Duration::from_hours(24 * 365)).contains(duration)
        })
        .ok_or_else(|| {
            format!("{text:?} is no duration from a second to a year, such as 90s or 10m")
        })
}
