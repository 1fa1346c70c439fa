//! What a change would do to a fleet, for a terminal or a pull request.

mod comment;
pub mod diff;
mod pull_request;
mod reviewer;
mod task;

pub use crate::reviewer::Reviewer;
