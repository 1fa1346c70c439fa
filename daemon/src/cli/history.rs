//! `lockstep history`.

use jiff::Timestamp;
use lockstep_api::PastAction;
use lockstep_status::explain::{age, short_revision};

use super::{
    Error, output,
    reports::{ReadArgs, SetReport},
    table::{Cell, Table},
};

/// List the last releases of a set, and who last did what to it, newest first
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  lockstep history shop\n  lockstep history shop --server 127.0.0.1:8080"
)]
pub struct Args {
    /// The set, given as NAME or NAMESPACE/NAME
    name: String,

    #[command(flatten)]
    read: ReadArgs,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let SetReport {
        key,
        status,
        object,
    } = args.read.reader().await?.set(&args.name).await?;
    let now = Timestamp::now();
    let role = if object["spec"]["pinnedRelease"].is_null() {
        "wanted"
    } else {
        "pinned"
    };
    let rows = status.history.iter().map(|past| {
        [
            Cell::plain(&past.release),
            Cell::plain(
                past.version
                    .as_deref()
                    .unwrap_or(short_revision(&past.revision)),
            ),
            Cell::plain(past.outcome),
            Cell::plain(past.total),
            Cell::plain(age(past.start_time, now)),
            Cell::or_dash((status.source.release.as_ref() == Some(&past.release)).then_some(role)),
            Cell::or_dash(past.wave.as_ref()),
            Cell::images(&past.images),
        ]
    });
    let header = [
        "RELEASE", "REVISION", "OUTCOME", "CLUSTERS", "AGE", "NOW", "WAVE", "IMAGES",
    ];
    if status.history.is_empty() {
        output::note(format_args!(
            "no release of set {key} has reached a cluster"
        ));
    } else {
        output::print(Table::new(header, rows).optional("WAVE").optional("IMAGES"))?;
    }
    // Scripts read the table from stdout.
    for PastAction { time, user, action } in &status.actions {
        output::note(Cell::plain(format_args!("{time:.0}: {user} {action}")));
    }
    Ok(())
}
