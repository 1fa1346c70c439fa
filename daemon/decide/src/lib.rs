//! What happens next, as synchronous functions over plain values.
//!
//! [`set::Pipeline`] says which release each wave wants.
//! [`set::decide`] says what a set wants of each of its targets, by way of [`rollout::decide`].
//! [`targets::PendingWork::next_action`] says what one target does about that. Nothing here waits,
//! reads a clock or talks to a cluster: the controller gathers the facts, and acts on the answers.

#[cfg(test)]
mod fixtures;
pub mod rollout;
pub mod set;
pub mod targets;
