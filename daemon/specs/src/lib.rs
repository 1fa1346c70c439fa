//! Everything that the daemon has been told to do, as one snapshot, and the way to change it.
//!
//! A configuration folder or a hub produces it, and the controller cannot tell which.

pub mod action;
mod argo_cluster;
mod blocking;
mod connection;
mod edit;
mod field;
mod folder;
pub mod hub;
mod issued_login;
mod kubeconfig;
pub mod references;
mod rules;
mod snapshot;

pub use connection::{Connection, ConnectionError, connection};
pub use edit::{EditError, GeneratedSet, SpecLocation};
pub use field::Edit;
pub use folder::{
    ConfigFolder, ConfigProblem, ConfigProblems, ConfigWatch, FileLine, list_items,
    load_health_rules,
};
pub use kubeconfig::{KubeconfigText, OwnCluster};
pub use rules::{RuleViolation, Rules, SpecRefusal, SpecRestrictions};
pub use snapshot::{SelectedCluster, Specs};
