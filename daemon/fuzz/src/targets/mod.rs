//! The parsers under test, each with its properties.

mod addresses;
mod chart;
mod files;
mod helm_release;
mod import;
mod inventory;
mod kustomize;
mod rewrite;
mod specs;
mod substitution;
mod variables;
mod versions;
mod yaml;

use crate::Target;

/// Every target.
pub const TARGETS: [&Target; 13] = [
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
];
