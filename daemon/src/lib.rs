//! Keeps a fleet of Kubernetes clusters equal to git or an OCI registry.

pub mod api;
pub mod backoff;
mod blocking;
pub mod board;
pub mod build;
pub mod causes;
pub mod cli;
pub mod explain;
pub mod fleet;
pub mod http;
pub mod hub;
pub mod logging;
pub mod notify;
pub mod plans;
pub mod release;
pub mod rollout;
pub mod set;
pub mod source;
pub mod specs;
pub mod target;
pub mod webhooks;
