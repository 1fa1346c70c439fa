//! What the clusters got, what the checks said and what was deleted, and whether those agree.

use jiff::{SignedDuration, Timestamp};

use super::release::Release;
use crate::chaos::Violation;

/// The position of the one cluster of the first wave.
pub(super) const CANARY: usize = 0;
pub(super) const SOAK: SignedDuration = SignedDuration::from_secs(2);

/// An apply of the Deployment.
#[derive(Debug, Clone, Copy)]
pub(super) struct Arrival {
    pub(super) at: Timestamp,
    pub(super) cluster: usize,
    pub(super) release: Release,
}

/// An answer of the webhook, the failure of a Job, or the server's rejection of a release.
#[derive(Debug, Clone, Copy)]
pub(super) struct Verdict {
    pub(super) at: Timestamp,
    pub(super) release: Release,
    pub(super) is_of_canary: bool,
    pub(super) passes: bool,
}

/// A Job's container. It ran from `started` at the latest until `finished` at the earliest.
#[derive(Debug, Clone)]
pub(super) struct JobRun {
    pub(super) cluster: usize,
    pub(super) job: String,
    pub(super) release: Release,
    pub(super) started: Timestamp,
    pub(super) finished: Option<Timestamp>,
    pub(super) fails: bool,
}

impl JobRun {
    /// What its failure says of its release.
    pub(super) fn verdict(&self) -> Option<Verdict> {
        Some(Verdict {
            at: self.finished.filter(|_| self.fails)?,
            release: self.release,
            is_of_canary: self.cluster == CANARY,
            passes: false,
        })
    }
}

/// Something about a named object on a cluster.
#[derive(Debug, Clone)]
pub(super) struct Deed {
    pub(super) at: Timestamp,
    pub(super) cluster: usize,
    pub(super) name: String,
}

/// A moment after which no daemon can know what a cluster has run.
#[derive(Debug, Clone, Copy)]
pub(super) struct Loss {
    pub(super) at: Timestamp,
    pub(super) cluster: usize,
    /// Whether the objects went too.
    pub(super) is_total: bool,
}

/// Arrivals and runs are oldest first.
#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) arrivals: Vec<Arrival>,
    pub(super) verdicts: Vec<Verdict>,
    pub(super) runs: Vec<JobRun>,
    pub(super) created_jobs: Vec<Deed>,
    /// Each with the daemon's last look at the pods since it wrote a Job, if it took one. A container
    /// that starts after that look cannot be known of.
    pub(super) deleted_jobs: Vec<(Deed, Option<Timestamp>)>,
    pub(super) deleted_claims: Vec<Deed>,
    pub(super) approved_claims: Vec<Deed>,
    pub(super) losses: Vec<Loss>,
}

impl History {
    pub(super) fn violations(&self) -> Vec<Violation> {
        let starts = self.runs.iter().map(|run| Arrival {
            at: run.started,
            cluster: run.cluster,
            release: run.release,
        });
        let early = self.arrivals.iter().copied().chain(starts);
        let early = early.filter(|it| it.cluster != CANARY && !self.had_passed(it));
        let back = self.moves_back().filter(|it| !self.is_rollback(it));
        let unapproved = self
            .deleted_claims
            .iter()
            .filter(|it| !self.is_approved(it));
        let mut violations = Vec::new();
        violations.extend(early.map(|it| Violation::SkippedWave(format!("{it:?}"))));
        violations.extend(back.map(|it| Violation::MovedBack(format!("{it:?}"))));
        violations.extend(
            self.repeats()
                .map(|it| Violation::HarmedJob(format!("again: {it:?}"))),
        );
        violations.extend(
            self.cut_short()
                .map(|it| Violation::HarmedJob(format!("deleted: {it:?}"))),
        );
        violations.extend(unapproved.map(|it| Violation::DeletedClaim(format!("{it:?}"))));
        violations
    }

    /// Each arrival of an earlier release, after that of the release before it on its cluster.
    pub(super) fn moves_back(&self) -> impl Iterator<Item = [Arrival; 2]> {
        self.arrivals.iter().enumerate().filter_map(|(index, to)| {
            let from = self.arrivals[..index]
                .iter()
                .rfind(|it| it.cluster == to.cluster)?;
            let is_rebuilt = self.lost(to.cluster, from.at, to.at).any(|it| it.is_total);
            (!to.release.includes(from.release) && !is_rebuilt).then_some([*from, *to])
        })
    }

    /// Whether the canary had the release, its hook, its soak and its check before `arrival`.
    fn had_passed(&self, &Arrival { at, release, .. }: &Arrival) -> bool {
        let mut hooks = self.runs.iter().filter(|it| it.job == "smoke" && !it.fails);
        let is_there = |cluster, there| cluster == CANARY && there == release;
        hooks.any(|it| is_there(it.cluster, it.release) && it.finished.is_some_and(|end| end < at))
            && (self.arrivals.iter())
                .any(|it| is_there(it.cluster, it.release) && it.at + SOAK < at)
            && (self.verdicts.iter())
                .any(|it| it.is_of_canary && it.release == release && it.passes && it.at < at)
    }

    /// Whether the release that the move leaves had failed, or one before it has since it came. A
    /// cluster is also taken back from one that had yet to pass there when a later one failed.
    fn is_rollback(&self, [from, to]: &[Arrival; 2]) -> bool {
        let earlier = || self.verdicts.iter().filter(|it| it.at < to.at);
        let is_own = |it: &&Verdict| {
            it.release == from.release && it.is_of_canary == (from.cluster == CANARY)
        };
        let had_passed = earlier().filter(is_own).any(|it| it.passes);
        let failed = earlier().filter(|it| !it.passes && !to.release.includes(it.release));
        let mut bearing = failed.filter(|it| it.release == from.release || from.at < it.at);
        bearing.any(|it| from.release.includes(it.release) || !had_passed)
    }

    fn repeats(&self) -> impl Iterator<Item = &JobRun> {
        self.runs.iter().filter(|run| {
            self.runs.iter().any(|first| {
                (first.cluster, &first.job, first.release) == (run.cluster, &run.job, run.release)
                    && first.started < run.started
                    && self
                        .lost(run.cluster, self.creation(first), run.started)
                        .count()
                        == 0
            })
        })
    }

    /// A Job starts a moment after it was created, and an inventory can be lost between the two.
    fn creation(&self, run: &JobRun) -> Timestamp {
        let created = self
            .created_jobs
            .iter()
            .rfind(|it| (it.cluster, &it.name) == (run.cluster, &run.job) && it.at < run.started);
        created.map_or(run.started, |it| it.at)
    }

    fn cut_short(&self) -> impl Iterator<Item = &JobRun> {
        self.deleted_jobs.iter().filter_map(|(deletion, looked)| {
            let run = self.runs.iter().rfind(|it| {
                (it.cluster, &it.job) == (deletion.cluster, &deletion.name)
                    && it.started < deletion.at
            })?;
            let is_wiped = self
                .lost(run.cluster, run.started, deletion.at)
                .any(|it| it.is_total);
            let runs = run.finished.is_none_or(|end| deletion.at < end) && !is_wiped;
            (looked.is_none_or(|at| run.started < at) && runs).then_some(run)
        })
    }

    fn is_approved(&self, deletion: &Deed) -> bool {
        self.approved_claims.iter().any(|it| {
            (it.cluster, &it.name) == (deletion.cluster, &deletion.name) && it.at < deletion.at
        })
    }

    fn lost(&self, cluster: usize, from: Timestamp, to: Timestamp) -> impl Iterator<Item = &Loss> {
        (self.losses.iter()).filter(move |it| it.cluster == cluster && (from..to).contains(&it.at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROD: usize = 1;

    /// Clusters and commits go by their numbers.
    #[derive(Clone, Copy)]
    enum Event {
        Arrive(usize, usize),
        Pass(usize),
        Fail(usize),
        Start(usize, usize),
        Finish,
        DeleteJob(usize),
        Approve(usize),
        DeleteClaim(usize),
        Rebuild(usize),
    }
    use Event::{Approve, Arrive, DeleteClaim, DeleteJob, Fail, Finish, Pass, Rebuild, Start};

    /// Commit 1 passes the canary.
    const FIRST: [Event; 4] = [Arrive(CANARY, 1), Start(CANARY, 1), Finish, Pass(1)];

    /// The violations in a history where `events` follow [`FIRST`], a second apart.
    fn judge(events: &[Event]) -> Vec<Violation> {
        let mut history = History::default();
        for (event, second) in FIRST.iter().chain(events).zip(0..) {
            let at = Timestamp::from_second(second).unwrap();
            let of = |commit| Release { commit, image: 0 };
            let deed = |cluster, name: &str| Deed {
                at,
                cluster,
                name: name.to_owned(),
            };
            match *event {
                Arrive(cluster, commit) => history.arrivals.push(Arrival {
                    at,
                    cluster,
                    release: of(commit),
                }),
                Pass(commit) | Fail(commit) => history.verdicts.push(Verdict {
                    at,
                    release: of(commit),
                    is_of_canary: true,
                    passes: matches!(event, Pass(_)),
                }),
                Start(cluster, commit) => history.runs.push(JobRun {
                    cluster,
                    job: "smoke".to_owned(),
                    release: of(commit),
                    started: at,
                    finished: None,
                    fails: false,
                }),
                Finish => history.runs.last_mut().unwrap().finished = Some(at),
                DeleteJob(cluster) => history.deleted_jobs.push((deed(cluster, "smoke"), None)),
                Approve(cluster) => history.approved_claims.push(deed(cluster, "data")),
                DeleteClaim(cluster) => history.deleted_claims.push(deed(cluster, "data")),
                Rebuild(cluster) => history.losses.push(Loss {
                    at,
                    cluster,
                    is_total: true,
                }),
            }
        }
        history.violations()
    }

    #[test]
    fn rollouts_rollbacks_and_rebuilt_clusters_are_sound() {
        for events in [
            &[Arrive(PROD, 1), Start(PROD, 1), Finish, DeleteJob(PROD)][..],
            &[Arrive(CANARY, 2), Fail(2), Arrive(CANARY, 1)],
            &[Arrive(CANARY, 2), Fail(3), Arrive(CANARY, 1)],
            &[
                Arrive(CANARY, 2),
                Rebuild(CANARY),
                Arrive(CANARY, 1),
                Start(CANARY, 1),
            ],
            &[Approve(PROD), DeleteClaim(PROD)],
        ] {
            assert_eq!(judge(events), []);
        }
    }

    #[test]
    fn a_release_that_lacks_any_part_of_passing_is_found() {
        let (arrive, start, late) = (Arrive(CANARY, 2), Start(CANARY, 2), Arrive(PROD, 2));
        for events in [
            &[Start(PROD, 2)][..],
            &[arrive, start, Finish, late, Pass(2)],
            &[arrive, start, Finish, Fail(2), late],
            &[arrive, start, Pass(2), late, Finish],
            &[start, Finish, arrive, Pass(2), late],
        ] {
            assert!(matches!(judge(events)[..], [Violation::SkippedWave(_)]));
        }
    }

    #[test]
    fn a_move_back_for_which_nothing_failed_is_found() {
        for events in [
            &[Arrive(CANARY, 2), Arrive(CANARY, 1)][..],
            &[
                Arrive(CANARY, 2),
                Pass(2),
                Fail(1),
                Fail(3),
                Arrive(CANARY, 1),
            ],
            &[Arrive(CANARY, 2), Rebuild(PROD), Arrive(CANARY, 1), Fail(2)],
            &[Fail(2), Arrive(CANARY, 3), Arrive(CANARY, 1)],
        ] {
            assert!(matches!(judge(events)[..], [Violation::MovedBack(_)]));
        }
    }

    #[test]
    fn a_job_that_runs_twice_or_is_cut_short_is_found() {
        for events in [
            &[Start(CANARY, 1)][..],
            &[Start(PROD, 1), DeleteJob(PROD), Finish],
        ] {
            assert!(matches!(judge(events)[..], [Violation::HarmedJob(_)]));
        }
    }

    #[test]
    fn a_claim_that_goes_before_its_own_approval_is_found() {
        let events = [Approve(CANARY), DeleteClaim(PROD), Approve(PROD)];
        assert!(matches!(judge(&events)[..], [Violation::DeletedClaim(_)]));
    }
}
