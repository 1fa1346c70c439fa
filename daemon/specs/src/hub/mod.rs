//! Specs from a hub: a cluster that holds them as custom resources.
//!
//! A [`HubWatcher`] keeps a [`HubMirror`] of them, and turns that into snapshots.

mod access;
mod client;
mod mirror;
mod referenced;
mod service_accounts;
mod watcher;

pub use access::Permission;
pub use client::{Hub, HubError, patch_params, request};
pub use mirror::{HubMirror, HubObject, HubObjects};
pub use watcher::HubWatcher;

/// The label that gives a set to the daemon with that `--shard`.
pub const SHARD_LABEL: &str = "lockstep.dev/shard";
