//! Drafts, reviews and publishes kpt packages, with nothing but a git repository.
//!
//! A [`Repository`] is the remote as it was at one moment, in a temporary folder. Each change is one
//! atomic push, on the condition that the refs which it moves are still as they were. The layout is
//! Porch's. Everything here blocks.

mod checkout;
mod draft;
mod error;
mod files;
mod functions;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod git;
mod kptfile;
mod listing;
mod merge;
mod name;
mod repository;
mod review;
pub mod start;
mod upstream;

pub use crate::{
    checkout::{pull, push},
    draft::Draft,
    error::{Error, Result},
    functions::{Evaluate, Function},
    listing::{Revision, list},
    merge::Side,
    name::{PackageName, State, Workspace},
    repository::{Location, Repository},
    review::{approve, reject},
    upstream::{Upstream, Upstreams},
};
