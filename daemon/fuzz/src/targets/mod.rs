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
mod package;
mod rewrite;
mod services;
mod specs;
mod substitution;
mod variables;
mod versions;
mod yaml;

use crate::Target;

/// Every target.
pub const TARGETS: [&Target; 20] = [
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
];
