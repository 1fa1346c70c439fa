//! A set's diff across its clusters, by their servers' dry runs.

mod findings;
pub mod lines;
pub mod markdown;
mod preview;
mod view;
pub mod wording;

pub use self::{
    findings::{ClusterDiff, FleetDiff, Group},
    preview::{Inputs, PARALLEL, Preview},
    view::view,
};
