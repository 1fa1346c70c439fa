//! From a snapshot and a build spec to the objects for one cluster, building each input once.
//!
//! A build has two steps. The costly one renders the source, which every cluster with the same path
//! shares. The cheap one fits that to one cluster. Both results live for as long as somebody holds
//! the [`BuiltObjects`], and a later revision reuses what it has not changed.

mod builder;
mod hook;
mod host;
mod imports;
mod manifest;
mod memory;
mod options;
mod outdated;
mod per_cluster;
mod permits;
mod render_spec;
mod rendered;
mod selection;
mod snapshot_tree;
#[cfg(test)]
mod tests;

pub(crate) use builder::ObjectBuilder;
pub use hook::Hook;
pub(crate) use hook::{HookDeletePolicy, HookEvent, SyncPhase};
pub(crate) use imports::changes as import_changes;
pub use imports::{Fingerprint, ImportInput};
pub(crate) use memory::Charge;
pub use options::{BuildOptions, FunctionRunner};
pub use per_cluster::BuiltObjects;
pub(crate) use rendered::NotRendered;
