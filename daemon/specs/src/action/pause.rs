//! Pauses that begin and end.

use std::fmt;

use jiff::Timestamp;
use lockstep_api::{Name, Pause, RootSyncSet, RootSyncSetStatus};
use lockstep_model::ObjectName;

use super::refusal::Refusal;
use crate::field::Edit;

/// What a pause is about. The default is the whole set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PauseScope {
    /// Only this TargetCluster.
    pub cluster: Option<Name>,
    /// Only this object.
    pub object: Option<ObjectName>,
}

impl PauseScope {
    /// Whether it names no part.
    pub fn is_whole_set(&self) -> bool {
        *self == Self::default()
    }

    fn is_that_of(&self, pause: &Pause) -> bool {
        let is_meant = match (&self.object, &pause.object) {
            (Some(given), Some(paused)) if given.namespace.is_none() => {
                (&given.kind, &given.name) == (&paused.kind, &paused.name)
            }
            (given, paused) => given == paused,
        };
        is_meant && self.cluster == pause.cluster
    }

    pub(super) fn resume(&self, set: &RootSyncSet) -> Vec<Edit> {
        let mut pauses = standing(set);
        pauses.retain(|it| !self.is_whole_set() && !self.is_that_of(it));
        let shorten = Edit::spec("pauses", Some(pauses).filter(|it| !it.is_empty()));
        let switch = self.is_whole_set().then(|| Edit::spec("paused", false));
        [shorten].into_iter().chain(switch).collect()
    }
}

impl fmt::Display for PauseScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{}/{}", object.kind, object.name)?,
            None => f.write_str("the set")?,
        }
        self.cluster.iter().try_for_each(|it| write!(f, " on {it}"))
    }
}

/// The pauses of `set` that have not ended.
pub(super) fn standing(set: &RootSyncSet) -> Vec<&Pause> {
    let now = Timestamp::now();
    set.spec.pauses.iter().filter(|it| it.until > now).collect()
}

/// Puts `pause` in the place of one about the same. A `status` that lists every cluster catches a slip of the finger.
pub(super) fn add(
    set: &RootSyncSet,
    pause: &Pause,
    status: Option<&RootSyncSetStatus>,
) -> Result<Edit, Refusal> {
    if let Some((name, status)) = pause.cluster.as_ref().zip(status) {
        let (listed, total) = (&status.targets, status.aggregated.total);
        if total > 0 && listed.len() >= total && listed.iter().all(|it| it.cluster != **name) {
            return Err(Refusal::Invalid(format!(
                "set {} has no cluster {name}",
                set.key()
            )));
        }
    }
    let scope = PauseScope {
        cluster: pause.cluster.clone(),
        object: pause.object.clone(),
    };
    let mut pauses = standing(set);
    pauses.retain(|it| !scope.is_that_of(it));
    pauses.push(pause);
    Ok(Edit::spec("pauses", pauses))
}
