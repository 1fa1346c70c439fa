//! Versions and ranges of them, as Helm reads them.

pub mod parse;
mod range;

pub use range::{InvalidRange, VersionRange};
