//! Builds a release for one cluster, and deploys it there.
//!
//! A [`ReleaseBuilder`] turns a [`Blueprint`] and the files of its revision into a
//! [`BuiltRelease`]. [`Deployer::render`] makes a [`TargetRelease`] of that, with what its charts
//! need to know of one cluster, and [`Deployer::deploy`] takes it there, for the daemon and for the
//! command line alike.

mod blueprint;
mod build_spec;
mod builder;
mod charts;
mod concealed;
mod connect;
mod decryption;
mod deploy;
mod error;
mod objects;
mod plans;
mod reasons;
pub mod source;
mod stand_ins;
mod target_release;

pub use blueprint::{Blueprint, KeyError, Sealer, SealingKey};
pub use build_spec::{BuildSpec, ClusterVariables};
pub use builder::{BuildEnvironment, BuiltRelease, ReleaseBuilder, release_id};
pub use charts::{HelmRelease, TargetRenderer};
pub use connect::{cluster_options, set_id};
pub use decryption::{VAULT_TOKEN, decryption_keys};
pub use deploy::{
    AppliedBuilds, Comparison, DeletionPlans, DeployListener, DeployOptions, Deployed, Deployer,
    HealthVerdict, HealthWait,
};
pub use error::BuildError;
pub use objects::{BuildOptions, BuiltObjects, Fingerprint, FunctionRunner, Hook, ImportInput};
pub use plans::{BuiltPlan, FailureCause, PlanFailure, PlanStopped};
pub use reasons::{fetch_problem, sync_problem};
pub use target_release::TargetRelease;
