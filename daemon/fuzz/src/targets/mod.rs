//! The parsers under test, each with its properties.

mod addresses;
mod chart;
mod files;
mod helm_release;
mod import;
mod inventory;
mod kubeconfig;
mod kustomize;
mod package;
mod rewrite;
mod specs;
mod substitution;
mod variables;
mod versions;
mod yaml;

use crate::Target;

/// Every target.
pub const TARGETS: [&Target; 15] = [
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
];
