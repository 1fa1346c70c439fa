//! The daemon's tasks. They gather facts, ask `decide`, call `release`, and publish the status.
//!
//! Lifetime follows ownership. The [`Controller`] owns a task for each cluster and each set, and a
//! set owns its targets' tasks, so dropping the future of [`Controller::run`] stops every write.

mod assignment;
mod cluster;
mod fleet;
mod hub;
mod inspect;
mod news;
mod set;
pub mod targets;
mod trigger_files;

pub use fleet::Controller;
pub use hub::Replica;
pub use inspect::Inspector;
pub use trigger_files::TriggerFiles;
