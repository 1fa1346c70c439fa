//! Why a target is not as wanted, and what to do next.

use lockstep_api::{
    NamespacedName, Phase, Promotion, Reason, RootSyncSetStatus, TargetStatus, WaveStatus,
};
use lockstep_model::CheckState;

/// What is the matter with a target. It does not name the cluster, so that targets with the same
/// problem compare equal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advice {
    /// What is the matter.
    pub sentence: String,
    /// What to do next.
    pub next_step: &'static str,
    /// The command that does it.
    pub command: Option<String>,
}

/// The command line that runs `verb` on a set.
pub fn command(verb: &str, set: &NamespacedName) -> String {
    match set.namespace.as_str() {
        "default" => format!("lockstep {verb} {}", set.name),
        namespace => format!("lockstep {verb} {} -n {namespace}", set.name),
    }
}

/// The command line that approves exactly the held deletions with this id.
pub fn approve_prune(set: &NamespacedName, id: &str) -> String {
    // The id is read from a cluster's inventory, and people paste this line into a shell.
    let id = shlex::try_quote(id).unwrap_or_default();
    format!("{} --prune {id}", command("approve", set))
}

/// The command line that lets exactly this release into a wave.
pub fn approve_wave(set: &NamespacedName, wave: &str, release: &str) -> String {
    let release = shlex::try_quote(release).unwrap_or_default();
    format!(
        "{} --wave {wave} --release {release}",
        command("approve", set)
    )
}

/// The command line that promotes exactly this. A commit that changes only the following set keeps the id.
pub fn promote(set: &NamespacedName, promotion: &Promotion) -> String {
    let words = [
        "--to",
        &promotion.release,
        "--revision",
        &promotion.revision,
    ];
    format!(
        "{} {}",
        command("promote", set),
        shlex::try_join(words).unwrap_or_default()
    )
}

/// The command line that lets the release of `wave` go on without the check that keeps it back.
fn overrule_check(set: &NamespacedName, wave: &WaveStatus) -> Option<String> {
    let mut checks = wave.checks.iter();
    let check = checks.find(|it| it.state >= CheckState::Inconclusive)?;
    let approve = approve_wave(set, &wave.name, wave.release.as_ref()?);
    Some(format!(
        "{approve} --check {}",
        shlex::try_quote(&check.name).ok()?
    ))
}

impl Advice {
    /// The advice for a target that is not ready, or holds a prune.
    pub fn of(set: &NamespacedName, status: &RootSyncSetStatus, target: &TargetStatus) -> Self {
        let reason = target.reason.as_deref().and_then(|it| it.parse().ok());
        let is_shadow = matches!(reason, Some(Reason::Shadow | Reason::ShadowDiffers));
        let is_checked = matches!(reason, Some(Reason::Checking | Reason::CheckInconclusive));
        let state = match target.phase {
            Phase::Applied if is_checked => "The release is healthy, and has checks to pass",
            Phase::Pending => "The sync has not started",
            Phase::Applying => "The release is being applied",
            Phase::Applied => "The release is applied, and not healthy yet",
            Phase::Ready => "The release is ready, but deletions wait for approval",
            Phase::Held => "The release is held",
            Phase::Paused if is_shadow => "Nothing is written, as the set is a shadow",
            Phase::Paused => "Syncing is stopped",
            Phase::Failed => "The release failed",
            Phase::Unreachable => "The cluster does not answer",
        };
        let sentence = match &target.message {
            Some(message) => format!("{state}: {}.", message.trim_end_matches('.')),
            None => format!("{state}."),
        };
        let (next_step, command) = next_step(set, status, target);
        Self {
            sentence,
            next_step,
            command,
        }
    }
}

fn next_step(
    set: &NamespacedName,
    status: &RootSyncSetStatus,
    target: &TargetStatus,
) -> (&'static str, Option<String>) {
    let run = |verb| Some(command(verb, set));
    let wave = target.wave.as_ref().and_then(|name| status.wave(name));
    match (
        target.phase,
        target.reason.as_deref().and_then(|it| it.parse().ok()),
    ) {
        (Phase::Ready, _) | (_, Some(Reason::PruneHeld)) => (
            "Restore the objects in the source, or approve their deletion.",
            target.held_prune.as_ref().map(|id| approve_prune(set, id)),
        ),
        (Phase::Applying, _) | (_, Some(Reason::PlanRunning))
            if let Some(id) = &target.held_prune =>
        {
            (
                "Approve the deletions, if they are meant.",
                Some(approve_prune(set, id)),
            )
        }
        (_, Some(Reason::NeedsApproval)) => (
            "Approve the wave.",
            wave.and_then(|wave| Some(approve_wave(set, &wave.name, wave.release.as_ref()?))),
        ),
        (_, Some(Reason::RolloutHalted | Reason::RolledBack | Reason::Rejected)) => (
            "Push a fix; a new release starts from the first wave.",
            None,
        ),
        (_, Some(Reason::CheckInconclusive)) => (
            "Mend the check or what it asks, or go on without it.",
            wave.and_then(|wave| overrule_check(set, wave)),
        ),
        (_, Some(Reason::CheckFailed)) => (
            "Push a fix, or go on without the check.",
            wave.and_then(|wave| overrule_check(set, wave)),
        ),
        (_, Some(Reason::WaitingForPromotion)) if !status.promotable.is_empty() => {
            ("Promote a release.", run("promote"))
        }
        (_, Some(Reason::UnknownRelease)) => (
            "Pin a release that is remembered, or clear the pin.",
            run("history"),
        ),
        (_, Some(Reason::Shadow)) => ("Take over from the other tool.", run("take-over")),
        (_, Some(Reason::ShadowDiffers)) => ("Mend the set, or let the other tool catch up.", None),
        (Phase::Held, Some(Reason::Paused)) => (
            "Wait for the object's pause to end, or end it.",
            run("resume"),
        ),
        (Phase::Held, Some(Reason::DependencyNotReady)) => (
            "Look at the set that it depends on; this one then goes on by itself.",
            None,
        ),
        (Phase::Pending | Phase::Applying | Phase::Held, _) | (_, Some(Reason::Checking)) => {
            ("Wait; it goes on by itself.", None)
        }
        (Phase::Applied | Phase::Failed, Some(Reason::HealthUnknown)) => (
            "Mend the watch or the controller of the objects named, or give their kind a rule with noHealth.",
            None,
        ),
        (Phase::Applied, _) => (
            "Wait, or look at the objects named; it fails after apply.timeout.",
            None,
        ),
        (Phase::Paused, _) => (
            "Resume the set, or clear spec.paused of the TargetCluster.",
            run("resume"),
        ),
        (Phase::Unreachable, _) => (
            "Check the cluster, the network and the kubeconfig; it is retried by itself.",
            None,
        ),
        (Phase::Failed, Some(Reason::Unhealthy | Reason::HealthTimeout)) => (
            "Push a fix, or return to the last good release.",
            run("rollback"),
        ),
        (Phase::Failed, Some(Reason::Unauthorized | Reason::Forbidden)) => (
            "Mend the credential or its rights, and then retry.",
            run("sync"),
        ),
        (Phase::Failed, Some(Reason::InventoryLost)) => (
            "Push a commit, or let this release overwrite what the cluster runs.",
            run("sync"),
        ),
        (Phase::Failed, Some(Reason::Immutable)) => (
            "Rename the object, or let Lockstep replace it with the annotation lockstep.dev/recreate.",
            None,
        ),
        (Phase::Failed, Some(Reason::OwnershipConflict)) => (
            "Remove the object from its other owner, or set apply.adopt to Always.",
            None,
        ),
        (Phase::Failed, _) => (
            "Mend the source or the spec. If the cause lay elsewhere, retry at once.",
            run("sync"),
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plan_that_waits_for_an_approval_does_not_go_on_by_itself() {
        let target = TargetStatus {
            phase: Phase::Applying,
            held_prune: Some("5e1f09ac".into()),
            ..TargetStatus::default()
        };
        let (set, status) = (
            NamespacedName::new("default", "shop"),
            RootSyncSetStatus::default(),
        );
        let command = Advice::of(&set, &status, &target).command;
        assert_eq!(command.unwrap(), "lockstep approve shop --prune 5e1f09ac");
    }

    #[test]
    fn an_id_stays_one_word_of_the_command() {
        let line = approve_prune(&NamespacedName::new("default", "shop"), "a; echo $(b)");
        assert_eq!(line, "lockstep approve shop --prune 'a; echo $(b)'");
    }

    #[test]
    fn the_command_names_the_namespace_the_wave_and_the_release_of_that_wave() {
        let check =
            json!({"name": "errors", "cluster": "eu", "state": "Inconclusive", "message": ""});
        let wave = |name, release| json!({"name": name, "release": release, "phase": "Soaking", "total": 1, "ready": 0, "checks": [check]});
        let waves = json!([wave("canary", "77b0d1e2"), wave("prod", "5e1f09ac")]);
        let status = RootSyncSetStatus {
            waves: serde_json::from_value(waves).unwrap(),
            ..RootSyncSetStatus::default()
        };
        for (reason, flags) in [
            ("NeedsApproval", ""),
            ("CheckInconclusive", " --check errors"),
        ] {
            let target = TargetStatus {
                wave: Some("prod".into()),
                reason: Some(reason.into()),
                ..TargetStatus::default()
            };
            let advice = Advice::of(&NamespacedName::new("web", "shop"), &status, &target);
            assert_eq!(
                advice.command.unwrap(),
                format!("lockstep approve shop -n web --wave prod --release 5e1f09ac{flags}")
            );
        }
    }
}
