//! Sorts a release into stages. The objects of one stage are applied at the same time.

use std::collections::BTreeSet;

use ahash::{HashMap, HashMapExt as _};

use super::placed::{Placed, refusal};
use crate::{
    Error, GroupKind, ObjectKey, Reason,
    object::{
        Role,
        well_known::{CRD, NAMESPACE, RBAC},
    },
};

/// More than any wave has.
const STAGES_PER_WAVE: u32 = 2_000_000;
const MAX_WAVES: usize = 2000;

/// The earliest stage of a kind in its wave. An object also follows all that it needs or depends on.
fn earliest_stage(kind: &GroupKind) -> u32 {
    match kind.as_pair() {
        CRD | NAMESPACE => 0,
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => 2,
        (RBAC | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _)
        | ("networking.k8s.io", "IngressClass" | "NetworkPolicy")
        | (
            "",
            "ServiceAccount"
            | "ConfigMap"
            | "Secret"
            | "LimitRange"
            | "ResourceQuota"
            | "PersistentVolume"
            | "PersistentVolumeClaim",
        ) => 1,
        // These put a server in the way of other requests before that server runs.
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => 1_000_000,
        _ => 3,
    }
}

pub(super) fn assign_stages(placed: &mut [Placed]) -> Result<(), Vec<Error>> {
    let edges = edges(placed)?;
    let waves = settle_waves(placed, &edges)?;
    let mut followers = vec![Vec::new(); placed.len()];
    let mut waiting_for = Vec::with_capacity(placed.len());
    for (index, Edges { needs, depends_on }) in edges.iter().enumerate() {
        let rank = waves.partition_point(|wave| *wave < placed[index].wave);
        placed[index].stage = u32::try_from(rank).expect("the waves are few") * STAGES_PER_WAVE
            + earliest_stage(&placed[index].key.kind);
        placed[index].needs = needs.iter().map(|&need| placed[need].key.clone()).collect();
        needs
            .iter()
            .chain(depends_on)
            .for_each(|&earlier| followers[earlier].push(index));
        waiting_for.push(needs.len() + depends_on.len());
    }
    let mut free: Vec<_> = (0..placed.len())
        .filter(|&index| waiting_for[index] == 0)
        .collect();
    while let Some(index) = free.pop() {
        for &follower in &followers[index] {
            placed[follower].stage = placed[follower].stage.max(placed[index].stage + 1);
            placed[follower].wave = placed[follower].wave.max(placed[index].wave);
            waiting_for[follower] -= 1;
            if waiting_for[follower] == 0 {
                free.push(follower);
            }
        }
    }
    let stuck = (0..placed.len()).filter(|&index| {
        edges[index]
            .depends_on
            .iter()
            .any(|&on| waiting_for[on] > 0)
    });
    let cycles: Vec<_> = stuck
        .map(|index| bad_dependency(&placed[index], "its depends-on leads into a cycle"))
        .collect();
    if cycles.is_empty() {
        Ok(())
    } else {
        Err(cycles)
    }
}

/// Moves what the server needs for an object, such as its Namespace, up into that object's wave.
/// Returns the waves in order.
fn settle_waves(placed: &mut [Placed], edges: &[Edges]) -> Result<Vec<i32>, Vec<Error>> {
    for (index, Edges { needs, .. }) in edges.iter().enumerate() {
        for &need in needs {
            placed[need].wave = placed[need].wave.min(placed[index].wave);
        }
    }
    let waves: BTreeSet<_> = placed.iter().map(|it| it.wave).collect();
    if waves.len() > MAX_WAVES {
        let message = format!("the release has more than the limit of {MAX_WAVES} sync waves");
        return Err(vec![Error::new(Reason::BadDependency, message)]);
    }
    Ok(waves.into_iter().collect())
}

struct Edges {
    needs: Vec<usize>,
    depends_on: Vec<usize>,
}

fn edges(placed: &[Placed]) -> Result<Vec<Edges>, Vec<Error>> {
    let by_key: HashMap<&ObjectKey, usize> = placed.iter().map(|p| &p.key).zip(0..).collect();
    let (mut namespaces, mut definitions) = (HashMap::new(), HashMap::new());
    for (index, Placed { key, object, .. }) in placed.iter().enumerate() {
        if key.kind.as_pair() == NAMESPACE {
            namespaces.insert(&key.name, index);
        }
        definitions.extend(
            object
                .definitions()
                .iter()
                .map(|resource| (&resource.kind, index)),
        );
    }
    let mut missing = Vec::new();
    let edges = placed.iter().map(|own @ Placed { key, object, .. }| {
        let namespace = key.namespace.as_ref().and_then(|name| namespaces.get(name));
        let mut needs: Vec<_> = namespace
            .into_iter()
            .chain(definitions.get(&key.kind))
            .copied()
            .collect();
        if let Role::Needs(references) = &object.properties().role {
            needs.extend(references.iter().filter_map(|reference| {
                let namespace = reference.namespace.as_ref().and(key.namespace.as_deref());
                by_key.get(&reference.within(namespace))
            }));
        }
        let depends_on = object
            .directives()
            .depends_on
            .iter()
            .filter_map(|dependency| {
                let index = by_key.get(dependency).copied();
                if index.is_none() {
                    missing.push(bad_dependency(
                        own,
                        &format!("it depends on {dependency}, which is not in the release"),
                    ));
                }
                index
            });
        Edges {
            needs,
            depends_on: depends_on.collect(),
        }
    });
    let edges = edges.collect();
    if missing.is_empty() {
        Ok(edges)
    } else {
        Err(missing)
    }
}

fn bad_dependency(placed: &Placed, problem: &str) -> Error {
    refusal(Reason::BadDependency, &placed.key, &placed.object, problem)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Object;

    /// The kinds of these `(apiVersion, kind, depends-on)` objects, by stage.
    fn order(objects: &[(&str, &str, Option<&str>)]) -> String {
        let placed = objects.iter().map(|(version, kind, after)| {
            let namespace = (*kind != "Namespace").then_some("x");
            let metadata = json!({"name": "x", "namespace": namespace, "annotations": {"config.kubernetes.io/depends-on": after}});
            let object = Object::new(&json!({"apiVersion": version, "kind": kind, "metadata": metadata}), "").unwrap();
            Placed { key: object.key().clone(), object, stage: 0, wave: 0, needs: Vec::new(), ignored: Vec::new() }
        });
        let mut placed: Vec<_> = placed.collect();
        assign_stages(&mut placed).unwrap();
        placed.sort_by_key(|placed| placed.stage);
        let stages = placed.chunk_by(|a, b| a.stage == b.stage);
        let stages = stages.map(|stage| {
            stage
                .iter()
                .map(|placed| placed.key.kind.kind.as_str())
                .collect::<Vec<_>>()
                .join("+")
        });
        stages.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn definitions_come_first_and_webhooks_last() {
        let objects = [
            (
                "admissionregistration.k8s.io/v1",
                "MutatingWebhookConfiguration",
                None,
            ),
            ("apps/v1", "Deployment", None),
            ("v1", "Service", None),
            ("rbac.authorization.k8s.io/v1", "RoleBinding", None),
            ("rbac.authorization.k8s.io/v1", "Role", None),
            ("v1", "Secret", None),
            ("v1", "Namespace", None),
        ];
        assert_eq!(
            order(&objects),
            "Namespace Role+Secret RoleBinding Deployment+Service MutatingWebhookConfiguration"
        );
    }

    #[test]
    fn depends_on_moves_an_object_and_all_that_follow_it() {
        let objects = [
            ("batch/v1", "Job", Some("/namespaces/x/Secret/x")),
            ("v1", "Secret", Some("apps/namespaces/x/Deployment/x")),
            ("apps/v1", "Deployment", None),
        ];
        assert_eq!(order(&objects), "Deployment Secret Job");
    }
}
