//! The releases that a set's waves run or wait for, each built for every cluster.

mod earlier;
mod newest;
#[cfg(test)]
mod tests;

pub(super) use self::{earlier::EarlierReleases, newest::NewestRelease};
