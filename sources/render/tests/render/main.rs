//! The crate's public behaviour, beside the reference tools where there are any.
#![cfg(test)]

mod digests;
mod edits;
mod functions;
mod helm;
mod helm_variables;
mod helmignore;
mod kpt;
mod kustomize;
mod limits;
mod plain;
mod sops;
mod source;
mod unreadable;
mod yaml;
mod yaml_properties;
