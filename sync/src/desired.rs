//! What a target should run.

use std::sync::Arc;

use crate::{Object, ObjectKey, ReleaseInfo};

/// The objects that a target should have.
#[derive(Debug, Clone, Default)]
pub struct Desired {
    /// The objects as built.
    pub objects: Arc<[Object]>,
    /// What the release has beside its members, such as hooks. A member that is now one of these is
    /// let go.
    pub non_members: Arc<[Object]>,
    /// What the record is to have in [`Record::concealed`](crate::Record::concealed), in order.
    pub concealed: Arc<[String]>,
    /// The release that they belong to. Once its `input_digest` has been applied in full, a member
    /// is not written again for a manifest that differs: that can only be a chart's random value.
    pub release: ReleaseInfo,
    /// Whether another build of that release may have other objects, as a chart's may. Once it has
    /// been applied in full, no member joins or leaves for that.
    pub may_vary: bool,
    /// The CRDs that other releases may bring too. One that has another owner is left to that.
    pub shared_crds: Arc<[ObjectKey]>,
    /// The objects of a Helm release that this one takes over. They count as earlier members.
    pub inherited: Arc<[Inherited]>,
    /// Makes it a part of a sync, before a hook: that ends once this sync wave is applied and those
    /// before it are ready, prunes nothing, and is never complete.
    pub last_wave: Option<i32>,
}

/// An object that was found to belong to a Helm release.
#[derive(Debug, Clone)]
pub struct Inherited {
    /// Which object.
    pub key: ObjectKey,
    pub(crate) version: String,
    pub(crate) uid: String,
}
