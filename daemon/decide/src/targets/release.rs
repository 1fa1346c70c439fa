//! What decisions know of a release.

use jiff::Timestamp;

/// One cluster's part of a release, as far as decisions look into it.
pub trait Release: Clone + PartialEq {
    /// The id that all clusters share.
    fn id(&self) -> &str;
    /// This cluster's input digest.
    fn digest(&self) -> &str;
    /// The revision that it was built from.
    fn revision(&self) -> &str;
    /// When that revision was first seen.
    fn seen_at(&self) -> Timestamp;
    /// Where it stands among the set's releases.
    fn order(&self) -> Option<Timestamp>;
}
