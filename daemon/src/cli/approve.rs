//! `lockstep approve`.

use lockstep_api::{
    Approval, ApprovalSubject, HeldRemoval, Label, PastReleaseOutcome, RootSyncSet,
    RootSyncSetStatus, Text, WavePhase,
};
use lockstep_specs::Edit;

use super::{
    Error,
    edit::{OpenSet, SetArgs},
    output,
    reports::GeneratorReport,
};

/// A fleet has one hold for each cluster. Older approvals than these have been used, or never will be.
const KEPT: usize = 200;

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
    match &status {
        Some(status) if given.is_empty() => given.push(only_waiting(&set, status)?),
        Some(status) => given.iter().try_for_each(|it| check_current(it, status))?,
        None => {}
    }
    let under_way = status
        .as_ref()
        .map(|it| in_phase(it, |phase| phase != WavePhase::Passed));
    give(&set, &given, &under_way.unwrap_or_default()).await?;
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

/// The releases for which an approval of a wave or of a check would do something, the likeliest first.
fn candidates<'a>(subject: &ApprovalSubject, status: &'a RootSyncSetStatus) -> Vec<&'a String> {
    let (approvable, wave) = match subject {
        ApprovalSubject::Wave(name) => (status.wave(name).map(|it| &it.approvable), None),
        ApprovalSubject::Check { wave, .. } => (None, status.wave(wave)),
        ApprovalSubject::Prune | ApprovalSubject::Skip => (None, None),
    };
    let own = approvable
        .into_iter()
        .flatten()
        .chain(wave.and_then(|it| it.release.as_ref()));
    let coming = status.waves.iter().filter_map(|it| it.release.as_ref());
    own.chain(&status.source.release).chain(coming).collect()
}

/// Refuses an approval that was copied from an older status, and would do nothing.
fn check_current(approval: &Approval, status: &RootSyncSetStatus) -> Result<(), Error> {
    let Approval { subject, id } = approval;
    let mut history = status.history.iter();
    let is_rolled_back =
        history.any(|it| it.release == **id && it.outcome == PastReleaseOutcome::RolledBack);
    let outdated = match subject {
        // A hub's list of targets may be cut short.
        ApprovalSubject::Prune
            if status.targets.len() < status.aggregated.total
                || waiting(status).contains(approval) =>
        {
            return Ok(());
        }
        ApprovalSubject::Prune => format!("no deletions with the id {id} are held"),
        ApprovalSubject::Check { .. } if is_rolled_back => {
            format!("release {id} has been rolled back")
        }
        _ if candidates(subject, status).iter().any(|it| **it == **id) => return Ok(()),
        _ => format!("release {id} is not one that the wave can take"),
    };
    Err(Error::failed(format!(
        "{outdated}; see what waits with: lockstep status"
    )))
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

/// The approvals that would let something go on.
fn waiting(status: &RootSyncSetStatus) -> Vec<Approval> {
    let mut approvals = in_phase(status, |phase| phase == WavePhase::NeedsApproval);
    approvals.extend(status.targets.iter().filter_map(|target| {
        Some(Approval {
            subject: ApprovalSubject::Prune,
            id: target.held_prune.as_ref()?.parse().ok()?,
        })
    }));
    approvals
}

/// An approval of its release for each wave whose phase passes `test`.
fn in_phase(status: &RootSyncSetStatus, test: fn(WavePhase) -> bool) -> Vec<Approval> {
    let waves = status.waves.iter().filter(|wave| test(wave.phase));
    let approvals = waves.filter_map(|wave| {
        Some(Approval {
            subject: ApprovalSubject::Wave(wave.name.parse().ok()?),
            id: wave.release.as_ref()?.parse().ok()?,
        })
    });
    approvals.collect()
}

/// Adds the `given` approvals to the set. Each replaces those of its subject that are not `under_way`.
pub(super) async fn give(
    set: &OpenSet,
    given: &[Approval],
    under_way: &[Approval],
) -> Result<(), Error> {
    let edit = |now: &RootSyncSet| {
        let mut approvals = now.spec.approvals.clone();
        for new in given {
            check_subject(now, &new.subject)?;
            let is_kept = |old: &Approval| {
                old.subject != new.subject
                    || new.subject == ApprovalSubject::Prune
                    || under_way.contains(old)
            };
            approvals.retain(|old| old != new && is_kept(old));
            approvals.push(new.clone());
        }
        approvals.drain(..approvals.len().saturating_sub(KEPT.max(given.len())));
        Ok(vec![Edit::spec("approvals", approvals)])
    };
    set.edit(edit).await.map(drop)
}

fn check_subject(set: &RootSyncSet, subject: &ApprovalSubject) -> Result<(), Error> {
    let (wave, check) = match subject {
        ApprovalSubject::Wave(wave) => (wave, None),
        ApprovalSubject::Check { wave, name } => (wave, Some(name)),
        ApprovalSubject::Prune | ApprovalSubject::Skip => return Ok(()),
    };
    let found = set.spec.rollout.waves.iter().find(|it| it.name == *wave);
    let missing = match (found, check) {
        (None, _) => format!("wave {wave}"),
        (Some(found), Some(check)) if found.checks.iter().all(|it| it.name != *check) => {
            format!("check {check} in wave {wave}")
        }
        _ => return Ok(()),
    };
    Err(Error::bad_input(format!(
        "set {} has no {missing}",
        set.key()
    )))
}
