//! `lockstep approve`.

use lockstep_api::{Approval, ApprovalSubject, HeldRemoval, Label, RootSyncSetStatus, Text};
use lockstep_specs::{
    Edit,
    action::{
        Action,
        approval::{candidates, waiting},
    },
};

use super::{
    Error,
    edit::{OpenSet, SetArgs},
    output,
    reports::GeneratorReport,
};

/// Let a release into a manual wave or past a check, or let held deletions go ahead
///
/// Without --wave and --prune, it approves the one thing that waits. A release that the wave can no
/// longer take is refused, and so are deletions that are no longer held.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep approve shop --wave prod
  lockstep approve shop --wave canary --check errors
  lockstep approve shop --prune 3f9a1c0b7d2e
  lockstep approve apps --generator
  lockstep approve shop --config ./fleet --server 127.0.0.1:8080")]
pub struct Args {
    #[command(flatten)]
    set: SetArgs,

    /// The wave to let the release into
    #[arg(long, value_name = "WAVE")]
    wave: Option<Label>,

    /// Let the release that is in that wave go on without this check
    #[arg(long, value_name = "CHECK", requires = "wave")]
    check: Option<Label>,

    /// The release that is meant [default: the newest that the wave can take]
    #[arg(long, value_name = "ID", requires = "wave")]
    release: Option<Text>,

    /// The id of held deletions, as the status gives it; may be repeated
    #[arg(long, value_name = "ID")]
    prune: Vec<Text>,

    /// NAME is that of a SetGenerator, whose held removals are to go ahead
    #[arg(long, conflicts_with = "wave")]
    generator: bool,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    if args.generator {
        return approve_removal(args).await;
    }
    let set = args.set.open().await?;
    let is_named = args
        .wave
        .as_ref()
        .map_or(!args.prune.is_empty(), |_| args.release.is_some());
    let status = if set.has_status() || !is_named {
        Some(set.report().await?.status)
    } else {
        output::warning("without the daemon's --server, it is not known whether this still waits");
        None
    };
    let mut given = args.named(status.as_ref())?;
    if let Some(status) = status.as_ref().filter(|_| given.is_empty()) {
        given.push(only_waiting(&set, status)?);
    }
    set.act(Action::Approve(given.clone()), status).await?;
    for Approval { subject, id } in &given {
        output::print_line(format_args!("set {} approved: {subject} {id}", set.key()))?;
    }
    Ok(())
}

async fn approve_removal(args: &Args) -> Result<(), Error> {
    let (
        GeneratorReport {
            metadata: key,
            status,
        },
        location,
    ) = args.set.open_generator().await?;
    let is_meant = |it: &HeldRemoval| args.prune.iter().all(|id| **id == it.id);
    let HeldRemoval { id, sets } = status.held_removal.filter(is_meant).ok_or_else(|| {
        Error::failed(format!(
            "generator {key} holds no such removals; see what waits with: lockstep status"
        ))
    })?;
    location
        .edit_generator(&key, &Edit::spec("approvedRemoval", id))
        .await?;
    output::print_line(format_args!(
        "generator {key} approved: remove {}",
        sets.join(", ")
    ))
}

impl Args {
    /// The approvals that the flags name.
    fn named(&self, status: Option<&RootSyncSetStatus>) -> Result<Vec<Approval>, Error> {
        let prunes = self.prune.iter().map(|id| Approval {
            subject: ApprovalSubject::Prune,
            id: id.clone(),
        });
        let Some(wave) = self.wave.clone() else {
            return Ok(prunes.collect());
        };
        let subject = match self.check.clone() {
            Some(name) => ApprovalSubject::Check { wave, name },
            None => ApprovalSubject::Wave(wave),
        };
        let newest = || candidates(&subject, status?).first()?.parse().ok();
        let id = self.release.clone().or_else(newest);
        let id = id.ok_or_else(|| Error::failed("the set has no release to approve"))?;
        Ok(prunes.chain([Approval { subject, id }]).collect())
    }
}

fn only_waiting(set: &OpenSet, status: &RootSyncSetStatus) -> Result<Approval, Error> {
    let flags = |Approval { subject, id }: &Approval| match subject {
        ApprovalSubject::Wave(name) => format!("--wave {name} --release {id}"),
        _ => format!("--prune {id}"),
    };
    match &waiting(status)[..] {
        [one] => Ok(one.clone()),
        [] => Err(Error::failed(format!(
            "nothing of set {} waits for approval",
            set.key()
        ))),
        several => Err(Error::bad_input(format!(
            "several things wait; name those to approve: {}",
            several.iter().map(flags).collect::<Vec<_>>().join(" ")
        ))),
    }
}
