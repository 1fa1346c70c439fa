//! A plan with its manifests built.

use std::sync::Arc;

use lockstep_api::{Plan, StepAction, Strategy};
use lockstep_sync::{Object, ObjectKey, StepRules};

use crate::objects::{BuiltObjects, Hook, HookDeletePolicy, HookEvent, SyncPhase};

/// A plan, or the hooks for one event, with its manifests built.
#[derive(Debug)]
pub struct BuiltPlan {
    pub(crate) name: String,
    pub(super) strategy: Strategy,
    pub(super) phases: Vec<Phase>,
    /// The sync wave that it runs in, if it runs while a release is applied.
    pub(crate) wave: Option<i32>,
    /// The builds of its steps, which the builder keeps cached while they are held.
    pub(crate) builds: Vec<Arc<BuiltObjects>>,
}

#[derive(Debug)]
pub(super) struct Phase {
    pub(super) name: String,
    pub(super) strategy: Strategy,
    pub(super) steps: Vec<Step>,
}

#[derive(Debug)]
pub(super) struct Step {
    pub(super) name: String,
    pub(super) action: StepAction,
    pub(super) rules: StepRules,
    pub(super) objects: Arc<[Object]>,
    pub(super) delete_on_failure: bool,
}

impl BuiltPlan {
    /// `builds` has one entry for each step of `plan`, in their order.
    pub(crate) fn new(plan: &Plan, builds: Vec<Arc<BuiltObjects>>) -> Self {
        let mut remaining = builds.iter();
        let phases = plan.phases.iter().map(|phase| {
            let steps = phase.steps.iter().zip(&mut remaining);
            let steps = steps.map(|(step, built)| Step {
                name: step.name.to_string(),
                action: step.action,
                rules: StepRules::Plan,
                objects: built.of_step(),
                delete_on_failure: false,
            });
            Phase {
                name: phase.name.to_string(),
                strategy: phase.strategy,
                steps: steps.collect(),
            }
        });
        Self {
            name: plan.name.to_string(),
            strategy: plan.strategy,
            phases: phases.collect(),
            wave: None,
            builds,
        }
    }

    /// The hooks of one event as Helm runs them: one at a time in the order given, and then those
    /// deleted that ask for it. There is no plan without a hook.
    pub(super) fn of_hooks<'a>(
        hooks: impl Iterator<Item = &'a Hook> + Clone,
        event: HookEvent,
        is_first_release: bool,
        builds: &[Arc<BuiltObjects>],
    ) -> Option<Self> {
        let hooks = hooks.filter(|it| it.events.contains(&event));
        hooks.clone().next()?;
        let is_install =
            is_first_release || matches!(event, HookEvent::PreInstall | HookEvent::PostInstall);
        let step = |hook, action| Step::of_hook(hook, action, is_install);
        let run = hooks.clone().map(|hook| step(hook, StepAction::Apply));
        let clear = hooks
            .filter(|hook| hook.asks(HookDeletePolicy::HookSucceeded))
            .map(|hook| step(hook, StepAction::Delete));
        let phase = |name: &str, steps| Phase {
            name: name.to_owned(),
            strategy: Strategy::Serial,
            steps,
        };
        Some(Self {
            // No plan's name has a colon.
            name: format!("helm:{event}"),
            strategy: Strategy::Serial,
            phases: vec![phase("run", run.collect()), phase("clear", clear.collect())],
            wave: None,
            builds: builds.to_vec(),
        })
    }

    /// The hooks of one phase as Argo CD runs them: wave by wave, and those of a wave at once. Then
    /// those of `ended` are deleted that ask for it. There is no plan without a step.
    pub(super) fn of_argo_hooks(
        phase: SyncPhase,
        hooks: &[&Hook],
        ended: &[&Hook],
        builds: &[Arc<BuiltObjects>],
    ) -> Option<Self> {
        let parallel = |name, hooks: Vec<&&Hook>, action| Phase {
            name,
            strategy: Strategy::Parallel,
            steps: hooks
                .iter()
                .map(|it| Step::of_hook(it, action, false))
                .collect(),
        };
        let mut phases = Vec::new();
        for wave in hooks.chunk_by(|a, b| a.weight == b.weight) {
            // A Job must not start with the ConfigMap of the last release.
            let (jobs, others) = wave.iter().partition(|it| is_job(it.object.key()));
            let number = wave[0].weight;
            phases.push(parallel(
                format!("before wave {number}"),
                others,
                StepAction::Apply,
            ));
            phases.push(parallel(format!("wave {number}"), jobs, StepAction::Apply));
        }
        let cleared = ended
            .iter()
            .filter(|it| it.asks(HookDeletePolicy::HookSucceeded));
        phases.push(parallel(
            "clear".to_owned(),
            cleared.collect(),
            StepAction::Delete,
        ));
        phases.retain(|phase| !phase.steps.is_empty());
        let wave = hooks
            .first()
            .filter(|_| phase == SyncPhase::Sync)
            .map(|it| it.object.wave());
        (!phases.is_empty()).then(|| Self {
            name: wave.map_or(format!("argocd:{phase}"), |it| {
                format!("argocd:{phase}:{it}")
            }),
            strategy: Strategy::Serial,
            phases,
            wave,
            builds: builds.to_vec(),
        })
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.iter().flat_map(|phase| &phase.steps)
    }

    /// The objects that its steps apply.
    pub(super) fn applied(&self) -> impl Iterator<Item = &Object> {
        let applying = self.steps().filter(|it| it.action == StepAction::Apply);
        applying.flat_map(|step| &*step.objects)
    }

    /// Hides the values that its builds took from Secrets.
    pub(super) fn redact(&self, text: String) -> String {
        let builds = self.builds.iter();
        builds.fold(text, |text, built| built.secrets.redact(&text))
    }
}

impl Step {
    fn of_hook(hook: &Hook, action: StepAction, is_install: bool) -> Self {
        Self {
            name: match &hook.object {
                object if object.is_unnamed() => format!("{} at {}", object.key(), object.origin()),
                object => object.key().to_string(),
            },
            action,
            rules: StepRules::Hook {
                anew: hook.asks(HookDeletePolicy::BeforeHookCreation),
                is_install,
                is_awaited: hook
                    .events
                    .iter()
                    .any(|it| matches!(it, HookEvent::Argo(_))),
            },
            objects: [hook.object.clone()].into(),
            delete_on_failure: hook.asks(HookDeletePolicy::HookFailed),
        }
    }
}

pub(super) fn is_job(key: &ObjectKey) -> bool {
    matches!(key.kind.as_pair(), ("batch", "Job") | ("", "Pod"))
}
