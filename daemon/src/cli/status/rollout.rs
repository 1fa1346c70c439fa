//! The tables of a set's commits, of its checks, and of what it can be promoted to.

use std::fmt;

use jiff::Timestamp;
use lockstep_api::{ReleasePhase, RootSyncSetStatus};
use lockstep_status::explain::{self, Tone};

use crate::cli::{
    reports::SetReport,
    table::{Cell, Table},
};

const SUBJECT: usize = 50;

/// Writes those that have rows.
pub(super) fn write(f: &mut fmt::Formatter<'_>, set: &SetReport, now: Timestamp) -> fmt::Result {
    commits(f, &set.status)?;
    checks(f, &set.status)?;
    promotable(f, set, now)
}

/// Those that are under way, and the last that is through.
fn commits(f: &mut fmt::Formatter<'_>, status: &RootSyncSetStatus) -> fmt::Result {
    let releases = status.releases.iter();
    let under_way = releases
        .clone()
        .take_while(|it| it.phase != ReleasePhase::Complete)
        .count();
    if under_way == 0 {
        return Ok(());
    }
    let rows = releases.take(under_way + 1).map(|release| {
        let (place, tone) = explain::whereabouts(release);
        [
            Cell::plain(explain::short_revision(&release.revision)),
            Cell::plain(&release.release),
            Cell::images(&release.images),
            Cell::toned(place, tone),
            Cell::or_dash(
                release
                    .subject
                    .as_ref()
                    .map(|it| explain::clipped(it, SUBJECT)),
            ),
        ]
    });
    let table = Table::new(["REVISION", "RELEASE", "IMAGES", "WHERE", "SUBJECT"], rows);
    write!(f, "\n{}", table.optional("IMAGES").optional("SUBJECT"))
}

fn checks(f: &mut fmt::Formatter<'_>, status: &RootSyncSetStatus) -> fmt::Result {
    let checks = status
        .waves
        .iter()
        .flat_map(|wave| wave.checks.iter().map(move |it| (wave, it)));
    let rows: Vec<_> = checks
        .map(|(wave, check)| {
            [
                Cell::plain(&wave.name),
                Cell::plain(&check.name),
                Cell::toned(
                    format_args!("{:?}", check.state),
                    Tone::of_check(check.state),
                ),
                Cell::plain(&check.cluster),
                Cell::plain(&check.message),
            ]
        })
        .collect();
    if rows.is_empty() {
        return Ok(());
    }
    write!(
        f,
        "\n{}",
        Table::new(["WAVE", "CHECK", "STATE", "WORST ON", "MEASURED"], rows)
    )
}

fn promotable(f: &mut fmt::Formatter<'_>, set: &SetReport, now: Timestamp) -> fmt::Result {
    let Some(newest) = set.status.promotable.first() else {
        return Ok(());
    };
    let rows = set.status.promotable.iter().map(|it| {
        [
            Cell::plain(&it.release),
            Cell::plain(
                it.version
                    .as_deref()
                    .unwrap_or(explain::short_revision(&it.revision)),
            ),
            Cell::images(&it.images),
            Cell::plain(explain::age(it.time, now)),
        ]
    });
    let table = Table::new(["PROMOTABLE", "REVISION", "IMAGES", "AGE"], rows).optional("IMAGES");
    writeln!(
        f,
        "\n{table}  Next: {}",
        Cell::plain(explain::promote(&set.key, newest))
    )
}
