//! `lockstep rollback`.

use lockstep_api::{PastRelease, PastReleaseOutcome, ReleasePhase, Text};
use lockstep_specs::action::Action;

use super::{Error, edit::SetArgs, output, reports::SetReport};

/// Pin a set to an earlier release, until --clear
///
/// Clusters on which that release was healthy get it at once; others get it by waves.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep rollback shop
  lockstep rollback shop --to 3f9a1c0b7d2e
  lockstep rollback shop --clear")]
pub struct Args {
    #[command(flatten)]
    set: SetArgs,

    /// The release, as `lockstep history` lists it [default: the last healthy one before the newest that reached the last wave]
    #[arg(long, value_name = "ID")]
    to: Option<Text>,

    /// Remove the pin, and follow the source again
    #[arg(long, conflicts_with = "to")]
    clear: bool,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let set = args.set.open().await?;
    let pin = match &args.to {
        _ if args.clear => None,
        Some(id) => Some(id.to_string()),
        None => Some(previous(&set.report().await?)?),
    };
    let status = if args.to.is_some() {
        set.status_if_any().await
    } else {
        None
    };
    let changed = set.act(Action::Pin(pin.clone()), status).await?;
    let key = set.key();
    match pin {
        Some(id) => output::print_line(format_args!("set {key} is pinned to release {id}")),
        None if changed => output::print_line(format_args!("set {key} follows its source again")),
        None => output::print_line(format_args!("set {key} is not pinned")),
    }
}

fn previous(
    SetReport {
        key,
        status,
        object,
    }: &SetReport,
) -> Result<String, Error> {
    if let Some(pinned) = object["spec"]["pinnedRelease"].as_str() {
        return Err(Error::bad_input(format!(
            "set {key} is pinned to {pinned} already; name another release with --to"
        )));
    }
    let is_under_way = |id: &String| {
        let listed = status.releases.iter().find(|it| it.release == *id);
        status.source.release.as_ref() == Some(id)
            || listed.is_some_and(|it| it.phase != ReleasePhase::Complete)
    };
    let earlier = status.history.iter().rev();
    let healthy = earlier
        .filter(|past| past.outcome == PastReleaseOutcome::Healthy && !is_under_way(&past.release));
    // One that the last wave has passed over would be no return there.
    let reach = |past: &&PastRelease| {
        status
            .waves
            .iter()
            .position(|it| Some(&it.name) == past.wave.as_ref())
    };
    let found = healthy.max_by_key(reach).map(|past| past.release.clone());
    found.ok_or_else(|| Error::failed(format!("set {key} has no earlier release that was healthy")))
}
