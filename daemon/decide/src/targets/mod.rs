//! One set on one cluster: what is asked of it, what it has seen, and what it does next.

mod action;
mod event;
mod next_action;
mod note;
mod orders;
mod release;
mod schedule;
mod state;
#[cfg(test)]
mod tests;

pub use action::{Action, Interruption};
pub use event::{ActionOutcome, Event};
pub use next_action::{LocalFacts, PendingWork};
pub use note::Note;
pub use orders::{Goal, Orders, Restore, Shadow, StoredRelease};
pub use release::Release;
pub use state::{AttemptFailure, ChangeScope, Differences, ReleaseProgress, TargetState};
