//! Brings a new rendering as close to what the cluster has as it can come, so that no value is drawn
//! anew which is still there.

use std::sync::Arc;

use lockstep_render::Lookup;
use lockstep_sync::{AppliedManifests, Object, Reader};

use super::{live_values, lookups::ChartRenderer, placements};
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
        let mut lookups = first.charts().iter().flat_map(|chart| &chart.lookups);
        let is_reproduced = |lookup| {
            let place = renderer.placements().of(lookup);
            place.is_ok_and(|it| self.is_reproduced(&it, &kept))
        };
        if self.progress == Progress::Applied && lookups.all(is_reproduced) {
            // A checksum of a password is another for a first rendering than for all later ones.
            // The same twice over, from members that are as they were, is as good.
            let is_known = !first.are_from_function() || !Arc::ptr_eq(&first, &second);
            let is_steady =
                |index| is_known && first.members.get(index) == second.members.get(index);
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
        let key = placements::key_of(lookup);
        let mut members = objects.members.iter();
        members.any(|it| it.is(&key, &objects.namespace) && self.is_as_applied(it, objects))
    }
}
