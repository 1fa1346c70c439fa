//! `spec.rollout` and `spec.approvals`: in which order, and when, a release reaches the clusters.

use std::{collections::BTreeMap, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Check, CountOrPercent, Delay, FieldError, FieldPath, Label, Period, Person, Schedule, Selector,
    Text, TimeZone, check::MAX_CHECKS, rule::Rule,
};

/// The API server takes CEL rules on the items of a list only if it can bound their cost.
const MAX_ITEMS: usize = 64;

/// The name under which the clusters that no wave selects are shown. No wave can have it.
const REST: &str = "(rest)";

const SOME_PARALLEL: Rule = Rule::new(
    "self != 0 && self != '0' && self != '0%'",
    "must be above zero",
);

const APPROVERS_NEED_MANUAL: Rule = Rule::new(
    "!has(self.approvers) || size(self.approvers) == 0 || self.approval == 'Manual'",
    "approvers need approval: Manual",
);

/// In which order, and when, a release reaches the clusters.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rollout {
    /// The waves, in order. A cluster belongs to the first that selects it, and the clusters that
    /// none selects form a last wave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ITEMS), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub waves: Vec<Wave>,
    /// What happens when a wave fails.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// When new releases may start. Drift is repaired at all times.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ITEMS))]
    pub windows: Vec<Window>,
}

/// Clusters that take a release together, once the waves before them are ready at it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [APPROVERS_NEED_MANUAL]))]
pub struct Wave {
    /// The wave's name.
    pub name: Label,
    /// Selects its clusters by their labels. Without it, all that are left.
    #[serde(default)]
    pub selector: Selector,
    /// How many of its clusters may be between starting and being ready; by default all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [SOME_PARALLEL]))]
    pub max_parallel: Option<CountOrPercent>,
    /// How many of its clusters may fail before the wave does.
    #[serde(default = "default_max_failed")]
    pub max_failed: CountOrPercent,
    /// How many of its clusters may be unreachable without holding later waves.
    #[serde(default = "default_max_unreachable")]
    pub max_unreachable: CountOrPercent,
    /// How long the wave must stay ready, from when its last cluster became so, before the next
    /// one starts.
    #[serde(default)]
    pub soak: Delay,
    /// What must hold on each of its clusters throughout the soak.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_CHECKS), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub checks: Vec<Check>,
    /// Whether the wave waits for `lockstep approve`.
    #[serde(default)]
    pub approval: WaveApproval,
    /// The groups whose members may approve it, or overrule its checks. By default, whoever may
    /// change the set may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Text>,
    /// Whether later waves may start when none of its clusters is ready, as when it selects none
    /// or all are paused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

fn default_max_failed() -> CountOrPercent {
    CountOrPercent::Count(0)
}

fn default_max_unreachable() -> CountOrPercent {
    CountOrPercent::Percent(10)
}

/// Whether a wave waits for a person.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WaveApproval {
    /// It starts by itself.
    #[default]
    Auto,
    /// It starts once the release is approved for it.
    Manual,
}

/// What happens when a wave fails.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    /// The release goes no further, and stays where it is.
    #[default]
    Halt,
    /// The clusters that it touched return to their last healthy release.
    Rollback,
}

/// A recurring time in which new releases are allowed or denied.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Window {
    /// What the window does to new releases.
    pub r#type: WindowType,
    /// When the window opens, as a cron expression of five fields.
    pub schedule: Schedule,
    /// How long it stays open.
    pub duration: Period,
    /// The IANA time zone of the schedule.
    #[serde(default)]
    pub time_zone: TimeZone,
    /// Selects the clusters that it is for by their labels. Without it, all.
    #[serde(default)]
    pub selector: Selector,
}

/// What a window does to new releases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WindowType {
    /// They start only inside this or another Allow window.
    Allow,
    /// They never start inside it, whatever is allowed.
    Deny,
}

/// A person's consent to one thing. `lockstep approve` writes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approval {
    /// What is approved: `prune`, `wave/NAME`, `check/WAVE/NAME`, or `skip`.
    #[serde(rename = "for")]
    #[schemars(
        with = "String",
        regex(
            pattern = "^(prune|skip|(wave|check/[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)/[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$"
        )
    )]
    pub subject: ApprovalSubject,
    /// The id of the held deletions, or else of the release.
    pub id: Text,
}

/// What an approval is for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ApprovalSubject {
    /// Deletions that are held.
    Prune,
    /// The start of a wave.
    Wave(Label),
    /// Going on without a wave's check.
    Check {
        /// The wave.
        wave: Label,
        /// The check.
        name: Label,
    },
    /// Going ahead of earlier releases, which no wave then finishes first.
    Skip,
}

impl FromStr for ApprovalSubject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let label = |name: &str| name.parse().ok();
        let subject = match text.split('/').collect::<Vec<_>>()[..] {
            ["prune"] => Some(Self::Prune),
            ["skip"] => Some(Self::Skip),
            ["wave", name] => label(name).map(Self::Wave),
            ["check", wave, name] => {
                let labels = label(wave).zip(label(name));
                labels.map(|(wave, name)| Self::Check { wave, name })
            }
            _ => None,
        };
        subject.ok_or("must be prune, skip, wave/NAME or check/WAVE/NAME")
    }
}

impl fmt::Display for ApprovalSubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prune => f.write_str("prune"),
            Self::Wave(name) => write!(f, "wave/{name}"),
            Self::Check { wave, name } => write!(f, "check/{wave}/{name}"),
            Self::Skip => f.write_str("skip"),
        }
    }
}

impl TryFrom<String> for ApprovalSubject {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<ApprovalSubject> for String {
    fn from(subject: ApprovalSubject) -> Self {
        subject.to_string()
    }
}

impl Rollout {
    /// The position of the first wave that selects a cluster with these labels. The clusters in no
    /// wave come after all waves.
    pub fn wave_of(&self, labels: &BTreeMap<String, String>) -> usize {
        let first = self
            .waves
            .iter()
            .position(|wave| wave.selector.matches(labels));
        first.unwrap_or(self.waves.len())
    }

    /// The wave of this name.
    pub fn wave(&self, name: &str) -> Option<&Wave> {
        self.waves.iter().find(|wave| *wave.name == *name)
    }

    /// The name of the wave at `position`.
    pub fn name_of(&self, position: usize) -> &str {
        self.waves.get(position).map_or(REST, |wave| &wave.name)
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        let waves = FieldPath::from("spec.rollout.waves");
        FieldError::unless_at_most(&waves, self.waves.len(), MAX_ITEMS)?;
        FieldError::unless_at_most(
            &"spec.rollout.windows".into(),
            self.windows.len(),
            MAX_ITEMS,
        )?;
        FieldError::unless_unique(&waves, self.waves.iter().map(|wave| &*wave.name))?;
        let mut numbered = self.waves.iter().enumerate();
        numbered.try_for_each(|(index, wave)| wave.check(waves.clone().index(index)))
    }
}

impl Wave {
    /// Whether its `approvers` let `person` approve it.
    pub fn is_open_to(&self, person: &Person) -> bool {
        let approvers: Vec<_> = self.approvers.iter().map(|it| &**it).collect();
        approvers.is_empty() || person.is_in(&approvers)
    }

    fn check(&self, at: FieldPath) -> Result<(), FieldError> {
        if let Some(CountOrPercent::Count(0) | CountOrPercent::Percent(0)) = self.max_parallel {
            return Err(FieldError::new(
                at.key("maxParallel"),
                SOME_PARALLEL.message,
            ));
        }
        if !self.approvers.is_empty() && self.approval != WaveApproval::Manual {
            return Err(FieldError::new(at, APPROVERS_NEED_MANUAL.message));
        }
        let checks = at.key("checks");
        FieldError::unless_at_most(&checks, self.checks.len(), MAX_CHECKS)?;
        FieldError::unless_unique(&checks, self.checks.iter().map(|check| &*check.name))?;
        let mut numbered = self.checks.iter().enumerate();
        numbered.try_for_each(|(index, check)| check.check(checks.clone().index(index)))
    }
}
