//! `lockstep sync`.

use lockstep_specs::action::Action;

use super::{Error, edit::SetArgs, output};

/// Have a set fetch its source and retry what has failed, now
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  lockstep sync shop && lockstep wait shop --revision \"$(git rev-parse HEAD)\"")]
pub struct Args {
    #[command(flatten)]
    set: SetArgs,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let set = args.set.open().await?;
    set.act(Action::Sync, None).await?;
    output::print_line(format_args!("set {} asked to sync", set.key()))
}
