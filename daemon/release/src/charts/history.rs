//! Where a chart's release stands on a target, as far as the record tells.

use lockstep_model::{
    ChartRevision, PlanTrigger, Record, ReleaseOutcome, ReleaseRecord, Survivors,
};
use lockstep_render::{ReleaseName, Revision};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// An upgrade, which draws random values anew.
    Upgrade(ChartRevision),
    /// A release that the target has had, or another try at one that was never finished.
    Again(ChartRevision),
    /// The current release, recorded with no note of its charts. It was rendered as a first install,
    /// and its hooks are its set's.
    Unnoted,
    /// Only the cluster can tell whether it is installed. If so, it has had at least so many releases.
    Unknown { releases: u32 },
}

impl Standing {
    /// That of `release` in the set's release of `digest`.
    pub(super) fn of(
        record: &Record,
        digest: &str,
        release: &ReleaseName,
        is_return: bool,
    ) -> Self {
        let history = history(record);
        let last = history.iter().find_map(|past| chart(past, release));
        let releases = u32::try_from(history.len()).unwrap_or(u32::MAX);
        let releases = last.map_or(releases, |last| last.sequence);
        let number = releases.saturating_add(1);
        match earlier_arrival(history, digest, is_return) {
            Some((0, past)) => {
                return chart(past, release)
                    .cloned()
                    .map_or(Self::Unnoted, Self::Again);
            }
            Some((_, past)) => {
                let then = chart(past, release).cloned();
                return Self::Again(ChartRevision {
                    is_rollback: true,
                    sequence: number,
                    ..then.unwrap_or_else(|| noted(release, Revision::FIRST))
                });
            }
            None => {}
        }
        let next = |is_install| noted(release, Revision { number, is_install });
        let unfinished = history.iter().take_while(|it| it.applied_at.is_none());
        let applied = history.get(unfinished.clone().count());
        if applied.is_some_and(|past| chart(past, release).is_some()) {
            return Self::Upgrade(next(false));
        }
        // An install that has never been finished is still to be done.
        let begun = unfinished.into_iter().find_map(|past| chart(past, release));
        begun.map_or(Self::Unknown { releases }, |it| {
            Self::Again(next(it.is_install))
        })
    }
}

/// What the record is to say of a new `revision` of `release`.
pub(super) fn noted(release: &ReleaseName, revision: Revision) -> ChartRevision {
    ChartRevision {
        namespace: release.namespace.clone(),
        name: release.name.clone(),
        revision: revision.number,
        is_install: revision.is_install,
        is_rollback: false,
        sequence: revision.number,
    }
}

/// Whether the release of `digest` is the last that members were written from.
pub(crate) fn has_begun(record: &Record, digest: &str) -> bool {
    earlier_arrival(history(record), digest, false).is_some()
}

/// Whether hooks or plans have begun for the coming of that release.
pub(crate) fn has_run_hooks(record: &Record, digest: &str) -> bool {
    let trigger = PlanTrigger::of_release(digest, record);
    record.plan_runs.iter().any(|run| trigger.started(run))
}

/// An earlier release that is pushed again is an upgrade like any other. So is a pinned one that has
/// never worked here, as its hooks have yet to pass.
fn earlier_arrival<'a>(
    history: &'a [ReleaseRecord],
    digest: &str,
    is_return: bool,
) -> Option<(usize, &'a ReleaseRecord)> {
    let last_applied = history.iter().position(|it| it.applied_at.is_some());
    history.iter().enumerate().find(|&(index, past)| {
        let may_return = past.outcome == ReleaseOutcome::Healthy || Some(index) == last_applied;
        past.release.input_digest == digest && (index == 0 || (is_return && may_return))
    })
}

/// The releases that the cluster's objects may come from.
fn history(record: &Record) -> &[ReleaseRecord] {
    match &record.gap {
        Some(gap) if gap.survivors == Survivors::None => record.since_gap(),
        _ => &record.releases,
    }
}

fn chart<'a>(past: &'a ReleaseRecord, release: &ReleaseName) -> Option<&'a ChartRevision> {
    let mut charts = past.release.charts.iter();
    charts.find(|it| it.is(&release.namespace, &release.name))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use lockstep_model::ReleaseInfo;

    use super::*;

    fn name(name: &str) -> ReleaseName {
        let (namespace, name) = ("shop".to_owned(), name.to_owned());
        ReleaseName { namespace, name }
    }

    /// Records the release of `digest`, as an install where the cluster would be asked.
    fn arrive(record: &mut Record, digest: &str, is_return: bool, finishes: bool) -> Revision {
        let chart = match Standing::of(record, digest, &name("db"), is_return) {
            Standing::Upgrade(chart) | Standing::Again(chart) => chart,
            Standing::Unnoted | Standing::Unknown { .. } => noted(&name("db"), Revision::FIRST),
        };
        let (number, is_install) = (chart.revision, chart.is_install);
        let release = ReleaseInfo {
            input_digest: digest.into(),
            charts: vec![chart],
            ..ReleaseInfo::default()
        };
        record.begin(&release, Timestamp::UNIX_EPOCH);
        if finishes {
            record.finish(&release, true, Timestamp::UNIX_EPOCH);
        }
        Revision { number, is_install }
    }

    #[test]
    fn revisions_count_as_in_helms_history() {
        let mut record = Record::default();
        for (digest, is_return, finishes, number, is_install) in [
            ("broken", false, false, 1, true),
            ("a", false, true, 2, true),
            ("a", false, true, 2, true),
            ("b", false, false, 3, false),
            ("a", true, true, 2, true),
            ("c", false, true, 5, false),
            ("a", false, true, 6, false),
        ] {
            let revision = arrive(&mut record, digest, is_return, finishes);
            assert_eq!(revision, Revision { number, is_install }, "{digest}");
        }
        for number in 7..40 {
            let revision = arrive(&mut record, &number.to_string(), false, true);
            assert_eq!(revision.number, number);
        }
    }

    #[test]
    fn the_cluster_is_asked_about_a_chart_that_the_record_does_not_have() {
        let mut record = Record::default();
        arrive(&mut record, "a", false, true);
        arrive(&mut record, "b", false, true);
        let standing = |record: &Record, release| Standing::of(record, "c", &name(release), false);
        assert_eq!(
            standing(&record, "cache"),
            Standing::Unknown { releases: 2 }
        );

        record.open_gap(Survivors::None);
        assert_eq!(standing(&record, "db"), Standing::Unknown { releases: 0 });
    }
}
