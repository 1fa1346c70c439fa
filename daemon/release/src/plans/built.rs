//! A plan with its manifests built.

use std::sync::Arc;

use lockstep_api::{Plan, StepAction, Strategy};
use lockstep_sync::{Object, StepRules};

use crate::objects::{BuiltObjects, Hook, HookDeletePolicy, HookEvent};

/// A plan, or a chart's hooks for one event, with its manifests built.
#[derive(Debug)]
pub struct BuiltPlan {
    pub(crate) name: String,
    pub(super) strategy: Strategy,
    pub(super) phases: Vec<Phase>,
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
        let asks = |hook: &Hook, policy| hook.delete_policies.contains(&policy);
        let step = |hook: &Hook, action| Step {
            name: match &hook.object {
                object if object.is_unnamed() => format!("{} at {}", object.key(), object.origin()),
                object => object.key().to_string(),
            },
            action,
            rules: StepRules::Hook {
                anew: asks(hook, HookDeletePolicy::BeforeHookCreation),
                is_install: is_first_release
                    || matches!(event, HookEvent::PreInstall | HookEvent::PostInstall),
            },
            objects: [hook.object.clone()].into(),
            delete_on_failure: asks(hook, HookDeletePolicy::HookFailed),
        };
        let run = hooks.clone().map(|hook| step(hook, StepAction::Apply));
        let clear = hooks
            .filter(|hook| asks(hook, HookDeletePolicy::HookSucceeded))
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
