//! One set on one cluster: what is asked of it, what it has seen, and what it does next.

mod action;
mod event;
mod next_action;
mod orders;
mod schedule;
mod state;
#[cfg(test)]
mod tests;

pub use action::{Action, Interruption};
pub use event::{ActionOutcome, Event};
pub use next_action::{LocalFacts, PendingWork};
pub use orders::{Goal, Orders, Release, Restore, Shadow, StoredRelease};
pub use state::{AttemptFailure, ChangeScope, Differences, ReleaseProgress, TargetState};
