//! The parsers under test, each with its properties.

mod addresses;
mod chart;
mod checks;
mod field_paths;
mod files;
mod helm_output;
mod helm_release;
mod import;
mod inventory;
mod kubeconfig;
mod kustomize;
mod merge;
mod old_names;
mod package;
mod rewrite;
mod sealed;
mod services;
mod shares;
mod specs;
mod substitution;
mod variables;
mod versions;
mod yaml;

use crate::Target;

/// Every target.
pub const TARGETS: [&Target; 23] = [
    &yaml::TARGET,
    &kustomize::TARGET,
    &versions::TARGET,
    &inventory::TARGET,
    &variables::TARGET,
    &rewrite::TARGET,
    &specs::TARGET,
    &import::TARGET,
    &addresses::TARGET,
    &substitution::TARGET,
    &files::TARGET,
    &chart::TARGET,
    &helm_release::TARGET,
    &kubeconfig::TARGET,
    &package::TARGET,
    &checks::TARGET,
    &field_paths::TARGET,
    &helm_output::TARGET,
    &merge::TARGET,
    &services::TARGET,
    &old_names::TARGET,
    &sealed::TARGET,
    &shares::TARGET,
];
