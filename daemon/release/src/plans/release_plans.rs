//! The hooks and plans that a release brings along, and when each of them runs.

use std::sync::Arc;

use lockstep_api::{Plan, Text, When};
use lockstep_model::{ChartRevision, Record, Survivors};
use lockstep_sync::{Object, ShortDigest};

use super::built::BuiltPlan;
use crate::{
    blueprint::Blueprint,
    build_spec::BuildSpec,
    objects::{BuiltObjects, Hook, HookEvent, SyncPhase},
};

/// How a release comes to a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DeployKind {
    /// As its first.
    Install,
    /// In place of an earlier one.
    Upgrade,
    /// Back again, in place of one that failed.
    Rollback,
    /// It is there already, and only its inventory was lost. Nothing runs for that.
    Recovery,
}

impl DeployKind {
    /// The points at which a release that comes this way and succeeds runs hooks and plans.
    pub(crate) fn points(self) -> [HookPoint; 3] {
        [HookPoint::Before, HookPoint::During, HookPoint::After].map(|point| point(self))
    }

    /// How the release of `digest` comes, or came, to a cluster with this record.
    pub(crate) fn of(digest: &str, record: &Record, is_rollback: bool) -> Self {
        let own = usize::from(record.is_current(digest));
        let earlier = &record.since_gap()[own..];
        let had_release = match record.gap.as_ref().map(|gap| &gap.survivors) {
            Some(Survivors::Release(found)) if found == digest && earlier.is_empty() => {
                return Self::Recovery;
            }
            None | Some(Survivors::None) => earlier.iter().any(|past| past.applied_at.is_some()),
            Some(_) => true,
        };
        match (had_release, is_rollback) {
            (false, _) => Self::Install,
            (true, false) => Self::Upgrade,
            (true, true) => Self::Rollback,
        }
    }

    /// How the chart of `hook` comes, if it is one of `charts`.
    fn of_chart(hook: &Hook, charts: &[ChartRevision]) -> Option<Self> {
        let release = hook.release.as_ref()?;
        let chart = charts
            .iter()
            .find(|it| it.is(&release.namespace, &release.name))?;
        Some(match chart {
            _ if chart.is_rollback => Self::Rollback,
            _ if chart.is_install => Self::Install,
            _ => Self::Upgrade,
        })
    }
}

/// A point in the life of a release at which hooks and plans run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookPoint {
    /// Before it is applied.
    Before(DeployKind),
    /// Between its sync waves.
    During(DeployKind),
    /// Once it is healthy.
    After(DeployKind),
    /// When it has failed.
    Failure(DeployKind),
    /// When its set is deleted, whatever becomes of the objects.
    Cleanup,
    /// Before the objects of a deleted set are deleted.
    BeforeDeletion,
    /// After that.
    AfterDeletion,
}

/// A release's hooks, and then its plans but for the manual ones.
#[derive(Debug)]
pub(crate) struct ReleasePlans(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    points: Vec<HookPoint>,
    /// With any, it runs only when one of these variables has changed.
    vars: Vec<Text>,
    plan: BuiltPlan,
}

impl ReleasePlans {
    /// A chart in `charts` gets the hooks that its revision calls for, whatever its set does: it may
    /// take over a Helm release, be new in an old set, or be pinned to an earlier release.
    pub(crate) fn of_hooks(objects: &Arc<BuiltObjects>, charts: &[ChartRevision]) -> Self {
        use DeployKind::{Install, Rollback, Upgrade};
        use HookPoint::{After, Before};
        let events = [
            (Install, HookEvent::PreInstall, HookEvent::PostInstall),
            (Upgrade, HookEvent::PreUpgrade, HookEvent::PostUpgrade),
            (Rollback, HookEvent::PreRollback, HookEvent::PostRollback),
        ];
        let (hooks, builds) = (objects.hooks.iter(), std::slice::from_ref(objects));
        let mut plans = Self::of_delete_hooks(&objects.hooks, builds);
        for of_set in [Install, Upgrade, Rollback] {
            for (kind, before, after) in events {
                let is_due =
                    |hook: &&Hook| DeployKind::of_chart(hook, charts).unwrap_or(of_set) == kind;
                for (point, event) in [(Before(of_set), before), (After(of_set), after)] {
                    let due = hooks.clone().filter(is_due);
                    plans.add_hooks(
                        point,
                        BuiltPlan::of_hooks(due, event, of_set == Install, builds),
                    );
                }
            }
        }
        for point in [After(Install), After(Upgrade)] {
            let tests = BuiltPlan::of_hooks(hooks.clone(), HookEvent::Test, false, builds);
            plans.add_hooks(point, tests);
        }
        plans.add_argo_hooks(&objects.hooks, builds);
        plans
    }

    /// Like a plan, they do not run for a rollback: a migration cannot be taken back.
    fn add_argo_hooks(&mut self, hooks: &[Hook], builds: &[Arc<BuiltObjects>]) {
        use SyncPhase::{PostSync, PreSync, Sync, SyncFail};
        let of = |phases: &[SyncPhase]| -> Vec<_> {
            let is_due = |hook: &&Hook| {
                phases
                    .iter()
                    .any(|it| hook.events.contains(&HookEvent::Argo(*it)))
            };
            hooks.iter().filter(is_due).collect()
        };
        let mut add = |point: fn(DeployKind) -> HookPoint, phase, hooks: &[_], ended: &[_]| {
            let plan = BuiltPlan::of_argo_hooks(phase, hooks, ended, builds);
            self.0.extend(plan.map(|plan| Entry {
                points: [DeployKind::Install, DeployKind::Upgrade].map(point).into(),
                vars: Vec::new(),
                plan,
            }));
        };
        add(HookPoint::Before, PreSync, &of(&[PreSync]), &[]);
        for wave in of(&[Sync]).chunk_by(|a, b| a.weight == b.weight) {
            add(HookPoint::During, Sync, wave, &[]);
        }
        // A ServiceAccount from the first phase may be needed in the last.
        add(
            HookPoint::After,
            PostSync,
            &of(&[PostSync]),
            &of(&[PreSync, Sync, PostSync]),
        );
        add(
            HookPoint::Failure,
            SyncFail,
            &of(&[SyncFail]),
            &of(&[SyncFail]),
        );
    }

    /// Those of `hooks` that are for the deletion of the set.
    pub(crate) fn of_delete_hooks(hooks: &[Hook], builds: &[Arc<BuiltObjects>]) -> Self {
        let mut plans = Self(Vec::new());
        for (event, point) in [
            (HookEvent::PreDelete, HookPoint::BeforeDeletion),
            (HookEvent::PostDelete, HookPoint::AfterDeletion),
        ] {
            plans.add_hooks(
                point,
                BuiltPlan::of_hooks(hooks.iter(), event, false, builds),
            );
        }
        plans
    }

    fn add_hooks(&mut self, point: HookPoint, plan: Option<BuiltPlan>) {
        self.0.extend(plan.map(|plan| Entry {
            plan,
            points: vec![point],
            vars: Vec::new(),
        }));
    }

    /// The plan of this name.
    pub(crate) fn get(&self, name: &str) -> Option<&BuiltPlan> {
        self.0.iter().map(|it| &it.plan).find(|it| it.name == name)
    }

    /// Whether a step is a draft, which every cluster has to render for itself.
    pub(crate) fn vary(&self) -> bool {
        let mut builds = self.0.iter().flat_map(|entry| &entry.plan.builds);
        builds.any(|built| built.vary())
    }

    pub(crate) fn add(&mut self, spec: &Plan, plan: BuiltPlan) {
        let forwards = [DeployKind::Install, DeployKind::Upgrade];
        let points = match spec.when {
            When::Manual => Vec::new(),
            When::BeforeSync => forwards.map(HookPoint::Before).into(),
            When::AfterSync => forwards.map(HookPoint::After).into(),
            When::OnVarChange => vec![HookPoint::After(DeployKind::Upgrade)],
            When::Cleanup => vec![HookPoint::Cleanup],
        };
        let vars = spec.vars.clone();
        self.0.push(Entry { points, vars, plan });
    }

    /// The input digest of the release. What its plans read counts, so that a commit which mends
    /// only a failed plan is a new release.
    pub(crate) fn digest(&self, blueprint: &Blueprint, objects: &BuiltObjects) -> String {
        if blueprint.plans.is_empty() {
            return objects.input_digest.clone();
        }
        let steps = self.0.iter().flat_map(|entry| &entry.plan.builds);
        let steps: Vec<_> = steps.map(|built| &built.input_digest).collect();
        let vars = self.0.iter().flat_map(|entry| &entry.vars);
        let vars: Vec<_> = vars.map(|name| blueprint.spec.var(name)).collect();
        let inputs = serde_json::json!([objects.input_digest, blueprint.plans, steps, vars]);
        ShortDigest::of_bytes(inputs.to_string().as_bytes()).to_string()
    }

    /// The objects that any of them applies.
    pub(crate) fn applied(&self) -> impl Iterator<Item = &Object> {
        self.0.iter().flat_map(|entry| entry.plan.applied())
    }

    /// Whether anything may run at `point`.
    pub(crate) fn has_any(&self, point: HookPoint) -> bool {
        self.possible(point).next().is_some()
    }

    /// What may run at `point`, whichever variables change.
    pub(crate) fn possible(&self, point: HookPoint) -> impl Iterator<Item = &BuiltPlan> {
        let entries = self.0.iter().filter(move |it| it.points.contains(&point));
        entries.map(|entry| &entry.plan)
    }

    /// What runs at `point`, in order. `change` is the spec before the release, and its own.
    pub(crate) fn due(
        &self,
        point: HookPoint,
        change: Option<(&BuildSpec, &BuildSpec)>,
    ) -> Vec<&BuiltPlan> {
        let changed = |name: &Text| change.is_some_and(|(old, new)| old.var(name) != new.var(name));
        let due = self.0.iter().filter(|entry| {
            entry.points.contains(&point)
                && (entry.vars.is_empty() || entry.vars.iter().any(changed))
        });
        due.map(|entry| &entry.plan).collect()
    }
}
