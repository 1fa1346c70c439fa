//! Releases that only edit objects. Each of those keeps its place, and no other is concerned.

use super::{ChangeSet, Placed};
use crate::{Object, inventory::Inventory};

/// The objects of `new` that may differ from those of `old`. There are none if one was added, removed
/// or moved, or if the order of the writes or another object's ignored fields may have changed.
pub(crate) fn edited(old: &[Object], new: &[Object]) -> Option<Vec<Object>> {
    if old.len() != new.len() {
        return None;
    }
    let pairs = old.iter().zip(new);
    pairs
        .filter(|(old, new)| !old.is_clone_of(new))
        .map(|(old, new)| keeps_place(old, new).then(|| new.clone()))
        .collect()
}

fn keeps_place(old: &Object, new: &Object) -> bool {
    old.has_same_identity(new)
        && old.version() == new.version()
        && old.directives() == new.directives()
        && old.properties().role == new.properties().role
        // A CRD's schema has a say in the health of its objects.
        && new.definitions().is_empty()
        && !new.is_unmanaged()
}

/// Gives objects that were placed without the rest of their release the places that they have in it.
/// There is no result if one of them is no member.
pub(crate) fn with_recorded_places(
    mut placed: Vec<Placed>,
    inventory: &Inventory,
) -> Option<Vec<Placed>> {
    for placed in &mut placed {
        let entry = inventory.get(&placed.key)?;
        (placed.stage, placed.ignored) = (entry.stage, entry.ignored.clone());
    }
    Some(placed)
}

impl ChangeSet {
    /// Whether carrying it out leaves the members just as the release declares them, and none of them
    /// with anything to wait for in a later release.
    pub(crate) fn settles(&self) -> bool {
        !self.overlooks_differences
            && self.waves.is_empty()
            && self.retained.is_empty()
            && self.postponed.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use lockstep_testbed::manifest::{self, merged};
    use serde_json::{Value, json};

    use super::*;

    fn is_edit(old: &Value, change: &Value) -> bool {
        let [old, new] = [old, &merged(old.clone(), change)].map(|it| Object::new(it, "").unwrap());
        edited(&[old], &[new]).is_some()
    }

    #[test]
    fn what_can_concern_another_object_is_no_edit() {
        let of = |version: &str, kind: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec});
        let settings = manifest::config_map("shop", "web", "1");
        let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let scaler = of(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            json!({"scaleTargetRef": workload}),
        );
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let versions = json!([{"name": "v1", "served": true}]);
        let spec = json!({"group": "example.com", "scope": "Cluster", "names": names, "versions": versions});
        let definition = of("apiextensions.k8s.io/v1", "CustomResourceDefinition", spec);
        let label = json!({"metadata": {"labels": {"team": "shop"}}});
        assert!(is_edit(&settings, &label) && is_edit(&scaler, &label));

        let order = json!({"config.kubernetes.io/depends-on": "/namespaces/shop/Secret/web"});
        for (old, change) in [
            (&settings, json!({"metadata": {"name": "other"}})),
            (&settings, json!({"metadata": {"annotations": order}})),
            (&scaler, json!({"apiVersion": "autoscaling/v1"})),
            (
                &scaler,
                json!({"spec": {"scaleTargetRef": {"name": "other"}}}),
            ),
            (&definition, label),
        ] {
            assert!(!is_edit(old, &change), "{change}");
        }
    }
}
