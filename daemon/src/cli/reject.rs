//! `lockstep reject`.

use lockstep_specs::action::Action;

use super::{Error, edit::SetArgs, output};

/// Withdraw a release that is on its way through the waves, with the later ones that carry its change
///
/// It counts as failed: with `onFailure: Rollback`, the clusters that have it return to their last good
/// release. For one that has passed every wave, use `lockstep rollback`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep reject shop
  lockstep reject shop --release 3f9a1c0b7d2e
  lockstep reject shop --clear")]
pub struct Args {
    #[command(flatten)]
    set: SetArgs,

    /// The release, as `lockstep status` lists it [default: the newest]
    #[arg(long, value_name = "ID")]
    release: Option<String>,

    /// Spare the later releases, as the next one has the fix
    #[arg(long, requires = "release")]
    only: bool,

    /// Take back every rejection; a release that was rolled back stays so
    #[arg(long, conflicts_with = "release")]
    clear: bool,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let set = args.set.open().await?;
    if args.clear {
        set.act(Action::ClearRejections, None).await?;
        return output::print_line(format_args!("set {} rejects no release", set.key()));
    }
    let report = set.report().await?;
    let mut ids = report.under_way_since(args.release.as_deref())?;
    ids.reverse();
    if args.only {
        ids.truncate(1);
    }
    set.act(
        Action::Reject(ids.iter().map(ToString::to_string).collect()),
        None,
    )
    .await?;
    ids.iter().try_for_each(|id| {
        output::print_line(format_args!("set {} rejected release {id}", set.key()))
    })
}
