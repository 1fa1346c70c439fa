//! `lockstep promote`.

use lockstep_api::{Promotion, PromotionMode, RootSyncSet};
use lockstep_specs::Edit;
use lockstep_status::explain::short_revision;

use super::{Error, edit::SetArgs, output};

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
    let (key, status) = (set.key(), set.report().await?.status);
    let mut offered = status.promotable.iter();
    let chosen = offered.find(|it| args.to.as_ref().is_none_or(|id| *id == it.release));
    let edit = |now: &RootSyncSet| {
        let follow = now.spec.source.follow.as_ref();
        let Some(follow) = follow.filter(|it| it.promotion == PromotionMode::Manual) else {
            return Err(Error::bad_input(format!(
                "set {key} has no source.follow with promotion: Manual"
            )));
        };
        let is_news = |it: &&Promotion| {
            now.spec
                .promoted
                .as_ref()
                .is_none_or(|old| old.time <= it.time)
        };
        let promotion = chosen.filter(is_news).ok_or_else(|| {
            let what = args
                .to
                .as_ref()
                .map_or("no release".to_owned(), |id| format!("no release {id}"));
            Error::failed(format!(
                "{what} has passed in set {} that is newer than what set {key} has",
                follow.set
            ))
        })?;
        if args
            .revision
            .as_ref()
            .is_some_and(|it| *it != promotion.revision)
        {
            let Promotion {
                release, revision, ..
            } = promotion;
            return Err(Error::failed(format!(
                "release {release} is at revision {revision} by now"
            )));
        }
        Ok(vec![Edit::spec("promoted", promotion)])
    };
    set.edit(edit).await?;
    chosen.into_iter().try_for_each(|it| {
        let (release, revision) = (&it.release, short_revision(&it.revision));
        output::print_line(format_args!(
            "set {key} takes release {release}, at {revision}"
        ))
    })
}
