//! Which approvals would do something, and who may give them.

use lockstep_api::{
    Approval, ApprovalSubject, PastReleaseOutcome, Person, RootSyncSet, RootSyncSetStatus, Wave,
    WavePhase,
};
use lockstep_model::listed;

use super::refusal::Refusal;
use crate::field::Edit;

/// A fleet has one hold for each cluster. Older approvals than these have been used, or never will be.
const KEPT: usize = 200;

/// The releases for which an approval of a wave or of a check would do something, the likeliest first.
pub fn candidates<'a>(subject: &ApprovalSubject, status: &'a RootSyncSetStatus) -> Vec<&'a String> {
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
fn check_current(approval: &Approval, status: &RootSyncSetStatus) -> Result<(), Refusal> {
    let Approval { subject, id } = approval;
    let mut history = status.history.iter();
    let is_rolled_back =
        history.any(|it| it.release == **id && it.outcome == PastReleaseOutcome::RolledBack);
    let outdated = match subject {
        ApprovalSubject::Skip => return Ok(()),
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
    Err(Refusal::Outdated(format!(
        "{outdated}; see what waits with: lockstep status"
    )))
}

/// The approvals that would let something go on.
pub fn waiting(status: &RootSyncSetStatus) -> Vec<Approval> {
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

/// Adds the `given` approvals to the set. Each replaces those of its subject that are not under way.
pub(super) fn give(
    set: &RootSyncSet,
    given: &[Approval],
    status: Option<&RootSyncSetStatus>,
) -> Result<Edit, Refusal> {
    let under_way = status.map(|it| in_phase(it, |phase| phase != WavePhase::Passed));
    let (under_way, mut approvals) = (under_way.unwrap_or_default(), set.spec.approvals.clone());
    for new in given {
        status
            .into_iter()
            .try_for_each(|it| check_current(new, it))?;
        wave_of(set, &new.subject)?;
        let is_kept = |old: &Approval| {
            old.subject != new.subject
                || new.subject == ApprovalSubject::Prune
                || under_way.contains(old)
        };
        approvals.retain(|old| old != new && is_kept(old));
        approvals.push(new.clone());
    }
    approvals.drain(..approvals.len().saturating_sub(KEPT.max(given.len())));
    Ok(Edit::spec("approvals", approvals))
}

/// A hub's admission policy says the same, to those who go round the commands.
pub(super) fn check_approver(
    set: &RootSyncSet,
    given: &[Approval],
    person: &Person,
) -> Result<(), Refusal> {
    given
        .iter()
        .try_for_each(|it| match wave_of(set, &it.subject)? {
            Some(wave) if !wave.is_open_to(person) => Err(Refusal::Forbidden(format!(
                "only members of {} may approve wave {}, and {} is none",
                listed(&wave.approvers),
                wave.name,
                person.name
            ))),
            _ => Ok(()),
        })
}

/// The wave that `subject` is about, if any. It fails for one that the set does not have.
fn wave_of<'a>(
    set: &'a RootSyncSet,
    subject: &ApprovalSubject,
) -> Result<Option<&'a Wave>, Refusal> {
    let (wave, check) = match subject {
        ApprovalSubject::Wave(wave) => (wave, None),
        ApprovalSubject::Check { wave, name } => (wave, Some(name)),
        ApprovalSubject::Prune | ApprovalSubject::Skip => return Ok(None),
    };
    let missing = match (set.spec.rollout.wave(wave), check) {
        (None, _) => format!("wave {wave}"),
        (Some(found), Some(check)) if found.checks.iter().all(|it| it.name != *check) => {
            format!("check {check} in wave {wave}")
        }
        (found, _) => return Ok(found),
    };
    Err(Refusal::Invalid(format!(
        "set {} has no {missing}",
        set.key()
    )))
}
