//! From a snapshot and a set's spec to the objects for one cluster, building each input once.
//!
//! A build has two steps. The costly one renders the source into a draft, which every cluster with
//! the same path shares. The cheap one finishes a draft for one cluster. Both results live for as
//! long as somebody holds the [`Built`], and a later revision reuses what it has not changed.

mod builder;
mod draft;
mod error;
mod finish;
mod hook;
mod host;
mod item;
mod options;
mod recipe;
mod snapshot_tree;
mod spec;
#[cfg(test)]
mod tests;
mod turns;

pub use builder::Builder;
pub use error::BuildError;
pub use finish::Built;
pub use hook::{Hook, HookDeletePolicy, HookEvent};
pub use options::BuildOptions;
pub use recipe::{Destination, Recipe};
