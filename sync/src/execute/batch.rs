//! The writes of one run, and how far each has got.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use super::{Run, writer::Expected};
use crate::{
    GroupKind, ObjectKey, Validation,
    object::well_known::{NAMESPACE, SERVICE_ACCOUNT},
    plan::{Cause, Write},
};

/// One write, and how far it has got.
pub(super) struct Task {
    pub(super) write: Write,
    pub(super) expected: Expected,
    pub(super) state: State,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum State {
    Unchecked,
    Checked,
    /// Checked, and the object with this UID has to go first.
    Recreate(String),
    Written,
    /// It will not be written, and the others may be.
    Skipped,
}

pub(super) struct Batch {
    pub(super) tasks: Vec<Task>,
    pub(super) by_key: HashMap<ObjectKey, usize>,
    /// The objects that no task will write although they need it.
    pub(super) blocked: HashSet<ObjectKey>,
    /// When each kind's CRD was written.
    pub(super) defined_at: HashMap<GroupKind, Instant>,
}

impl Batch {
    pub(super) fn select(&self, wanted: impl Fn(&Task) -> bool) -> Vec<usize> {
        (0..self.tasks.len())
            .filter(|&index| wanted(&self.tasks[index]))
            .collect()
    }

    /// When the CRD of the task's kind was written, if this batch did.
    pub(super) fn defined_at(&self, task: &Task) -> Option<Instant> {
        self.defined_at.get(&task.write.placed.key.kind).copied()
    }

    /// Whether a dry run is meaningful yet, which needs the object's prerequisites to be written.
    pub(super) fn can_check(&self, task: &Task) -> bool {
        let pending = |key: &ObjectKey| {
            self.by_key
                .get(key)
                .map(|&index| &self.tasks[index])
                .filter(|other| other.state != State::Written)
        };
        // Of these two, only that they exist matters.
        let exists = |other: &Task| {
            matches!(
                other.write.placed.key.kind.as_pair(),
                NAMESPACE | SERVICE_ACCOUNT
            ) && other.expected != Expected::Absent
        };
        let placed = &task.write.placed;
        placed.needs.iter().filter_map(pending).all(exists)
            && placed
                .object
                .directives()
                .depends_on
                .iter()
                .all(|key| !self.by_key.contains_key(key))
    }
}

impl Run<'_> {
    pub(super) fn batch(&self, writes: Vec<Write>) -> Batch {
        let by_key = writes
            .iter()
            .map(|write| write.placed.key.clone())
            .zip(0..)
            .collect();
        let tasks = writes.into_iter().map(|write| {
            let expected = Expected::of(&write, self.inventory.label(), self.policy);
            // A repair sends what the server took before, and should be quick.
            let checked = write.cause == Cause::Release
                && (self.policy.validation == Validation::DryRun
                    || write.may_recreate(self.policy));
            Task {
                write,
                expected,
                state: if checked {
                    State::Unchecked
                } else {
                    State::Checked
                },
            }
        });
        let blocked = self
            .report
            .errors
            .iter()
            .filter_map(|error| error.object().cloned())
            .collect();
        Batch {
            tasks: tasks.collect(),
            by_key,
            blocked,
            defined_at: HashMap::new(),
        }
    }
}
