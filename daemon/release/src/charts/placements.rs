//! Where a chart's own objects end up, when a kustomization or the set renames or moves them.
//!
//! A chart looks for its Secret under the name that it prints. There it would find none and draw
//! another password, or find that of another release.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use lockstep_api::{Reason, listed};
use lockstep_render::Lookup;
use lockstep_sync::ObjectKey;
use serde_json::{Value, json};

use crate::{error::BuildError, objects::BuiltObjects};

/// The keys that objects have on the cluster, by those that they were printed with. Each is also
/// here without its namespace, as its kind may have none.
#[derive(Default)]
pub(super) struct Placements(BTreeMap<ObjectKey, BTreeSet<ObjectKey>>);

impl Placements {
    /// Takes in where `objects` go. What it knows of others stays: a chart may print an object only
    /// until it finds it.
    pub(super) fn learn(&mut self, objects: &BuiltObjects) {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for (lookup, placed) in &objects.placements {
            let namespace = placed.namespace.as_ref().unwrap_or(&objects.namespace);
            let (printed, placed) = (key_of(lookup), placed.within(Some(namespace)));
            let anywhere = found.entry(printed.within(None)).or_default();
            anywhere.insert(placed.within(None));
            found.entry(printed).or_default().insert(placed);
        }
        self.0.extend(found);
    }

    /// What the cluster is asked for `lookup`.
    pub(super) fn of(&self, lookup: &Lookup) -> Result<Lookup, BuildError> {
        let places = lookup.name.as_ref().and(self.0.get(&key_of(lookup)));
        match places.into_iter().flatten().collect::<Vec<_>>()[..] {
            [] => Ok(lookup.clone()),
            [place] => Ok(Lookup {
                namespace: place.namespace.clone(),
                name: Some(place.name.clone()),
                ..lookup.clone()
            }),
            ref several => {
                let places = listed(several, " or ");
                let message = format!(
                    "it could mean {places}: give each copy of the chart its own namespace or releaseName"
                );
                Err(BuildError::new(Reason::HelmFailed, message))
            }
        }
    }
}

/// Whether a chart of `objects` has printed what `lookup` asks for.
pub(super) fn has(objects: &BuiltObjects, lookup: &Lookup) -> bool {
    let asked = key_of(lookup);
    let mut printed = objects.placements.iter().map(|(it, _)| key_of(it));
    printed.any(|it| it == asked || it.within(None) == asked)
}

/// The object that `lookup` asks for.
pub(super) fn key_of(lookup: &Lookup) -> ObjectKey {
    let group = lookup.api_version.split_once('/').map_or("", |it| it.0);
    let name = lookup.name.as_deref().unwrap_or_default();
    ObjectKey::new((group, &lookup.kind), lookup.namespace.as_deref(), name)
}

/// An object from elsewhere, named as the chart has asked for it. The chart may print that name again.
pub(super) fn named_as(lookup: &Lookup, answer: Bytes) -> Bytes {
    let Ok(mut object) = serde_json::from_slice::<Value>(&answer) else {
        return answer;
    };
    for (pointer, asked) in [
        ("/metadata/namespace", &lookup.namespace),
        ("/metadata/name", &lookup.name),
    ] {
        if let Some(value) = object.pointer_mut(pointer) {
            *value = json!(asked);
        }
    }
    object.to_string().into()
}
