//! `lockstep promote`.

use lockstep_api::RootSyncSet;
use lockstep_specs::action::{self, Action};
use lockstep_status::explain::short_revision;

use super::{
    Error,
    edit::{SetArgs, refused},
    output,
};

/// Have a set take the revision and the images that have passed in the set that it follows
///
/// It is for a set with `source.follow.promotion: Manual`. To go back, use `lockstep rollback`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep promote production
  lockstep promote production --to 3f9a1c0b7d2e")]
pub struct Args {
    #[command(flatten)]
    set: SetArgs,

    /// The other set's release, as `lockstep status` lists it for this one [default: the newest]
    #[arg(long, value_name = "RELEASE")]
    to: Option<String>,

    /// Refuse unless it is at this revision, as a commit that changes nothing there keeps its id
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let set = args.set.open().await?;
    let report = set.report().await?;
    let (release, revision) = (args.to.as_deref(), args.revision.as_deref());
    let spec = RootSyncSet::from_json(&report.object)?;
    let chosen =
        action::promotion(&spec, &report.status.promotable, release, revision).map_err(refused)?;
    set.act(Action::Promote(chosen.clone()), None).await?;
    let (key, release, revision) = (set.key(), &chosen.release, short_revision(&chosen.revision));
    output::print_line(format_args!(
        "set {key} takes release {release}, at {revision}"
    ))
}
