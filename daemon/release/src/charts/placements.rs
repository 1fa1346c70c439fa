//! Where a chart's own objects end up, when a kustomization or the set renames or moves them.
//!
//! A chart looks for its Secret under the name that it prints. There it would find none and draw
//! another password, or find that of another release.

use std::collections::BTreeMap;

use bytes::Bytes;
use lockstep_api::Reason;
use lockstep_render::Lookup;
use serde_json::{Value, json};

use crate::{error::BuildError, objects::BuiltObjects};

/// For each lookup of a chart's own object, the one that finds it.
#[derive(Default)]
pub(super) struct Placements(BTreeMap<Lookup, Lookup>);

impl Placements {
    /// What the cluster is asked for `lookup`.
    pub(super) fn of<'a>(&'a self, lookup: &'a Lookup) -> &'a Lookup {
        self.0.get(lookup).unwrap_or(lookup)
    }

    /// Takes in where `objects` go, and returns the lookups that so far went elsewhere.
    pub(super) fn learn(&mut self, objects: &BuiltObjects) -> Result<Vec<Lookup>, BuildError> {
        let mut places = BTreeMap::new();
        for (lookup, key) in &objects.looked_up {
            let namespace = key.namespace.as_ref().unwrap_or(&objects.namespace);
            let place = Lookup {
                namespace: lookup.namespace.as_ref().map(|_| namespace.clone()),
                name: Some(key.name.clone()),
                ..Lookup::clone(lookup)
            };
            if let Some(other) = places.insert(&**lookup, place.clone())
                && other != place
            {
                let [one, other] = [other, place].map(|it| path(&it));
                let message = format!(
                    "it could mean {one} or {other}: give each copy of the chart its own namespace or releaseName"
                );
                let error = BuildError::new(Reason::HelmFailed, message).within(lookup);
                return Err(error.redacted(&objects.secrets));
            }
        }
        places.retain(|lookup, place| self.of(lookup) != place);
        let moved: Vec<_> = places.keys().copied().cloned().collect();
        self.0
            .extend(moved.iter().cloned().zip(places.into_values()));
        Ok(moved)
    }

    /// The cluster's `answer`, named as the chart has asked, which may print that name again.
    pub(super) fn as_asked(&self, lookup: &Lookup, answer: Bytes) -> Bytes {
        if self.of(lookup) == lookup {
            return answer;
        }
        let Ok(mut object @ Value::Object(_)) = serde_json::from_slice(&answer) else {
            return answer;
        };
        for (field, asked) in [("namespace", &lookup.namespace), ("name", &lookup.name)] {
            if let Some(value) = object["metadata"].get_mut(field) {
                *value = json!(asked);
            }
        }
        object.to_string().into()
    }
}

fn path(lookup: &Lookup) -> String {
    let parts = [lookup.namespace.as_deref(), lookup.name.as_deref()];
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}
