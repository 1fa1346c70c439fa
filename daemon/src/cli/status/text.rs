//! The status as people read it in a terminal.

use std::fmt;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use lockstep_api::{ConditionType, Phase, Reason, Repair, TargetStatus, listed};
use lockstep_status::explain::{self, SetSummary, Tone};

use super::rollout;
use crate::cli::{
    reports::{GeneratorReport, Listing, SetReport},
    table::{Cell, Table},
};

/// Every set, one to a line.
pub(super) struct Overview<'a> {
    pub(super) listing: &'a Listing,
    pub(super) now: Timestamp,
}

/// One set: its targets, and what to do about those that are not ready.
pub(super) struct Explanation<'a> {
    pub(super) set: &'a SetReport,
    pub(super) now: Timestamp,
}

impl fmt::Display for Overview<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Listing {
            sets,
            generators,
            problems,
        } = self.listing;
        for problem in problems {
            let label = Cell::toned("configuration refused:", Tone::Bad);
            writeln!(f, "{label} {}\n", Cell::plain(problem))?;
        }
        if !generators.is_empty() {
            let rows = generators
                .iter()
                .map(|GeneratorReport { metadata, status }| {
                    let (reason, message) = status.why();
                    [
                        Cell::plain(&metadata.namespace),
                        Cell::plain(&metadata.name),
                        Cell::toned(reason, Tone::of_generator(status)),
                        Cell::plain(status.sets),
                        Cell::plain(if status.is_ready() { "" } else { message }),
                    ]
                });
            writeln!(
                f,
                "{}",
                Table::new(
                    ["NAMESPACE", "GENERATOR", "STATUS", "SETS", "MESSAGE"],
                    rows
                )
            )?;
        }
        if sets.is_empty() {
            return writeln!(f, "There are no sets.");
        }
        let rows = sets.iter().map(|SetReport { key, status, .. }| {
            let summary = SetSummary::of(status);
            let last_sync = status.targets.iter().filter_map(|t| t.last_sync_time).max();
            [
                Cell::plain(&key.namespace),
                Cell::plain(&key.name),
                Cell::toned(summary.word, summary.tone),
                Cell::plain(format_args!(
                    "{}/{}",
                    status.aggregated.ready, status.aggregated.total
                )),
                Cell::or_dash(
                    status
                        .source
                        .revision
                        .as_deref()
                        .map(explain::short_revision),
                ),
                Cell::or_dash(last_sync.map(|time| explain::age(time, self.now))),
                Cell::plain(explain::clipped(&summary.why, 100)),
            ]
        });
        let header = [
            "NAMESPACE",
            "NAME",
            "STATUS",
            "READY",
            "REVISION",
            "SYNCED",
            "MESSAGE",
        ];
        Table::new(header, rows).fmt(f)
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary(f)?;
        let status = &self.set.status;
        rollout::write(f, self.set, self.now)?;
        if status.targets.is_empty() {
            return Ok(());
        }
        let mut targets: Vec<_> = status.targets.iter().collect();
        targets.sort_by_key(|target| Tone::of(target.phase));
        let rows = targets.iter().map(|target| {
            let age = |time: Option<_>| Cell::or_dash(time.map(|t| explain::age(t, self.now)));
            [
                Cell::plain(&target.cluster),
                Cell::toned(target.phase, Tone::of(target.phase)),
                age(target.since),
                Cell::or_dash(target.revision.as_deref().map(explain::short_revision)),
                Cell::or_dash(target.release.as_ref()),
                Cell::plain(target.objects),
                age(target.last_sync_time),
                age(target.behind_since),
            ]
        });
        let header = [
            "CLUSTER", "PHASE", "FOR", "REVISION", "RELEASE", "OBJECTS", "SYNCED", "BEHIND",
        ];
        write!(f, "\n{}", Table::new(header, rows))?;
        if let unlisted @ 1.. = status.aggregated.total.saturating_sub(targets.len()) {
            writeln!(f, "and {unlisted} more, which --server lists")?;
        }
        self.problems(f, &targets)
    }
}

impl Explanation<'_> {
    fn summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SetReport { key, status, .. } = self.set;
        let summary = SetSummary::of(status);
        writeln!(
            f,
            "{}: {}, {} of {} clusters ready",
            Cell::styled(key, Style::new().bold()),
            Cell::toned(summary.word, summary.tone),
            status.aggregated.ready,
            status.aggregated.total,
        )?;
        let wanted = [
            ("Revision", &status.source.revision),
            ("Release", &status.source.release),
        ];
        for (label, value) in wanted {
            writeln!(f, "{label:<10}{}", Cell::or_dash(value.as_ref()))?;
        }
        let for_versions = [
            ("Version", &status.source.version),
            ("Upgrade", &status.source.passed_over),
        ];
        for (label, value) in for_versions {
            if let Some(value) = value {
                writeln!(f, "{label:<10}{}", Cell::plain(value))?;
            }
        }
        for image in &status.source.images {
            writeln!(f, "{:<10}{}", "Image", Cell::plain(image))?;
        }
        if !status.waves.is_empty() {
            let waves = status.waves.iter().map(|wave| {
                format!(
                    "{} {}/{} {:?}",
                    wave.name, wave.ready, wave.total, wave.phase
                )
            });
            writeln!(
                f,
                "{:<10}{}",
                "Waves",
                Cell::plain(waves.collect::<Vec<_>>().join(" > "))
            )?;
        }
        for of in [
            ConditionType::Stalled,
            ConditionType::PruneHeld,
            ConditionType::Drifted,
            ConditionType::ImportOutdated,
            ConditionType::ImageUnavailable,
            ConditionType::Paused,
        ] {
            if let Some(condition) = status.condition(of).filter(|_| status.is(of)) {
                let label = Cell::toned(format_args!("{:<9} ", format!("{of:?}")), Tone::Warning);
                writeln!(f, "{label}{}", Cell::plain(&condition.message))?;
            }
        }
        for Repair {
            time,
            cluster,
            message,
        } in &status.repairs
        {
            let repair = format!(
                "{} ago on {cluster}: {message}",
                explain::age(*time, self.now)
            );
            writeln!(f, "{:<10}{}", "Repaired", Cell::plain(repair))?;
        }
        let is_unexplained = status.targets.is_empty() && !status.is(ConditionType::Stalled);
        if is_unexplained || summary.word == Reason::Pinned.as_str() {
            writeln!(f, "{}", Cell::plain(&summary.why))?;
        }
        let mut noticed = status.targets.iter().filter(|it| !it.notices.is_empty());
        if let Some(first) = noticed.next() {
            let label = Cell::toned(format_args!("{:<10}", "Notice"), Tone::Warning);
            let clusters = listed(
                [first].into_iter().chain(noticed).map(|it| &it.cluster),
                ", ",
            );
            let notice = format!("{clusters}: {}", first.notices.join("; "));
            writeln!(f, "{label}{}", Cell::plain(notice))?;
        }
        Ok(())
    }

    /// One paragraph for each distinct problem, since a fleet tends to fail alike.
    fn problems(&self, f: &mut fmt::Formatter<'_>, targets: &[&TargetStatus]) -> fmt::Result {
        let mut groups: Vec<(explain::Advice, Vec<&str>)> = Vec::new();
        for target in targets
            .iter()
            .filter(|t| t.phase != Phase::Ready || t.held_prune.is_some())
        {
            let advice = explain::Advice::of(&self.set.key, &self.set.status, target);
            match groups.iter_mut().find(|(known, _)| *known == advice) {
                Some((_, clusters)) => clusters.push(&target.cluster),
                None => groups.push((advice, vec![&target.cluster])),
            }
        }
        for (advice, clusters) in groups {
            let names = Cell::styled(listed(clusters, ", "), Style::new().bold());
            writeln!(f, "\n{names}: {}", Cell::plain(&advice.sentence))?;
            writeln!(f, "  Next: {}", advice.next_step)?;
            if let Some(command) = &advice.command {
                writeln!(
                    f,
                    "    {}",
                    Cell::styled(command, AnsiColor::Cyan.on_default())
                )?;
            }
        }
        Ok(())
    }
}
