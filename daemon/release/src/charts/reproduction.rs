//! Brings a new rendering as close to what the cluster has as it can come, so that no value is drawn
//! anew which is still there.

use std::sync::Arc;

use lockstep_render::Lookup;
use lockstep_sync::{AppliedManifests, Object, ObjectKey, Reader};

use super::{live_values, lookups::ChartRenderer};
use crate::{error::BuildError, objects::BuiltObjects, stand_ins};

/// How far the release has got on the target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// Only its hooks have its values.
    HooksBegun,
    /// It is the current one, in full.
    Applied,
    Other,
}

pub(super) struct Reproduction<'a> {
    pub(super) reader: &'a Reader,
    pub(super) applied: &'a AppliedManifests,
    pub(super) progress: Progress,
}

impl Reproduction<'_> {
    /// `first` is from `renderer`.
    pub(super) async fn of(
        &self,
        first: Arc<BuiltObjects>,
        renderer: &mut ChartRenderer<'_>,
    ) -> Result<Arc<BuiltObjects>, BuildError> {
        if first
            .members
            .iter()
            .all(|it| self.is_as_applied(it, &first))
        {
            return Ok(first);
        }
        let (mut kept, mut second) = (BuiltObjects::clone(&first), first.clone());
        if first.charts().iter().any(|chart| chart.is_random) {
            second = renderer.render().await?;
            let hooks_lead = self.progress == Progress::HooksBegun;
            kept = live_values::keep(self.reader, &first, &second, hooks_lead).await?;
        }
        let lookups = first.charts().iter().flat_map(|chart| &chart.lookups);
        let mut places = lookups.map(|it| renderer.placements().of(it));
        if self.progress == Progress::Applied && places.all(|it| self.is_reproduced(it, &kept)) {
            // A checksum of a password is another for a first rendering than for all later ones.
            // The same twice over, from members that are as they were, is as good.
            let is_steady = |it: &Object| first.members.contains(it) && second.members.contains(it);
            if let Some(members) = stand_ins::members(&kept, self.applied, is_steady) {
                kept.members = members;
            }
        }
        Ok(kept.into())
    }

    fn is_as_applied(&self, member: &Object, of: &BuiltObjects) -> bool {
        self.applied.of(member.key(), &of.namespace) == Some(member.digest())
    }

    /// Whether `lookup` is of a member that comes out as it was applied. Anything else may have changed.
    fn is_reproduced(&self, lookup: &Lookup, objects: &BuiltObjects) -> bool {
        let name = lookup.name.as_deref().unwrap_or_default();
        let key = ObjectKey::new(
            (lookup.group(), &lookup.kind),
            lookup.namespace.as_deref(),
            name,
        );
        let mut members = objects.members.iter();
        members.any(|it| it.is(&key, &objects.namespace) && self.is_as_applied(it, objects))
    }
}
