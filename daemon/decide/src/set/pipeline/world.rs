//! A fleet for the tests, whose clusters keep a record as a sync does and follow their orders after
//! random delays. A referee that shares no code with the decision watches every release that arrives.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use fastrand::Rng;
use jiff::Timestamp;
use lockstep_api::{Problem, Reason, ReleaseHealth, ReleaseSummary, RolloutView, RootSyncSet};
use lockstep_model::{
    PlanTrigger, Record, ReleaseInfo,
    ReleaseOutcome::{self, Applied, Applying, Failed, Healthy},
};
use serde_json::{Value, json};

use super::{Fleet, Pipeline};
use crate::{
    fixtures::{self, at, past},
    set::{FailureMemory, TargetFacts, TriggeredPlan, Wanted, decide},
    targets::{Goal, Release, TargetState},
};

pub(super) const SOAK: i64 = 5;

/// A release whose id, input digest and revision are one name.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Built(String, Option<Timestamp>);

impl Release for Built {
    fn id(&self) -> &str {
        &self.0
    }

    fn digest(&self) -> &str {
        &self.0
    }

    fn revision(&self) -> &str {
        &self.0
    }

    fn seen_at(&self) -> Timestamp {
        at(0)
    }

    fn order(&self) -> Option<Timestamp> {
        self.1
    }
}

impl Built {
    fn info(&self) -> ReleaseInfo {
        ReleaseInfo {
            order: self.1,
            ..past(&self.0, Applying, 0).release
        }
    }
}

pub(super) struct Spoke {
    pub(super) wave: usize,
    pub(super) is_reachable: bool,
    record: Record,
    /// What the daemon knows of it.
    facts: TargetFacts<Built>,
    is_read: bool,
}

impl Spoke {
    fn current(&self) -> Option<(&str, ReleaseOutcome)> {
        self.record
            .current()
            .map(|it| (&*it.release.id, it.outcome))
    }

    fn observe(&mut self, now: Timestamp) {
        let problem = || Problem::new(Reason::Unhealthy, "");
        let current = self.record.current().filter(|_| self.is_read);
        let state = TargetState {
            unreachable: (!self.is_reachable).then(problem),
            record: self.is_read.then(|| self.record.clone().into()),
            health: current.and_then(|current| match current.outcome {
                Applying => None,
                Applied => Some(ReleaseHealth::Progressing {
                    problem: problem(),
                    deadline: Timestamp::MAX,
                }),
                Healthy => current.healthy_since.map(ReleaseHealth::Ready),
                Failed => Some(ReleaseHealth::Failed(problem())),
            }),
            ..TargetState::default()
        };
        self.facts.observe(state.into(), now);
    }
}

/// What a restart loses.
struct Daemon {
    pipeline: Pipeline,
    failures: FailureMemory,
    /// When it first saw the last commit.
    seen_at: Timestamp,
}

pub(super) struct World {
    pub(super) rng: Rng,
    /// How often a cluster lets a second go by.
    pub(super) sloth: f32,
    pub(super) set: Arc<RootSyncSet>,
    pub(super) spokes: Vec<Spoke>,
    /// For each bad release, the first wave in which it fails, and on what share of the clusters.
    pub(super) flaws: HashMap<String, (usize, f32)>,
    pub(super) view: RolloutView,
    /// For each wave, the releases that have come there, and not as a return.
    pub(super) arrivals: Vec<Vec<String>>,
    pub(super) rolled_back: BTreeSet<String>,
    pub(super) now: i64,
    commits: Vec<String>,
    daemon: Daemon,
    /// The referee's notes: which release has passed which wave.
    passed: BTreeSet<(String, usize)>,
}

impl World {
    /// Waves with these settings, each with so many clusters, on which `r0` is healthy. The last is the rest.
    pub(super) fn new(seed: u64, on_failure: &str, waves: &[(Value, usize)]) -> Self {
        let wave = |(number, (settings, _)): (usize, &(Value, _))| {
            let selector = json!({"matchLabels": {"wave": number.to_string()}});
            let mut wave = json!({"name": format!("w{number}"), "selector": selector, "soak": format!("{SOAK}s")});
            json_patch::merge(&mut wave, settings);
            wave
        };
        let specs: Vec<_> = waves[..waves.len() - 1]
            .iter()
            .enumerate()
            .map(wave)
            .collect();
        let mut world = Self {
            rng: Rng::with_seed(seed),
            sloth: 0.0,
            set: fixtures::set(&json!({"rollout": {"waves": specs, "onFailure": on_failure}})),
            spokes: Vec::new(),
            flaws: HashMap::new(),
            view: RolloutView::default(),
            arrivals: vec![Vec::new(); waves.len()],
            rolled_back: BTreeSet::new(),
            now: 0,
            commits: vec!["r0".into()],
            daemon: Daemon::new(0),
            passed: BTreeSet::new(),
        };
        for (wave, (_, size)) in waves.iter().enumerate() {
            (0..*size).for_each(|_| world.join(wave));
        }
        for spoke in &mut world.spokes {
            spoke.record.releases.push(past("r0", Healthy, -100));
        }
        world.run(3);
        world
    }

    pub(super) fn join(&mut self, wave: usize) {
        let name = format!("{:04}", self.spokes.len());
        self.spokes.push(Spoke {
            wave,
            is_reachable: true,
            record: Record::default(),
            facts: TargetFacts::new(fixtures::cluster(
                &name,
                &json!({"wave": wave.to_string()}),
                false,
            )),
            is_read: false,
        });
    }

    pub(super) fn commit(&mut self, id: &str) {
        self.commits.push(id.to_owned());
        self.daemon.seen_at = at(self.now);
    }

    /// Has the first cluster note a plan that goes before the release `id`.
    pub(super) fn prepare(&mut self, id: &str) {
        let record = &mut self.spokes[0].record;
        record.note_run(&PlanTrigger::of_release(id, record).begin("migrate", at(self.now)));
    }

    pub(super) fn restart(&mut self) {
        self.daemon = Daemon::new(self.now);
        for spoke in &mut self.spokes {
            (spoke.facts, spoke.is_read) = (TargetFacts::new(spoke.facts.cluster.clone()), false);
        }
    }

    pub(super) fn edit(&mut self, overlay: &Value) {
        let mut spec = json!(self.set.spec);
        json_patch::merge(&mut spec, overlay);
        self.set = fixtures::set(&spec);
    }

    pub(super) fn run(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.referee();
            self.decide();
            (0..self.spokes.len()).for_each(|index| self.follow_orders(index));
            self.now += 1;
        }
    }

    /// What is healthy on each cluster.
    pub(super) fn running(&self) -> Vec<&str> {
        let current = self.spokes.iter().map(Spoke::current);
        current
            .map(|it| it.filter(|it| it.1 == Healthy).map_or("", |it| it.0))
            .collect()
    }

    /// As a set's task does it.
    fn decide(&mut self) {
        let (set, now, daemon) = (&*self.set, at(self.now), &mut self.daemon);
        let (newest, pipeline) = (self.commits.last().unwrap(), &mut daemon.pipeline);
        self.spokes.iter_mut().for_each(|it| it.observe(now));
        let decision = loop {
            pipeline.update(
                &fleet(set, &facts(&self.spokes)),
                Some((newest, daemon.seen_at)),
            );
            let summary = ReleaseSummary {
                id: newest.clone(),
                revision: newest.clone(),
                ..ReleaseSummary::default()
            };
            pipeline.describe(summary, None, now);
            for Spoke { facts, wave, .. } in &mut self.spokes {
                let newest = Built(newest.clone(), pipeline.newest_order());
                let earlier = pipeline
                    .earlier(*wave)
                    .map(|(id, order)| Built(id.into(), Some(order)));
                facts.wanted = Wanted::Built(earlier.unwrap_or(newest.clone()));
                facts.newest = Wanted::Built(newest);
            }
            let (targets, trigger) = (facts(&self.spokes), &mut TriggeredPlan::default());
            let mut decision = decide(
                set,
                &pipeline.releases(newest),
                &targets,
                trigger,
                &mut daemon.failures,
                now,
            );
            if !pipeline.advance(&fleet(set, &targets), &decision.reports, &BTreeSet::new()) {
                pipeline.conclude(&fleet(set, &targets), &mut decision);
                break decision;
            }
        };
        self.view = decision.rollout;
        for (spoke, decision) in self.spokes.iter_mut().zip(decision.targets) {
            spoke.facts.decision = decision;
        }
    }

    /// Notes which releases pass a wave now, by the rules as the manual gives them.
    fn referee(&mut self) {
        for (position, wave) in self.set.spec.rollout.waves.iter().enumerate() {
            let spokes: Vec<_> = self
                .spokes
                .iter()
                .filter(|it| it.wave == position)
                .collect();
            let running = spokes.iter().filter_map(|it| Some(it.current()?.0));
            for release in running.collect::<BTreeSet<_>>() {
                let (mut soaked, mut failed, mut silent) = (0, 0, 0);
                for spoke in &spokes {
                    let current = spoke.record.current().filter(|it| it.release.id == release);
                    match current.map(|it| (it.outcome, it.healthy_since)) {
                        Some((Failed, _)) if spoke.is_read => failed += 1,
                        _ if !spoke.is_reachable => silent += 1,
                        Some((Healthy, Some(since))) if since <= at(self.now - SOAK) => soaked += 1,
                        _ => {}
                    }
                }
                if soaked + failed + silent == spokes.len()
                    && failed <= wave.max_failed.of(spokes.len())
                    && silent <= spokes.len() / 10
                {
                    self.passed.insert((release.to_owned(), position));
                }
            }
        }
    }

    fn follow_orders(&mut self, index: usize) {
        let spoke = &mut self.spokes[index];
        if !spoke.is_reachable
            || self.rng.f32() < self.sloth
            || !std::mem::replace(&mut spoke.is_read, true)
        {
            return;
        }
        let orders = spoke.facts.orders(&self.set, &Arc::default());
        if orders.paused {
            return;
        }
        let sealed = spoke
            .facts
            .wanted
            .release()
            .map(Built::info)
            .unwrap_or_default();
        for note in &orders.notes {
            if note.is_news_to(&spoke.record) {
                note.write(&mut spoke.record, &sealed);
            }
        }
        let (release, is_return) = match orders.goal {
            Goal::Deploy(release) => (Some(release.info()), false),
            Goal::Restore(restore) => {
                if let Some(rejection) = &restore.rejection {
                    self.rolled_back.insert(rejection.release.clone());
                    spoke.record.reject(rejection);
                }
                (Some(restore.release.info.clone()), true)
            }
            _ => (None, false),
        };
        let (id, outcome) = match (spoke.current(), release) {
            (current, Some(release)) if current.is_none_or(|(id, _)| id != release.id) => {
                return self.arrive(index, release, is_return);
            }
            (Some((id, Applying)), Some(_)) => (id, Applied),
            (Some((id, Applied)), _) => {
                let was_healthy = spoke
                    .record
                    .releases
                    .iter()
                    .any(|it| it.release.id == id && it.is_good());
                let flaw = self
                    .flaws
                    .get(id)
                    .filter(|(from, _)| *from <= spoke.wave && !was_healthy);
                let fails = flaw.is_some_and(|(_, share)| self.rng.f32() < *share);
                (id, if fails { Failed } else { Healthy })
            }
            _ => return,
        };
        let (next, current) = (past(id, outcome, self.now), &mut spoke.record.releases[0]);
        (current.outcome, current.applied_at, current.healthy_since) =
            (outcome, next.applied_at, next.healthy_since);
    }

    fn arrive(&mut self, index: usize, release: ReleaseInfo, is_return: bool) {
        let (spoke, id) = (&mut self.spokes[index], &release.id);
        let at = format!("at {}, {id} came to wave {}", self.now, spoke.wave);
        let unpassed = (0..spoke.wave).find(|wave| !self.passed.contains(&(id.clone(), *wave)));
        assert_eq!(unpassed, None, "{at}, before it had passed");
        // A note without a digest is of a release that failed elsewhere, which this cluster may have run before.
        let mut rejections = spoke.record.rejections.iter();
        assert!(
            rejections.all(|it| it.release != *id || is_return && it.input_digest.is_empty()),
            "{at} after its rollback"
        );
        if !is_return {
            let first = |id: &str| self.commits.iter().position(|it| it == id);
            let last = self.commits.iter().rposition(|it| it == id);
            assert!(
                spoke.current().and_then(|it| first(it.0)) < last,
                "{at}, which was further"
            );
            self.arrivals[spoke.wave].push(id.clone());
            self.arrivals[spoke.wave].dedup();
        }
        let mut entry = past(id, Applying, self.now);
        entry.release = release;
        spoke.record.releases.insert(0, entry);
    }
}

impl Daemon {
    fn new(now: i64) -> Self {
        Self {
            pipeline: Pipeline::default(),
            failures: FailureMemory::default(),
            seen_at: at(now),
        }
    }
}

fn facts(spokes: &[Spoke]) -> Vec<&TargetFacts<Built>> {
    spokes.iter().map(|it| &it.facts).collect()
}

fn fleet<'a>(set: &'a RootSyncSet, targets: &'a [&'a TargetFacts<Built>]) -> Fleet<'a, Built> {
    Fleet {
        set,
        targets,
        is_followed: false,
    }
}
