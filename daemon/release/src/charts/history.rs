//! Where a chart's release stands on a target, as far as the record tells.

use lockstep_model::{ChartRevision, Record, ReleaseOutcome, ReleaseRecord, Survivors};
use lockstep_render::{ReleaseName, Revision};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Known {
        revision: Revision,
        /// See [`ChartRevision::sequence`].
        sequence: u32,
    },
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
        let sequence = releases.saturating_add(1);
        if let Some((index, past)) = earlier_arrival(history, digest, is_return) {
            // A release without a note of its charts was rendered as a first install.
            let revision = chart(past, release).map_or(Revision::FIRST, |it| Revision {
                number: it.revision,
                is_install: it.is_install,
            });
            let recorded = chart(past, release).map_or(revision.number, |it| it.sequence);
            let sequence = if index == 0 { recorded } else { sequence };
            return Self::Known { revision, sequence };
        }
        let next = |is_install| Self::Known {
            revision: Revision {
                number: sequence,
                is_install,
            },
            sequence,
        };
        let unfinished = history.iter().take_while(|it| it.applied_at.is_none());
        let applied = history.get(unfinished.clone().count());
        if applied.is_some_and(|past| chart(past, release).is_some()) {
            return next(false);
        }
        // An install that has never been finished is still to be done.
        let begun = unfinished.into_iter().find_map(|past| chart(past, release));
        begun.map_or(Self::Unknown { releases }, |it| next(it.is_install))
    }
}

/// Whether the release of `digest` is one whose values the target may still have.
pub(crate) fn is_rendered_again(record: &Record, digest: &str, is_return: bool) -> bool {
    earlier_arrival(history(record), digest, is_return).is_some()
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
        let (revision, sequence) = match Standing::of(record, digest, &name("db"), is_return) {
            Standing::Known { revision, sequence } => (revision, sequence),
            Standing::Unknown { .. } => (Revision::FIRST, 1),
        };
        let chart = ChartRevision {
            namespace: "shop".into(),
            name: "db".into(),
            revision: revision.number,
            is_install: revision.is_install,
            sequence,
        };
        let release = ReleaseInfo {
            input_digest: digest.into(),
            charts: vec![chart],
            ..ReleaseInfo::default()
        };
        record.begin(&release, Timestamp::UNIX_EPOCH);
        if finishes {
            record.finish(&release, true, Timestamp::UNIX_EPOCH);
        }
        revision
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
