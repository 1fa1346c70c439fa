//! Gives each object of a release its identity on one cluster, or says why it has no place there.

use ahash::{HashMap, HashMapExt as _, HashSet};
use kube::core::SelectorExt as _;

use super::{
    order,
    placed::{Placed, refusal},
};
use crate::{
    Error, GroupKind, IgnoreRule, Object, ObjectKey, Policy, Reason, Scope,
    cluster::Bounds,
    cluster::discovery::{Kinds, Served},
    fields::{self, WHOLE_OBJECT},
    object::Role,
};

/// Places every object, or lists every one that cannot be.
pub(crate) fn place(
    objects: &[Object],
    kinds: &Kinds,
    policy: &Policy,
    bounds: &Bounds,
) -> Result<Vec<Placed>, Vec<Error>> {
    let mut placed = Vec::with_capacity(objects.len());
    let mut refusals: Vec<_> = policy.ignore.iter().flat_map(bad_pointers).collect();
    for object in objects.iter().filter(|object| !object.directives().local) {
        match identify(object, kinds, policy, bounds) {
            Ok(key) => placed.push(Placed {
                key,
                object: object.clone(),
                stage: 0,
                wave: object.wave(),
                needs: Vec::new(),
                ignored: Vec::new(),
            }),
            Err(refusal) => refusals.push(refusal),
        }
    }
    refusals.extend(duplicates(&placed));
    if !refusals.is_empty() {
        return Err(refusals);
    }
    order::assign_stages(&mut placed)?;
    mark_ignored(&mut placed, &policy.ignore);
    Ok(placed)
}

fn identify(
    object: &Object,
    kinds: &Kinds,
    policy: &Policy,
    bounds: &Bounds,
) -> Result<ObjectKey, Error> {
    let key = object.key();
    let unknown = |problem: &str| Err(refusal(Reason::UnknownKind, key, object, problem));
    let resource = match kinds.get(&key.kind, object.version()) {
        Served::At(resource) | Served::Pending(resource) => resource,
        Served::Nowhere => {
            let advice = if key.kind.is_custom() {
                "; if an object of the release makes its CRD, name that in depends-on"
            } else {
                ""
            };
            return unknown(&format!("the cluster has no kind {}{advice}", key.kind));
        }
        // Its scope is unknown, so the key stays as written. It is blocked, and never sent.
        Served::Unknown(_) => return Ok(key.clone()),
    };
    if resource.version != object.version() {
        return unknown(&format!(
            "the cluster serves it as {}, not {}",
            resource.api_version(),
            object.version()
        ));
    }
    let namespace = key.namespace.as_deref().unwrap_or(&policy.namespace);
    let key = object.key_within(resource.namespaced.then_some(namespace));
    let properties = object.properties();
    let (reason, problem) = if let Some(problem) = scope_violation(&key, policy, bounds) {
        (Reason::OutOfScope, problem)
    } else if !policy.selector.matches(&properties.labels) {
        (
            Reason::OutOfScope,
            format!("its labels do not match the selector {}", policy.selector),
        )
    } else if let Role::Invalid(problem) = &properties.role {
        (Reason::Invalid, problem.clone())
    } else {
        return Ok(key);
    };
    Err(refusal(reason, &key, object, &problem))
}

/// Why the set may not touch `key`, if it may not.
pub(crate) fn scope_violation(key: &ObjectKey, policy: &Policy, bounds: &Bounds) -> Option<String> {
    match (policy.scope, &key.namespace) {
        (Scope::Cluster, Some(_)) => Some("it is namespaced, and the scope is Cluster".to_owned()),
        (Scope::Namespace, namespace) if namespace.as_ref() != Some(&policy.namespace) => {
            Some(format!(
                "it is outside namespace {}, and the scope is Namespace",
                policy.namespace
            ))
        }
        _ if !bounds.contain(key) => Some(format!(
            "it is outside the cluster's namespaces ({})",
            bounds.namespaces.join(", ")
        )),
        _ => None,
    }
}

fn bad_pointers(rule: &IgnoreRule) -> impl Iterator<Item = Error> {
    let bad = rule
        .paths
        .iter()
        .filter(|path| *path != WHOLE_OBJECT && !path.starts_with('/'));
    bad.map(|path| {
        Error::new(
            Reason::InvalidPolicy,
            format!("ignore: {path:?} is no JSON pointer, such as /spec/replicas"),
        )
    })
}

fn duplicates(placed: &[Placed]) -> Vec<Error> {
    let mut seen = HashMap::with_capacity(placed.len());
    let repeats = placed.iter().filter_map(|Placed { key, object, .. }| {
        let first = seen.insert(key, object.origin())?;
        Some(refusal(
            Reason::Duplicate,
            key,
            object,
            &format!("it is also declared at {first}"),
        ))
    });
    repeats.collect()
}

fn mark_ignored(placed: &mut [Placed], rules: &[IgnoreRule]) {
    let scaled: HashSet<(Option<String>, GroupKind, String)> = placed
        .iter()
        .filter_map(|autoscaler| match &autoscaler.object.properties().role {
            Role::Scales(kind, name) => {
                Some((autoscaler.key.namespace.clone(), kind.clone(), name.clone()))
            }
            _ => None,
        })
        .collect();
    for Placed {
        key,
        object,
        ignored,
        ..
    } in placed
    {
        ignored.extend(ignored_by_rule(key, rules));
        if !scaled.is_empty()
            && scaled.contains(&(key.namespace.clone(), key.kind.clone(), key.name.clone()))
        {
            ignored.push("/spec/replicas".to_owned());
        }
        if matches!(object.properties().role, Role::Aggregates) {
            ignored.push("/rules".to_owned());
        }
        if object.directives().create_only {
            ignored.push(WHOLE_OBJECT.to_owned());
        }
    }
}

pub(super) fn ignored_by_rule(
    key: &ObjectKey,
    rules: &[IgnoreRule],
) -> impl Iterator<Item = String> {
    let allows = |wanted: &Option<String>, actual: &str| {
        wanted.as_ref().is_none_or(|wanted| wanted == actual)
    };
    let matching = rules.iter().filter(move |rule| {
        allows(&rule.group, &key.kind.group)
            && allows(&rule.kind, &key.kind.kind)
            && allows(&rule.name, &key.name)
            && allows(
                &rule.namespace,
                key.namespace.as_deref().unwrap_or_default(),
            )
    });
    matching.flat_map(|rule| {
        let managers = rule.managers.iter().map(|name| fields::of_manager(name));
        rule.paths.iter().cloned().chain(managers)
    })
}
