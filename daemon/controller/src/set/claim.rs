//! Tells the other sets on a cluster what this one declares there, so that none prunes it.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_decide::{set::Wanted, targets::Release as _};
use lockstep_release::TargetRelease;
use lockstep_sync::{Cluster, DeclaredObjects, SetId};
use tokio::sync::Notify;

use crate::targets::Release;

/// A set's claim on one cluster. Each change wakes the other sets, so only news is passed on.
pub(super) struct SetClaim {
    pub(super) source: String,
    claim: DeclaredObjects,
    declared: Declared,
    /// Whether a newer revision is about to take the place of the wanted release.
    pub(super) is_superseded: bool,
}

#[derive(PartialEq)]
enum Declared {
    Building,
    Failed,
    Built {
        revision: String,
        digest: String,
        /// The target's own rendering is news, though its digest is the draft's.
        is_draft: bool,
    },
}

impl SetClaim {
    /// `asked` is notified when another set wants this one to poll its source.
    pub(super) fn new(cluster: &Cluster, set: &SetId, source: &str, asked: &Arc<Notify>) -> Self {
        let claim = cluster.claim(set, source);
        claim.on_catch_up(asked);
        Self {
            source: source.to_owned(),
            claim,
            declared: Declared::Building,
            is_superseded: false,
        }
    }

    pub(super) fn caught_up(&self, time: Timestamp) {
        self.claim.caught_up(time);
    }

    /// `rendered` is the last release that the target has rendered for itself. If that is the wanted
    /// one, it knows better than the draft.
    pub(super) fn update(&mut self, wanted: &Wanted<Release>, rendered: Option<&TargetRelease>) {
        let release = wanted.release().filter(|_| !self.is_superseded);
        let rendered = rendered.filter(|it| Some(it.digest()) == release.map(Release::digest));
        let objects = rendered
            .map(|it| &it.objects)
            .or(release.map(|it| &it.built.objects));
        let objects = objects.filter(|it| !it.are_incomplete());
        let declared = match (release.zip(objects), wanted) {
            (Some((release, _)), _) => Declared::Built {
                revision: release.revision().to_owned(),
                digest: release.digest().to_owned(),
                is_draft: rendered.is_none(),
            },
            // Nobody knows what an incomplete draft declares, and the target may never find out.
            (None, Wanted::Broken(_) | Wanted::Unfetched(_) | Wanted::Built(_))
                if !self.is_superseded =>
            {
                Declared::Failed
            }
            _ => Declared::Building,
        };
        match (&declared, objects) {
            _ if declared == self.declared => {}
            (Declared::Built { revision, .. }, Some(objects)) => {
                self.claim
                    .built(revision, &objects.members, &objects.namespace);
            }
            (Declared::Failed, _) => self.claim.failed(),
            _ => self.claim.building(),
        }
        self.declared = declared;
    }
}
