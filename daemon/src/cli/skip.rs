//! `lockstep skip`.

use lockstep_api::{Approval, ApprovalSubject};
use lockstep_specs::action::Action;

use super::{Error, edit::SetArgs, output};

/// Have the waves drop the releases that they are finishing, for a later one
///
/// That one still goes through every wave, with its soak, its checks and its approval.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep skip shop
  lockstep skip shop --to 3f9a1c0b7d2e")]
pub struct Args {
    #[command(flatten)]
    set: SetArgs,

    /// The release that must not wait, as `lockstep status` lists it [default: the newest]
    #[arg(long, value_name = "ID")]
    to: Option<String>,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let set = args.set.open().await?;
    let report = set.report().await?;
    let id = report
        .under_way_since(args.to.as_deref())?
        .pop()
        .unwrap_or_default();
    let approval = Approval {
        subject: ApprovalSubject::Skip,
        id: id.parse()?,
    };
    set.act(Action::Approve(vec![approval]), None).await?;
    output::print_line(format_args!(
        "set {} skips ahead to release {id}",
        set.key()
    ))
}
