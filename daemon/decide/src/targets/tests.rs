//! What a target does next: one story for each rule, and what holds for any events.

use std::{sync::Arc, time::Duration};

use lockstep_api::{PlanExecution, Reason};
use lockstep_model::{
    Caution, PlanRun, PlanTrigger, Record, ReleaseInfo, ReleaseOutcome, RemovalMode,
};
use proptest::{collection::vec, prelude::*, sample::select};

use super::*;
use crate::fixtures::{at, past};

type Name = &'static str;

/// A target whose actions all take no time, and succeed unless they are told to fail.
struct Target {
    work: PendingWork<Name>,
    orders: Orders<Name>,
    record: Record,
    built: Vec<String>,
    reachable: bool,
    now: Duration,
    /// The word of the action that fails, and how.
    failing: Option<(Name, Name)>,
}

impl Target {
    /// One that has just read an inventory in which `old` is healthy, and has no orders yet.
    fn restarted() -> Self {
        let orders = Orders {
            goal: Goal::Wait,
            policy: Arc::default(),
            paused: false,
            shadow: None,
            soaks: false,
            plans: Vec::new(),
            trigger: None,
            sync_request: None,
            cancel_request: None,
            notes: Vec::new(),
            is_overtaken: false,
            held: None,
            recalls: Vec::new(),
            awaited: None,
            caution: Caution::default(),
        };
        Self {
            work: PendingWork::new(orders.clone().into(), true, 1),
            orders,
            record: Record {
                releases: vec![past("old", ReleaseOutcome::Healthy, 0)],
                ..Record::default()
            },
            built: Vec::new(),
            reachable: true,
            now: Duration::ZERO,
            failing: None,
        }
    }

    fn next_action(&self) -> Action<Name> {
        let built = self.built.iter().map(String::as_str).collect();
        let record = &self.record;
        self.work
            .next_action(&LocalFacts { record, built }, self.now)
    }

    fn hear(&mut self, news: Name) {
        let event = match news.split_once(':').unwrap_or((news, "")) {
            ("up" | "down", _) => {
                self.reachable = news == "up";
                Event::Contact {
                    reachable: self.reachable,
                }
            }
            ("drift", _) => Event::Drifted,
            ("health", _) => Event::HealthChanged,
            ("touched", _) => Event::InventoryTouched,
            ("unblocked", _) => Event::PruneUnblocked,
            ("minute", _) => {
                self.now += Duration::from_mins(1);
                Event::TimePassed
            }
            ("rebuilt", result) => {
                let reproduced = result.is_empty();
                self.built.extend(reproduced.then(|| "old".to_owned()));
                let outcome = if result == "retry" {
                    ActionOutcome::Retry
                } else {
                    ActionOutcome::Done
                };
                Event::RebuildEnded {
                    reproduced,
                    outcome,
                }
            }
            ("mend", _) => return self.failing = None,
            (how @ ("retry" | "unreadable"), action) => return self.failing = Some((action, how)),
            (order, argument) => self.order(order, argument),
        };
        self.work.fold(event, self.now);
    }

    fn order(&mut self, order: &str, argument: Name) -> Event<Name> {
        let (orders, removal) = (&mut self.orders, RemovalMode::Orphan);
        match order {
            "deploy" => orders.goal = Goal::Deploy(argument),
            "stay" => orders.goal = Goal::Stay,
            "wait" => orders.goal = Goal::Wait,
            "recall" => orders.recalls.push("new".parse().unwrap()),
            "crowded" => orders.held = Some(Reason::MaxParallel),
            "respec" => Arc::make_mut(&mut orders.policy).timeout *= 2,
            "leave" => {
                orders.goal = Goal::Leave {
                    removal,
                    deleted: true,
                }
            }
            "pause" | "resume" => orders.paused = order == "pause",
            "shadow" => {
                let (release, interval) = (argument, Duration::from_secs(15));
                (orders.paused, orders.shadow) = (true, Some(super::Shadow { release, interval }));
            }
            "sync" => orders.sync_request = Some(argument.to_owned()),
            "cancel" => orders.cancel_request = Some(argument.to_owned()),
            "await" => orders.awaited = Some(argument),
            "rejected" => orders.notes.push(Note::Rejection(argument.to_owned())),
            "trigger" => orders.trigger = Some(backup(argument)),
            other => panic!("no such news: {other}"),
        }
        Event::Orders(orders.clone().into())
    }

    /// Carries out actions until it waits, and returns their words.
    fn settle(&mut self) -> Vec<Name> {
        let mut done = Vec::new();
        while let Some(word) = self.act() {
            done.push(word);
            assert!(done.len() < 20, "it never comes to rest: {done:?}");
        }
        done
    }

    fn act(&mut self) -> Option<Name> {
        let failing = self.failing;
        let how = |word| failing.filter(|(it, _)| *it == word).map(|(_, how)| how);
        let outcome = |word| how(word).map_or(ActionOutcome::Done, |_| ActionOutcome::Retry);
        let tried = |word| Event::GoalTried {
            outcome: outcome(word),
            inventory_readable: Some(how(word) != Some("unreadable")),
        };
        let verified = |word| Event::Verified {
            outcome: outcome(word),
            time_left: None,
        };
        let (word, event) = match self.next_action() {
            Action::Wait { .. } => return None,
            Action::Deploy(release) => {
                if how("deploy").is_none() {
                    self.record.finish(
                        &past(release, ReleaseOutcome::Healthy, 1).release,
                        true,
                        at(1),
                    );
                    self.built = vec![release.to_owned()];
                }
                ("deploy", tried("deploy"))
            }
            Action::RunPlan(execution) => {
                let run = PlanTrigger::Manual(execution.uid.into()).begin(&execution.name, at(1));
                self.record.note_run(&PlanRun {
                    finished_at: Some(at(2)),
                    ..run
                });
                ("plan", Event::PlanEnded)
            }
            Action::CheckInventory => ("check", Event::InventoryChecked(outcome("check"))),
            Action::CancelPlans => {
                for run in &mut self.record.plan_runs {
                    run.cancel(self.orders.cancel_request.as_deref(), at(2));
                }
                ("cancel", Event::PlansCancelled(ActionOutcome::Done))
            }
            Action::Note(note) => {
                note.write(&mut self.record, &ReleaseInfo::default());
                ("note", Event::Noted)
            }
            Action::Announce(release) => ("announce", Event::Announced(release.to_owned())),
            Action::Restore(_) => ("restore", tried("restore")),
            Action::Leave { .. } => ("leave", tried("leave")),
            Action::ForgetFailures => ("forget", Event::FailuresForgotten),
            Action::Rebuild(release) => ("rebuild", Event::RebuildStarted(release.input_digest)),
            Action::Compare(_) => (
                "compare",
                Event::Compared {
                    took: Duration::from_secs(5),
                },
            ),
            Action::Repair => ("repair", Event::Repaired(outcome("repair"))),
            Action::Verify { .. } => ("verify", verified("verify")),
            Action::Observe => ("observe", verified("observe")),
        };
        self.work.fold(event, self.now);
        Some(word)
    }
}

fn backup(uid: &str) -> PlanExecution {
    PlanExecution {
        name: "backup".parse().unwrap(),
        uid: uid.parse().unwrap(),
        clusters: Vec::new(),
        expires_at: None,
    }
}

/// What a restarted target does on the last group of news. It comes to rest after each group.
fn reaction(story: Name) -> String {
    let mut target = Target::restarted();
    let mut done = target.settle();
    for group in story.split_terminator(", ") {
        group.split(' ').for_each(|news| target.hear(news));
        done = target.settle();
    }
    done.join(" ")
}

#[test]
fn each_piece_of_news_causes_the_work_that_it_calls_for() {
    for (story, expected) in [
        ("", "observe verify"),
        ("deploy:new", "deploy repair verify"),
        ("deploy:new, deploy:new", "verify"),
        ("deploy:new, health", "verify"),
        ("deploy:new, drift", "repair verify"),
        ("deploy:new, unblocked", "deploy verify"),
        ("deploy:new, sync:1", "forget deploy repair verify"),
        ("deploy:new, leave", "leave verify"),
        // A pause forbids every write, and its end makes up for what was missed and no more.
        ("deploy:new, pause drift", "observe"),
        ("deploy:new, pause, resume", "verify"),
        ("deploy:new, pause drift, resume", "repair verify"),
        ("pause deploy:new, resume", "deploy repair verify"),
        ("deploy:new, down deploy:next", "observe"),
        ("deploy:new, down, up", "deploy repair verify"),
        // A failure is tried again when its time has come, and not on other news.
        ("retry:deploy deploy:old, health", "verify"),
        (
            "retry:deploy deploy:old, mend minute",
            "deploy repair verify",
        ),
        ("deploy:new, retry:repair drift, health", "verify"),
        ("deploy:new, retry:repair drift, minute", "repair verify"),
        ("deploy:new, unreadable:deploy unblocked, drift", "verify"),
        (
            "deploy:new, unreadable:deploy unblocked, drift, mend minute",
            "deploy repair verify",
        ),
        // A target that stays on its release builds it again to repair from.
        ("stay", "rebuild verify"),
        ("stay, drift", "verify"),
        ("stay, rebuilt", "repair verify"),
        ("stay, rebuilt:different", "repair verify"),
        ("stay, rebuilt:different, minute", "verify"),
        ("stay, rebuilt:retry, minute", "rebuild verify"),
        // A person's plan goes before a new release, and runs once.
        (
            "deploy:new, trigger:1 deploy:next",
            "plan deploy repair verify",
        ),
        ("deploy:new, trigger:1, health", "verify"),
        ("trigger:1", "verify"),
        ("deploy:new, trigger:1, cancel:1", "verify"),
        // Nothing is repaired from an inventory that may not be true.
        ("deploy:new, drift touched", "check deploy repair verify"),
        ("stay, rebuilt, retry:check touched drift", "check verify"),
        ("stay, rebuilt, await:next", "announce verify"),
        ("stay, rebuilt, await:next, await:next", "verify"),
        ("stay, rebuilt, rejected:bad", "note verify"),
        ("stay, rebuilt, rejected:bad, health", "verify"),
    ] {
        assert_eq!(reaction(story), expected, "{story}");
    }
}

#[test]
fn a_triggered_plan_waits_for_the_first_release_and_for_a_plan_that_was_cut_short() {
    let mut new = Target::restarted();
    new.record = Record::default();
    new.hear("deploy:new");
    new.hear("trigger:1");
    assert_eq!(new.settle().join(" "), "observe deploy plan repair verify");

    let mut resumed = Target::restarted();
    let migration = PlanTrigger::of_release("new", &resumed.record).begin("migrate", at(1));
    resumed.record.note_run(&migration);
    resumed.hear("deploy:new");
    resumed.hear("trigger:1");
    assert_eq!(resumed.settle()[..2], ["observe", "deploy"]);
}

#[test]
fn a_run_that_has_not_ended_is_cancelled_once_for_each_request() {
    let mut target = Target::restarted();
    target.settle();
    let migration = PlanTrigger::of_release("new", &target.record).begin("migrate", at(1));
    target.record.note_run(&migration);
    for (news, expected) in [
        ("cancel:1", "cancel verify"),
        ("health", "verify"),
        ("cancel:2", "cancel verify"),
    ] {
        target.hear(news);
        assert_eq!(target.settle().join(" "), expected, "{news}");
    }
}

#[test]
fn a_triggered_plan_takes_nothing_from_the_timeout_of_the_release_behind_it() {
    let mut target = Target::restarted();
    target.settle();
    target.hear("trigger:1");
    target.hear("deploy:new");
    assert!(matches!(target.next_action(), Action::RunPlan(_)));
    target.now += Duration::from_hours(1);
    target.settle();
    let timeout = target.orders.policy.timeout;
    assert_eq!(target.work.overdue_at(), Some(target.now + timeout));
}

#[test]
fn retries_come_later_and_later_and_at_least_each_minute() {
    let mut target = Target::restarted();
    target.hear("retry:deploy");
    target.hear("deploy:old");
    for failures in 0..12 {
        assert!(target.settle().contains(&"deploy"));
        let Action::Wait { until: Some(next) } = target.next_action() else {
            panic!("no retry is planned")
        };
        let longest =
            (Duration::from_millis(500) * 2_u32.pow(failures)).min(Duration::from_mins(1));
        let delay = next.saturating_sub(target.now);
        assert!(
            (longest / 2..=longest).contains(&delay),
            "{failures}: {delay:?}"
        );
        target.now = next;
    }
}

#[test]
fn an_unhealthy_release_is_judged_again_when_its_time_is_up() {
    let mut target = Target::restarted();
    target.settle();
    let (outcome, time_left) = (ActionOutcome::Done, Some(Duration::from_secs(7)));
    target
        .work
        .fold(Event::Verified { outcome, time_left }, target.now);
    assert_eq!(target.next_action(), Action::Wait { until: time_left });
}

#[test]
fn each_deployment_that_is_cut_short_doubles_the_time_of_the_next_until_one_ends() {
    use ActionOutcome::{Done, Interrupted};
    let mut target = Target::restarted();
    let seconds = [Done, Interrupted, Interrupted, Interrupted, Done].map(|outcome| {
        let event = Event::GoalTried {
            outcome,
            inventory_readable: None,
        };
        target.work.fold(event, target.now);
        assert_eq!(target.work.patience(&Action::Repair), None);
        let patience = target.work.patience(&Action::Deploy("new"));
        patience.map(|it| it.as_secs())
    });
    assert_eq!(seconds, [None, Some(5), Some(10), Some(20), None]);
}

#[test]
fn only_orders_that_make_an_action_pointless_or_forbid_it_cut_it_short() {
    let (deploy, plan) = (Action::Deploy("new"), Action::RunPlan(backup("1")));
    for (action, news, expected) in [
        (&deploy, "deploy:next", Interruption::Overtaken),
        (&deploy, "stay", Interruption::None),
        (&deploy, "wait", Interruption::None),
        (&deploy, "wait respec", Interruption::Overtaken),
        (&deploy, "stay recall", Interruption::Superseded),
        (&deploy, "wait recall", Interruption::Superseded),
        (&deploy, "deploy:old recall", Interruption::Superseded),
        (&deploy, "recall", Interruption::None),
        (&deploy, "stay crowded", Interruption::Superseded),
        (&deploy, "leave", Interruption::Stopped),
        (&deploy, "stay rejected:new", Interruption::Stopped),
        (&deploy, "pause", Interruption::Stopped),
        (&deploy, "cancel:1", Interruption::Stopped),
        (&deploy, "sync:1", Interruption::None),
        (&deploy, "trigger:2", Interruption::None),
        (&plan, "deploy:next", Interruption::None),
        (&plan, "trigger:1", Interruption::None),
        (&plan, "trigger:2", Interruption::Stopped),
        (&plan, "pause", Interruption::Stopped),
        (&plan, "leave", Interruption::Stopped),
    ] {
        let mut target = Target::restarted();
        target.hear("deploy:new");
        let older = target.orders.clone();
        news.split(' ').for_each(|news| target.hear(news));
        assert_eq!(
            action.interruption(&older, &target.orders),
            expected,
            "{action:?} {news}"
        );
    }
}

const NEWS: [Name; 24] = [
    "deploy:new",
    "deploy:next",
    "stay",
    "leave",
    "pause",
    "resume",
    "up",
    "down",
    "drift",
    "health",
    "unblocked",
    "touched",
    "cancel:1",
    "retry:check",
    "minute",
    "sync:1",
    "sync:2",
    "trigger:1",
    "trigger:2",
    "rebuilt:retry",
    "retry:deploy",
    "retry:repair",
    "unreadable:deploy",
    "mend",
];

/// News, each followed by up to so many actions.
fn stories() -> impl Strategy<Value = Vec<(Name, usize)>> {
    vec((select(&NEWS[..]), 0..4_usize), 0..40)
}

proptest! {
    #[test]
    fn nothing_is_written_while_paused_or_cut_off_and_nothing_repaired_while_leaving(story in stories()) {
        let mut target = Target::restarted();
        for (news, actions) in story {
            target.hear(news);
            let may_write = target.reachable && !target.orders.paused;
            let is_leaving = matches!(target.orders.goal, Goal::Leave { .. });
            for word in std::iter::from_fn(|| target.act()).take(actions) {
                prop_assert!(may_write || word == "observe", "{word}");
                prop_assert!(!is_leaving || !["repair", "plan", "deploy"].contains(&word), "{word}");
            }
        }
    }

    #[test]
    fn whatever_came_before_it_ends_at_rest_on_the_wanted_release(story in stories()) {
        let mut target = Target::restarted();
        for (news, actions) in story {
            target.hear(news);
            std::iter::from_fn(|| target.act()).take(actions).for_each(drop);
        }
        target.settle();
        for news in ["mend", "up", "resume", "deploy:next", "minute"] {
            target.hear(news);
        }
        let done = target.settle();
        prop_assert!(target.record.is_current("next"));
        prop_assert_eq!(done.last(), Some(&"verify"));
        prop_assert_eq!(target.next_action(), Action::Wait { until: None });
    }
}

#[test]
fn a_shadow_only_compares_and_rests_the_longer_the_longer_that_took() {
    let mut target = Target::restarted();
    let mut after = |news| {
        target.hear(news);
        let mut done = target.settle();
        done.retain(|word| *word != "observe");
        done
    };
    assert_eq!(after("shadow:new"), ["compare"]);
    assert_eq!(after("drift"), [""; 0]);
    assert_eq!(after("minute"), [""; 0]);
    assert_eq!(after("minute"), ["compare"]);
    assert_eq!(after("sync:1"), ["compare"]);
    assert_eq!(after("down"), [""; 0]);
    assert_eq!(after("up"), ["compare"]);
}
