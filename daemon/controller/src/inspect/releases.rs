//! Each cluster's part of the release that a question is about.

use std::{collections::BTreeMap, sync::Arc};

use lockstep_api::NamespacedName;
use lockstep_decide::{
    set::{
        Wanted,
        inventories::{self, PinLookup},
    },
    targets::StoredRelease,
};
use lockstep_release::{BuiltRelease, ReleaseBuilder};
use lockstep_review::diff::Inputs;

use super::snapshot::{SetSnapshot, TargetSnapshot};

/// A release of a set.
pub(super) enum Chosen {
    Newest,
    /// On each cluster, the one that was last begun there.
    Running,
    /// One that is still held, or else built again from what the inventories keep.
    Named {
        id: String,
        parts: BTreeMap<NamespacedName, StoredRelease>,
        /// Whether clusters would go back to it, for which a chart keeps its revision and its random values.
        is_return: bool,
    },
    /// One that the set has not built.
    Proposed(Inputs),
}

impl Chosen {
    /// The release `id` as a pin would bring it back.
    pub(super) fn past(set: &SetSnapshot, id: &str) -> Self {
        let facts: Vec<_> = set.targets.iter().map(|it| &it.facts).collect();
        let parts = match inventories::find_pinned(id, &facts) {
            PinLookup::Found(parts) => parts,
            PinLookup::Searching | PinLookup::Missing(_) => BTreeMap::new(),
        };
        Self::Named {
            id: id.to_owned(),
            parts,
            is_return: true,
        }
    }

    /// The release `id` as a wave would take it.
    pub(super) fn under_way(set: &SetSnapshot, id: &str) -> Self {
        let facts: Vec<_> = set.targets.iter().map(|it| &it.facts).collect();
        let parts = inventories::order_of(id, &facts)
            .and_then(|order| inventories::find_under_way((id, order), &facts));
        Self::Named {
            id: id.to_owned(),
            parts: parts.unwrap_or_default(),
            is_return: false,
        }
    }

    /// Its part for `target`. What has to be built is built by `builder`.
    pub(super) async fn on(
        &self,
        set: &SetSnapshot,
        target: &TargetSnapshot,
        builder: &ReleaseBuilder,
    ) -> Result<Arc<BuiltRelease>, String> {
        let (facts, data) = (&target.facts, &*set.assignment.data);
        let mut held = [&facts.wanted, &facts.newest]
            .into_iter()
            .filter_map(Wanted::release);
        let (held, stored) = match self {
            Self::Newest => return newest(&facts.newest),
            Self::Proposed(inputs) => {
                let client = target.reachable()?.client();
                let built = inputs.build(
                    builder,
                    (&set.assignment.set, data),
                    &facts.cluster,
                    Some(client),
                );
                return built.await.map_err(|it| it.problem().message.clone());
            }
            Self::Running => {
                let current = facts.record().and_then(|it| it.current());
                let info = &current.ok_or("no release is known to run here")?.release;
                let held = held.find(|it| it.built.digest == info.input_digest);
                (held, Some(StoredRelease::own(&facts.key, info)))
            }
            Self::Named { id, parts, .. } => (
                held.find(|it| *it.id == **id),
                parts.get(&facts.key).cloned(),
            ),
        };
        if let Some(release) = held {
            return Ok(release.built.clone());
        }
        let stored = stored.ok_or("no inventory remembers the release")?;
        let own = target.reachable()?.with_builder(builder.clone());
        let is_return = matches!(
            self,
            Self::Named {
                is_return: true,
                ..
            }
        );
        let built = own.rebuild(&stored, is_return, data).await;
        built.map_err(|it| it.problem().message.clone())
    }
}

fn newest(wanted: &Wanted<crate::targets::Release>) -> Result<Arc<BuiltRelease>, String> {
    match wanted {
        Wanted::Built(release) => Ok(release.built.clone()),
        Wanted::Unknown => Err("the newest release is being fetched or built".to_owned()),
        Wanted::Broken(why) | Wanted::Unfetched(why) | Wanted::Awaited(why) => {
            Err(why.message.clone())
        }
    }
}
