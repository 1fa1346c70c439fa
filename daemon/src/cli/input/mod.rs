//! What `build`, `apply`, `diff` and `push` read: SOURCE, and the flags that fetch and build it.

mod build;
mod keys;
mod source;

pub use build::{BuildArgs, build_error};
pub use source::{CacheArgs, Loaded, SourceArgs, exit_for, needs_plain_http};
