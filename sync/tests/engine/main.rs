//! The engine against real API servers.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod adopting;
mod applying;
mod connection;
mod crashes;
mod deadlocks;
mod dependents;
mod deployers;
mod drift;
mod edits;
mod excluding;
mod fingerprint;
mod fixtures;
mod foreign_marks;
mod harness;
mod holds;
mod ignoring;
mod inventory;
mod keeping;
mod kubeconfigs;
mod leniency;
mod login;
mod manifests;
mod moving;
mod ordering;
mod placeholders;
mod plugins;
mod proxies;
mod recreating;
mod rejections;
mod removing;
mod requests;
mod scope;
mod sequences;
mod server;
mod versions;
