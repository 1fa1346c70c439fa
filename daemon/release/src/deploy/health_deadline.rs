//! Judges an applied release by its members' health and the clock.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lockstep_api::{Problem, Reason, ReleaseHealth, listed};
use lockstep_model::{Health, HealthSummary, Member, ObjectKey, ReleaseOutcome, ReleaseRecord};

/// Remembers since when the current release has been healthy, or has not.
#[derive(Debug, Default)]
pub(super) struct HealthDeadline {
    streak: Option<Streak>,
    /// The members that have not been ready since they were last written. A release that changes
    /// only other members gives them no more time.
    waits: BTreeMap<ObjectKey, Wait>,
}

#[derive(Debug)]
struct Streak {
    /// Tells one application of a release from the next.
    applied_at: Timestamp,
    standing: Standing,
    since: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Healthy,
    /// Some members are not known to be ready, and none is known not to be.
    Unseen,
    Unready,
}

#[derive(Debug, Clone, Copy)]
struct Wait {
    since: Timestamp,
    state: WaitState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum WaitState {
    Running,
    /// The member has no status or is not watched. Its time starts again when that ends.
    Unseen,
    /// It was seen to be late, which falling silent does not undo.
    Overdue,
}

impl HealthDeadline {
    /// Counts the time of being healthy, or of not being so, from `now`.
    pub(super) fn restart(&mut self, now: Timestamp) -> Timestamp {
        if let Some(streak) = &mut self.streak {
            streak.since = now;
        }
        self.waits
            .values_mut()
            .for_each(|wait| *wait = Wait::since(now));
        now
    }

    /// After a jump of the clock, the times that are running start again, and those that are up stay so.
    pub(super) fn follow_jump(&mut self, now: Timestamp) {
        if let Some(streak) = &mut self.streak {
            streak.since = now;
        }
        for wait in self.waits.values_mut() {
            let is_up = wait.state == WaitState::Overdue;
            wait.since = if is_up { Timestamp::MIN } else { now };
        }
    }

    /// Starts the timeouts of the members that a sync has written.
    pub(super) fn note_writes<'a>(
        &mut self,
        members: impl Iterator<Item = &'a ObjectKey>,
        now: Timestamp,
    ) {
        self.waits
            .extend(members.map(|key| (key.clone(), Wait::since(now))));
    }

    /// How well `current` works, or `None` while it is not applied in full.
    pub(super) fn judge(
        &mut self,
        current: Option<&ReleaseRecord>,
        health: &HealthSummary,
        now: Timestamp,
    ) -> Option<ReleaseHealth> {
        let since = self.extend_streak(current, Standing::of(health), now)?;
        let mut waits = std::mem::take(&mut self.waits);
        let (mut verdict, mut unconfirmed) = (None, None);
        for member in &health.unready {
            // Without a write, as after a restart, a member counts from the start of the streak.
            let mut wait = waits.remove(&member.key).unwrap_or(Wait::since(since));
            let deadline = wait.deadline(member, now);
            let first = match member.health {
                Health::NoStatus(_) => &mut unconfirmed,
                _ => &mut verdict,
            };
            *first = deadline
                .map(|at| (at, member.timeout))
                .into_iter()
                .chain(*first)
                .min();
            self.waits.insert(member.key.clone(), wait);
        }
        let waiting = |reason, deadline| ReleaseHealth::Progressing {
            problem: Problem::new(reason, unready(health)),
            deadline,
        };
        Some(match (verdict, unconfirmed) {
            _ if health.is_ready() => ReleaseHealth::Ready(since),
            _ if health.has_failed() => {
                ReleaseHealth::Failed(Problem::new(Reason::Unhealthy, unready(health)))
            }
            (Some((at, _)), _) | (None, Some((at, _))) if at > now => {
                waiting(Reason::Progressing, at)
            }
            (Some((_, timeout)), _) => ReleaseHealth::Failed(timed_out(health, timeout)),
            (None, Some((_, timeout))) => ReleaseHealth::Unconfirmed(timed_out(health, timeout)),
            (None, None) => waiting(Reason::HealthUnknown, Timestamp::MAX),
        })
    }

    /// Since when `current` has had this standing.
    fn extend_streak(
        &mut self,
        current: Option<&ReleaseRecord>,
        standing: Standing,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let before = self.streak.take();
        let (healthy_since, applied_at) = (current?.healthy_since, current?.applied_at?);
        let since = match before.filter(|streak| streak.applied_at == applied_at) {
            Some(streak) if streak.standing == standing => streak.since,
            Some(_) => now,
            // At first the record gives the time, so that a restart resets no soak and no timeout.
            // The clock may have been set back since.
            None => match (standing == Standing::Healthy, healthy_since) {
                (true, Some(since)) => since.min(now),
                (false, None) => applied_at.min(now),
                _ => now,
            },
        };
        self.streak = Some(Streak {
            applied_at,
            standing,
            since,
        });
        Some(since)
    }
}

impl Standing {
    fn of(health: &HealthSummary) -> Self {
        let is_seen = |it: &Member| matches!(it.health, Health::Progressing(_) | Health::Failed(_));
        if health.is_ready() {
            Self::Healthy
        } else if health.unready.iter().any(is_seen) {
            Self::Unready
        } else {
            Self::Unseen
        }
    }
}

impl Wait {
    fn since(since: Timestamp) -> Self {
        let state = WaitState::Running;
        Self { since, state }
    }

    /// Takes in how `member` is now, and tells when it is overdue, if the time runs against it.
    fn deadline(&mut self, member: &Member, now: Timestamp) -> Option<Timestamp> {
        match (&member.health, self.state) {
            (Health::Unknown(_), WaitState::Overdue) => {}
            (Health::Unknown(_) | Health::NoStatus(_), _) => self.state = WaitState::Unseen,
            (_, WaitState::Unseen) => *self = Self::since(now),
            _ => {}
        }
        let deadline = self
            .since
            .checked_add(member.timeout)
            .unwrap_or(Timestamp::MAX);
        if self.state == WaitState::Running && deadline <= now {
            self.state = WaitState::Overdue;
        }
        let is_unknown = matches!(member.health, Health::Unknown(_));
        (!is_unknown || self.state == WaitState::Overdue).then_some(deadline)
    }
}

fn timed_out(health: &HealthSummary, timeout: Duration) -> Problem {
    let timeout = SignedDuration::try_from(timeout).unwrap_or_default();
    let message = format!("not ready after {timeout:#}: {}", unready(health));
    Problem::new(Reason::HealthTimeout, message)
}

fn unready(health: &HealthSummary) -> String {
    let lines = health.unready.iter();
    let lines = lines.filter_map(|it| Some(format!("{}: {}", it.key, it.health.why()?)));
    listed(lines, "; ")
}

/// Notes `health` in the inventory's entry for `current`.
///
/// A release that was healthy once stays one to return to. The time since which it has been so is
/// only kept exact where a soak reads it, as each correction is a write.
pub(super) fn record(current: &mut ReleaseRecord, health: &ReleaseHealth, soaks: bool) {
    let was_healthy = current.outcome == ReleaseOutcome::Healthy;
    (current.outcome, current.healthy_since) = match health {
        ReleaseHealth::Ready(since) if !was_healthy || soaks => {
            (ReleaseOutcome::Healthy, Some(*since))
        }
        ReleaseHealth::Failed(_) if !was_healthy => (ReleaseOutcome::Failed, None),
        _ => return,
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_mins(5);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn record(healthy_since: Option<i64>) -> ReleaseRecord {
        ReleaseRecord {
            checks: Vec::new(),
            release: lockstep_model::ReleaseInfo::default(),
            outcome: healthy_since.map_or(ReleaseOutcome::Applied, |_| ReleaseOutcome::Healthy),
            started_at: at(0),
            applied_at: Some(at(0)),
            healthy_since: healthy_since.map(at),
        }
    }

    fn amended(
        record: &ReleaseRecord,
        health: &ReleaseHealth,
        soaks: bool,
    ) -> Option<ReleaseRecord> {
        let mut amended = record.clone();
        super::record(&mut amended, health, soaks);
        (amended != *record).then_some(amended)
    }

    fn progressing() -> HealthSummary {
        one_member(Health::Progressing("0 of 1 replicas".into()))
    }

    fn one_member(health: Health) -> HealthSummary {
        let key = ObjectKey::new(("apps", "Deployment"), Some("shop"), "web");
        HealthSummary {
            total: 1,
            unready: vec![Member {
                key,
                version: "v1".into(),
                health,
                rule: "built-in".into(),
                timeout: TIMEOUT,
            }],
        }
    }

    #[test]
    fn the_timeout_runs_from_the_apply_across_a_restart() {
        let judge =
            |now| HealthDeadline::default().judge(Some(&record(None)), &progressing(), at(now));
        assert!(matches!(
            judge(299),
            Some(ReleaseHealth::Progressing { .. })
        ));
        let Some(ReleaseHealth::Failed(problem)) = judge(300) else {
            panic!("the time is up")
        };
        assert_eq!(problem.reason, Reason::HealthTimeout);
        assert!(
            problem.message.starts_with("not ready after 5m: "),
            "{}",
            problem.message
        );
        assert!(
            problem.message.ends_with("0 of 1 replicas"),
            "{}",
            problem.message
        );
    }

    #[test]
    fn a_jump_of_the_clock_neither_ends_a_timeout_nor_revives_one() {
        for (before, jumped_to, has_failed) in
            [(100, 9000, false), (400, 9000, true), (400, 0, true)]
        {
            let (record, mut deadline) = (record(None), HealthDeadline::default());
            deadline.judge(Some(&record), &progressing(), at(before));
            deadline.follow_jump(at(jumped_to));
            let health = deadline.judge(Some(&record), &progressing(), at(jumped_to));
            assert_eq!(matches!(health, Some(ReleaseHealth::Failed(_))), has_failed);
        }
    }

    #[test]
    fn a_time_in_the_future_draws_no_soak_out() {
        let record = record(Some(3600));
        let health =
            HealthDeadline::default().judge(Some(&record), &HealthSummary::default(), at(10));
        assert_eq!(health, Some(ReleaseHealth::Ready(at(10))));
    }

    #[test]
    fn only_a_change_to_the_member_itself_gives_it_more_time() {
        let web = progressing().unready.remove(0).key;
        let other = ObjectKey::new(("", "ConfigMap"), Some("shop"), "other");
        // What the release at second 200 writes, and whether `web` was ready in between.
        for (written, was_ready, has_failed) in [
            (&other, false, true),
            (&web, false, false),
            (&other, true, false),
        ] {
            let (mut record, mut deadline) = (record(None), HealthDeadline::default());
            deadline.note_writes([&web].into_iter(), at(0));
            let health = if was_ready {
                HealthSummary::default()
            } else {
                progressing()
            };
            deadline.judge(Some(&record), &health, at(100));

            record.applied_at = Some(at(200));
            deadline.note_writes([written].into_iter(), at(200));
            let health = deadline.judge(Some(&record), &progressing(), at(300));
            assert_eq!(
                matches!(health, Some(ReleaseHealth::Failed(_))),
                has_failed,
                "{written}"
            );
        }
    }

    #[test]
    fn after_a_restart_another_release_gives_a_member_no_more_time() {
        let (mut record, mut deadline) = (record(None), HealthDeadline::default());
        deadline.judge(Some(&record), &progressing(), at(100));
        record.applied_at = Some(at(200));
        let health = deadline.judge(Some(&record), &progressing(), at(300));
        assert!(matches!(health, Some(ReleaseHealth::Failed(_))));
    }

    #[test]
    fn a_relapse_gets_its_own_timeout_and_restarts_the_soak() {
        let (record, mut deadline) = (record(Some(10)), HealthDeadline::default());
        let mut judge = |health, now| deadline.judge(Some(&record), &health, at(now)).unwrap();
        assert_eq!(
            judge(HealthSummary::default(), 1000),
            ReleaseHealth::Ready(at(10))
        );
        assert!(matches!(
            judge(progressing(), 2000),
            ReleaseHealth::Progressing { .. }
        ));
        let again = judge(HealthSummary::default(), 2010);
        assert_eq!(again, ReleaseHealth::Ready(at(2010)));
        assert_eq!(amended(&record, &again, false), None);
        assert_eq!(
            amended(&record, &again, true).unwrap().healthy_since,
            Some(at(2010))
        );
    }

    type State = fn(String) -> Health;

    /// The verdicts on a new release whose one member has these states at these seconds.
    fn verdicts(states: &[(State, i64)]) -> Vec<String> {
        let (record, mut deadline) = (record(None), HealthDeadline::default());
        let judge = |&(state, now): &(State, i64)| match deadline
            .judge(Some(&record), &one_member(state(String::new())), at(now))
            .unwrap()
        {
            ReleaseHealth::Ready(_) => "ready".to_owned(),
            ReleaseHealth::Progressing { problem, .. } => problem.reason.as_str().to_owned(),
            ReleaseHealth::Unconfirmed(_) => "unconfirmed".to_owned(),
            ReleaseHealth::Failed(_) => "failed".to_owned(),
        };
        states.iter().map(judge).collect()
    }

    #[test]
    fn a_missing_status_is_never_the_fault_of_the_release_and_the_time_starts_with_the_first() {
        let (none, some) = (Health::NoStatus, Health::Progressing);
        assert_eq!(
            verdicts(&[(none, 1), (none, 900), (some, 901), (some, 1201)]),
            ["Progressing", "unconfirmed", "Progressing", "failed"]
        );
    }

    #[test]
    fn an_unseen_member_does_not_time_out_unless_it_had_already() {
        let (unseen, seen) = (Health::Unknown, Health::Progressing);
        assert_eq!(
            verdicts(&[
                (seen, 1),
                (unseen, 900),
                (seen, 901),
                (seen, 1201),
                (unseen, 1202)
            ]),
            [
                "Progressing",
                "HealthUnknown",
                "Progressing",
                "failed",
                "failed"
            ]
        );
    }

    #[test]
    fn only_a_release_that_was_never_healthy_is_recorded_as_failed() {
        let failed = ReleaseHealth::Failed(Problem::new(Reason::Unhealthy, ""));
        assert_eq!(
            amended(&record(None), &failed, true).unwrap().outcome,
            ReleaseOutcome::Failed
        );
        assert_eq!(amended(&record(Some(10)), &failed, true), None);
    }
}
