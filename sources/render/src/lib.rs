//! Turns a file tree into Kubernetes objects.
//!
//! [`render`] reads a [`Tree`] as a [`Spec`] says and gives [`Manifest`]s. It records what it
//! looked at, so [`Rendered::holds_for_tree`] can tell, without reading a file, whether another
//! revision would give the same. A build blocks, so keep it off the async threads.

mod budget;
mod context;
mod destination;
mod document;
mod error;
mod folder;
pub mod functions;
mod helm;
mod host;
mod ignore_rules;
mod jsonnet;
mod kpt;
mod kustomize;
mod manifest;
mod plain;
mod process;
mod rendered;
mod rendered_chart;
mod secrets;
mod sops;
mod source_ignore;
mod spec;
pub mod substitution;
mod tree;
mod unreadable;
pub mod variables;
pub mod yaml;

pub use destination::{
    Capabilities, ClusterState, Destination, Lookup, Question, ReleaseName, Revision,
};
pub use error::{Error, Origin, Reason, Result};
pub use helm::{Values, merge as merge_values, parse_value, parse_values, set_value};
pub use host::{BuildContext, Remote};
pub use kpt::{Edited, edit_package};
pub use lockstep_jsonnet::Argument as JsonnetArgument;
pub use manifest::Manifest;
pub use rendered::{Input, Rendered, render};
pub use rendered_chart::RenderedChart;
pub use secrets::Secrets;
pub use sops::{KeyService, Keys, decrypt_file};
pub use spec::{CommonMetadata, Conventions, HelmSpec, JsonnetSpec, Spec};
pub use tree::{ContentId, Entry, InvalidPath, MemoryTree, Tree, TreePath};

/// The fuzzer's way to what otherwise only Helm or a master key can feed.
#[cfg(feature = "fuzzing")]
pub mod fuzzing {
    pub use crate::{
        helm::fuzzing::{lookup_at, read_helm_output},
        sops::shamir::combine,
    };
}
