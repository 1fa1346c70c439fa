//! Helm's and Argo CD's hooks: objects that run around a release, and are no members of it.

use std::str::FromStr;

use lockstep_api::Tool;
use lockstep_render::{Conventions, ReleaseName};
use lockstep_sync::{Object, has_sync_option};
use serde_json::Value;
use strum::{Display, EnumString};

const HELM_HOOK: &str = "helm.sh/hook";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";

/// An object that is marked as a hook.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hook {
    /// The object, with its annotations.
    pub object: Object,
    /// When it runs; never empty.
    pub events: Vec<HookEvent>,
    /// Helm's weight, or Argo CD's sync wave. Lower ones run first.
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
    /// One of Argo CD's, which are the same for every release.
    #[strum(disabled)]
    Argo(SyncPhase),
}

/// A phase of a sync, as Argo CD has them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
pub enum SyncPhase {
    /// Before a release is applied.
    PreSync,
    /// Together with the members of its wave.
    Sync,
    /// Once the release is healthy.
    PostSync,
    /// When it has failed.
    SyncFail,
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
        match Role::of(object, &json["metadata"]["annotations"], Reading::default()) {
            Role::Hook(hook) => Some(hook),
            _ => None,
        }
    }

    pub(crate) fn asks(&self, policy: HookDeletePolicy) -> bool {
        self.delete_policies.contains(&policy)
    }

    /// Argo CD runs Helm's hooks for an install and for an upgrade with every sync.
    fn into_argos(mut self, annotations: &Value) -> Self {
        let phase_of = |event| match event {
            HookEvent::PreInstall | HookEvent::PreUpgrade => HookEvent::Argo(SyncPhase::PreSync),
            HookEvent::PostInstall | HookEvent::PostUpgrade => HookEvent::Argo(SyncPhase::PostSync),
            other => other,
        };
        self.events = self.events.into_iter().map(phase_of).collect();
        if annotations["argocd.argoproj.io/sync-wave"].is_string() {
            self.weight = self.object.wave().into();
        }
        self
    }

    fn new(
        object: Object,
        events: Vec<HookEvent>,
        weight: i64,
        mut delete_policies: Vec<HookDeletePolicy>,
    ) -> Self {
        if delete_policies.is_empty() {
            delete_policies.push(HookDeletePolicy::BeforeHookCreation);
        }
        Self {
            object,
            events,
            weight,
            delete_policies,
            release: None,
        }
    }
}

/// How the manifests of one build are to be understood.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Reading {
    pub(super) is_in_chart: bool,
    pub(super) conventions: Conventions,
    pub(super) substitutes: bool,
}

impl Reading {
    pub(super) fn is_imported(self) -> bool {
        self.conventions != Conventions::Lockstep
    }
}

/// What an object is for.
#[derive(Debug, Clone)]
pub(super) enum Role {
    Member(Object),
    Hook(Hook),
    /// Only `helm test` runs it.
    Test(Hook),
    /// It gives orders to Flux, Argo CD or Config Sync, whose place an imported set takes.
    OfOtherTool(Object),
    /// It names an event that Helm does not have, and so would skip it for.
    UnknownHook(Object, String),
    /// It names no phase of Argo CD's. Leaving it out could prune a member.
    Refused(Object, String),
}

impl Role {
    /// Outside a chart none of Helm's hooks is dropped from the build. A sync leaves a test alone.
    pub(super) fn of(object: Object, annotations: &Value, reading: Reading) -> Self {
        let (group, kind) = object.key().kind.as_pair();
        if reading.is_imported() && Tool::of_kind(group, kind).is_some() {
            return Self::OfOtherTool(object);
        }
        if matches!(
            reading.conventions,
            Conventions::Flux | Conventions::ConfigSync
        ) {
            // They know no hooks but those of a chart.
            let object = object.without_argo_directives(annotations);
            return if reading.is_in_chart {
                Self::of_helm(object, annotations)
            } else {
                Self::Member(object)
            };
        }
        let is_argos = reading.conventions == Conventions::ArgoCd;
        // Many charts have the marks of both, for whichever tool installs them.
        let is_helms = reading.is_in_chart && !is_argos && annotations[HELM_HOOK].is_string();
        // That is how Argo CD is told to run a Job anew with each sync.
        let is_rerun = (group, kind) == ("batch", "Job")
            && ["Force=true", "Replace=true"]
                .iter()
                .all(|it| has_sync_option(annotations, it));
        match annotations[ARGO_HOOK]
            .as_str()
            .or(is_rerun.then_some("Sync"))
        {
            Some(phases) if !is_helms => Self::of_argo(object, phases, annotations),
            _ => match Self::of_helm(object, annotations) {
                Self::Test(Hook { object, .. }) | Self::UnknownHook(object, _)
                    if !reading.is_in_chart =>
                {
                    Self::Member(object)
                }
                Self::Hook(hook) if is_argos => Self::Hook(hook.into_argos(annotations)),
                role => role,
            },
        }
    }

    pub(super) fn object(&self) -> &Object {
        match self {
            Self::Member(object)
            | Self::OfOtherTool(object)
            | Self::Hook(Hook { object, .. })
            | Self::Test(Hook { object, .. })
            | Self::UnknownHook(object, _)
            | Self::Refused(object, _) => object,
        }
    }

    fn of_argo(object: Object, phases: &str, annotations: &Value) -> Self {
        let event = |word: &str| match word.trim() {
            "PreDelete" => Some(HookEvent::PreDelete),
            "PostDelete" => Some(HookEvent::PostDelete),
            phase => phase.parse().ok().map(HookEvent::Argo),
        };
        let events: Vec<_> = phases.split(',').filter_map(event).collect();
        if phases.trim().eq_ignore_ascii_case("Skip") {
            return Self::Member(object);
        } else if events.is_empty() {
            let problem = format!("{}: Argo CD has no hook {phases:?}", object.origin());
            return Self::Refused(object, problem);
        }
        let policies = annotations["argocd.argoproj.io/hook-delete-policy"].as_str();
        let policies =
            policies
                .unwrap_or_default()
                .split(',')
                .filter_map(|word| match word.trim() {
                    "BeforeHookCreation" => Some(HookDeletePolicy::BeforeHookCreation),
                    "HookSucceeded" => Some(HookDeletePolicy::HookSucceeded),
                    "HookFailed" => Some(HookDeletePolicy::HookFailed),
                    _ => None,
                });
        let wave = object.wave().into();
        Self::Hook(Hook::new(object, events, wave, policies.collect()))
    }

    fn of_helm(object: Object, annotations: &Value) -> Self {
        let Some(written) = annotations[HELM_HOOK].as_str() else {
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
        let policies = words(text("helm.sh/hook-delete-policy")).filter_map(|it| it.parse().ok());
        let weight = i64::from_str(text("helm.sh/hook-weight")).unwrap_or(0);
        let hook = Hook::new(object, events, weight, policies.collect());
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
