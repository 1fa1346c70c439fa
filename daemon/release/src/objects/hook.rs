//! Helm's hooks: objects that run around a release, and are no members of it.

use std::str::FromStr;

use lockstep_render::ReleaseName;
use lockstep_sync::Object;
use serde_json::Value;
use strum::{Display, EnumString};

/// An object that is marked with `helm.sh/hook`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hook {
    /// The object, with its annotations.
    pub object: Object,
    /// When it runs; never empty.
    pub events: Vec<HookEvent>,
    /// Lower weights run first, and equal ones by name.
    pub weight: i64,
    /// When it is deleted; never empty.
    pub delete_policies: Vec<HookDeletePolicy>,
    /// The release of the chart that it is from, if it is from one.
    pub(crate) release: Option<ReleaseName>,
}

/// A moment in the life of a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum HookEvent {
    /// Before the first release is applied.
    PreInstall,
    /// After that.
    PostInstall,
    /// Before a later release is applied.
    PreUpgrade,
    /// After that.
    PostUpgrade,
    /// Before an earlier release is applied again.
    PreRollback,
    /// After that.
    PostRollback,
    /// Before the objects are deleted.
    PreDelete,
    /// After that.
    PostDelete,
    /// Once a release is healthy, if the set asks for its chart's tests.
    #[strum(to_string = "test", serialize = "test-success")]
    Test,
}

/// When a hook's object is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum HookDeletePolicy {
    /// Before it runs again. This is the default.
    BeforeHookCreation,
    /// When all hooks of the event have succeeded.
    HookSucceeded,
    /// When it has failed.
    HookFailed,
}

impl Hook {
    /// The hook that `object` is marked as.
    pub(crate) fn of(object: Object) -> Option<Self> {
        let json = object.to_json();
        match Role::in_chart(object, &json["metadata"]["annotations"]) {
            Role::Hook(hook) => Some(hook),
            _ => None,
        }
    }
}

/// What an object is for.
#[derive(Debug, Clone)]
pub(super) enum Role {
    Member(Object),
    Hook(Hook),
    /// Only `helm test` runs it.
    Test(Hook),
    /// It names an event that Helm does not have, so Helm would skip it.
    UnknownHook(Object, String),
}

impl Role {
    /// Outside a chart nothing is dropped from the build. A sync leaves a test alone.
    pub(super) fn of(object: Object, annotations: &Value, is_in_chart: bool) -> Self {
        match Self::in_chart(object, annotations) {
            Self::Test(Hook { object, .. }) | Self::UnknownHook(object, _) if !is_in_chart => {
                Self::Member(object)
            }
            role => role,
        }
    }

    pub(super) fn object(&self) -> &Object {
        match self {
            Self::Member(object)
            | Self::Hook(Hook { object, .. })
            | Self::Test(Hook { object, .. })
            | Self::UnknownHook(object, _) => object,
        }
    }

    fn in_chart(object: Object, annotations: &Value) -> Self {
        let Some(written) = annotations["helm.sh/hook"].as_str() else {
            return Self::Member(object);
        };
        let mut events = Vec::new();
        for word in words(written) {
            let Ok(event) = word.parse() else {
                let warning = format!("{}: skipped: Helm has no hook {word:?}", object.origin());
                return Self::UnknownHook(object, warning);
            };
            events.push(event);
        }
        let text = |name: &str| annotations[name].as_str().unwrap_or_default();
        let mut delete_policies: Vec<_> = words(text("helm.sh/hook-delete-policy"))
            .filter_map(|word| word.parse().ok())
            .collect();
        if delete_policies.is_empty() {
            delete_policies.push(HookDeletePolicy::BeforeHookCreation);
        }
        let weight = i64::from_str(text("helm.sh/hook-weight")).unwrap_or(0);
        let hook = Hook {
            object,
            events,
            weight,
            delete_policies,
            release: None,
        };
        if hook.events.iter().all(|event| *event == HookEvent::Test) {
            Self::Test(hook)
        } else {
            Self::Hook(hook)
        }
    }
}

fn words(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|word| word.trim().to_lowercase())
}
