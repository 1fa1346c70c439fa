//! A whole set in one word.

use lockstep_api::{ConditionType, Phase, Reason, RootSyncSetStatus, SetGeneratorStatus};
use lockstep_model::CheckState;

/// How much attention something needs, the most first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    /// It has failed.
    Bad,
    /// Someone should look.
    Warning,
    /// Work is under way.
    Busy,
    /// It waits as it was told to.
    Waiting,
    /// All is well.
    Good,
}

impl Tone {
    /// That of a generator.
    pub fn of_generator(status: &SetGeneratorStatus) -> Self {
        match status.why().0.parse() {
            Ok(Reason::Generated) => Self::Good,
            Ok(Reason::Pending | Reason::NotObserved) => Self::Busy,
            Ok(Reason::PruneHeld) => Self::Warning,
            _ => Self::Bad,
        }
    }

    /// The tone of a target in this phase.
    pub fn of(phase: Phase) -> Self {
        match phase {
            Phase::Failed => Self::Bad,
            Phase::Unreachable => Self::Warning,
            Phase::Pending | Phase::Applying | Phase::Applied => Self::Busy,
            Phase::Held | Phase::Paused => Self::Waiting,
            Phase::Ready => Self::Good,
        }
    }

    /// The tone of a check in this state.
    pub fn of_check(state: CheckState) -> Self {
        match state {
            CheckState::Failed => Self::Bad,
            CheckState::Inconclusive => Self::Warning,
            CheckState::Running => Self::Busy,
            CheckState::Overruled => Self::Waiting,
            CheckState::Passed => Self::Good,
        }
    }
}

/// The most pressing thing that is true of a set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SetSummary {
    /// It, in one word.
    pub word: &'static str,
    /// How much attention it needs.
    pub tone: Tone,
    /// Why, in a sentence; empty when all is well.
    pub why: String,
}

impl SetSummary {
    /// How the set with this status stands.
    pub fn of(status: &RootSyncSetStatus) -> Self {
        let message = |of| {
            status
                .condition(of)
                .map(|c| c.message.clone())
                .unwrap_or_default()
        };
        let condition = |of, word, tone| {
            status.is(of).then(|| Self {
                word,
                tone,
                why: message(of),
            })
        };
        let phase = |phase: Phase| {
            let target = status.targets.iter().find(|target| target.phase == phase)?;
            let cause = target.message.as_deref().unwrap_or(phase.as_str());
            let why = format!("{}: {cause}", target.cluster);
            Some(Self {
                word: phase.as_str(),
                tone: Tone::of(phase),
                why,
            })
        };
        let inconclusive = || {
            let mut checks = status.waves.iter().flat_map(|wave| &wave.checks);
            let check = checks.find(|it| it.state == CheckState::Inconclusive)?;
            Some(Self {
                word: Reason::CheckInconclusive.as_str(),
                tone: Tone::Warning,
                why: format!("{}: check {}: {}", check.cluster, check.name, check.message),
            })
        };
        let is_ready = status.is(ConditionType::Ready);
        let reason = status
            .condition(ConditionType::Ready)
            .and_then(|it| it.reason.parse().ok());
        let for_reason = |wanted, word, tone| {
            (reason == Some(wanted)).then(|| Self {
                word,
                tone,
                why: message(ConditionType::Ready),
            })
        };

        phase(Phase::Failed)
            .or_else(|| condition(ConditionType::Stalled, "Stalled", Tone::Bad))
            .or_else(|| phase(Phase::Unreachable))
            .or_else(|| condition(ConditionType::PruneHeld, "PruneHeld", Tone::Warning))
            .or_else(|| {
                condition(
                    ConditionType::ImportOutdated,
                    "ImportOutdated",
                    Tone::Warning,
                )
            })
            .or_else(|| {
                condition(
                    ConditionType::ImageUnavailable,
                    "ImageUnavailable",
                    Tone::Warning,
                )
            })
            .or_else(inconclusive)
            .or_else(|| for_reason(Reason::ShadowDiffers, "ShadowDiffers", Tone::Warning))
            .or_else(|| for_reason(Reason::Shadow, "Shadow", Tone::Waiting))
            .or_else(|| condition(ConditionType::Drifted, "Drifted", Tone::Warning))
            .or_else(|| {
                [Phase::Applying, Phase::Applied, Phase::Pending]
                    .into_iter()
                    .find_map(phase)
            })
            .or_else(|| [Phase::Held, Phase::Paused].into_iter().find_map(phase))
            .or_else(|| for_reason(Reason::Pinned, "Pinned", Tone::Waiting))
            .or_else(|| condition(ConditionType::Paused, "Paused", Tone::Waiting))
            .or_else(|| {
                is_ready.then(|| Self {
                    word: "Ready",
                    tone: Tone::Good,
                    why: String::new(),
                })
            })
            .unwrap_or_else(|| Self {
                word: "NotReady",
                tone: Tone::Warning,
                why: message(ConditionType::Ready),
            })
    }
}
