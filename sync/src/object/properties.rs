//! What planning needs to know of a manifest's content, read once.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{
    marks,
    normalise::secret_problem,
    reservation::Reservation,
    well_known::{CRD, JOB, POD, RBAC, SECRET, SERVICE_ACCOUNT},
};
use crate::{GroupKind, ObjectKey, fields::Placeholders, object::resource::Resource};

#[derive(Debug, Default)]
pub(crate) struct Properties {
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) declares_replicas: bool,
    /// Whether it has a do-not-prune mark.
    pub(crate) marked: bool,
    /// Whether it is a sign that its release makes CRDs once it runs.
    pub(crate) may_define_kinds: bool,
    pub(crate) placeholders: Placeholders,
    pub(crate) reservations: Box<[Reservation]>,
    pub(crate) role: Role,
}

/// The special treatment that an object needs.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Plain,
    /// A CRD, with the versions that it serves.
    Defines(Vec<Arc<Resource>>),
    /// A Pod or a binding, which the server rejects unless these exist. A namespaced one is in
    /// the object's own namespace, which is not known yet, and so has an empty one here.
    Needs(Vec<ObjectKey>),
    /// A HorizontalPodAutoscaler, with the kind and name of its target.
    Scales(GroupKind, String),
    /// A ClusterRole whose rules a controller fills in.
    Aggregates,
    /// A Job that the cluster deletes once it has finished.
    Expires,
    /// A Secret that must not be sent, with the reason.
    Invalid(String),
}

impl Properties {
    pub(super) fn read(object: &Value, kind: &GroupKind) -> Self {
        let spec = &object["spec"];
        let role = match kind.as_pair() {
            CRD => Role::Defines(definitions(spec)),
            POD => Role::Needs(pod_needs(spec)),
            SECRET => secret_problem(object).map_or(Role::Plain, Role::Invalid),
            (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
                let kind = text(&object["roleRef"]["kind"]);
                let namespace = (kind == "Role").then_some("");
                Role::Needs(vec![ObjectKey::new(
                    (RBAC, kind),
                    namespace,
                    text(&object["roleRef"]["name"]),
                )])
            }
            (RBAC, "ClusterRole") if object["aggregationRule"].is_object() => Role::Aggregates,
            ("autoscaling", "HorizontalPodAutoscaler") => {
                let (kind, name) = scale_target(object);
                Role::Scales(kind, name.to_owned())
            }
            JOB if spec["ttlSecondsAfterFinished"].is_number() => Role::Expires,
            _ => Role::Plain,
        };
        Self {
            labels: labels(object),
            declares_replicas: spec["replicas"].is_number(),
            marked: marks::keep_mark(object).is_some(),
            may_define_kinds: may_define_kinds(object, kind),
            placeholders: Placeholders::of(object),
            reservations: Reservation::all_of(kind, object),
            role,
        }
    }
}

/// Whether the object gives the right to create CRDs, or asks a well-known operator for some.
fn may_define_kinds(object: &Value, kind: &GroupKind) -> bool {
    let allows = |rule: &Value, field: &str, wanted: &str| {
        let mut listed = rule[field].as_array().into_iter().flatten();
        listed.any(|it| it == wanted || it == "*")
    };
    match kind.as_pair() {
        (RBAC, "ClusterRole") => object["rules"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|rule| {
                allows(rule, "apiGroups", CRD.0)
                    && allows(rule, "resources", "customresourcedefinitions")
                    && allows(rule, "verbs", "create")
            }),
        (RBAC, "ClusterRoleBinding") => object["roleRef"]["name"] == "cluster-admin",
        ("operators.coreos.com", "Subscription")
        | ("templates.gatekeeper.sh", "ConstraintTemplate")
        | ("apiextensions.crossplane.io", "CompositeResourceDefinition")
        | ("pkg.crossplane.io", "Provider" | "Configuration") => true,
        _ => false,
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn labels(object: &Value) -> BTreeMap<String, String> {
    let labels = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    labels
        .map(|(name, value)| (name.clone(), text(value).to_owned()))
        .collect()
}

/// The kind and name of the workload that a HorizontalPodAutoscaler scales.
pub(crate) fn scale_target(autoscaler: &Value) -> (GroupKind, &str) {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    let group = text(&target["apiVersion"])
        .split_once('/')
        .map_or("", |(group, _)| group);
    (
        GroupKind::new(group, text(&target["kind"])),
        text(&target["name"]),
    )
}

fn definitions(spec: &Value) -> Vec<Arc<Resource>> {
    let versions = spec["versions"].as_array().into_iter().flatten();
    versions
        .filter(|version| version["served"] == true)
        .map(|version| {
            Arc::new(Resource {
                kind: GroupKind::new(text(&spec["group"]), text(&spec["names"]["kind"])),
                version: text(&version["name"]).to_owned(),
                plural: text(&spec["names"]["plural"]).to_owned(),
                namespaced: spec["scope"] != "Cluster",
                has_status: version["subresources"]["status"].is_object(),
            })
        })
        .collect()
}

fn pod_needs(spec: &Value) -> Vec<ObjectKey> {
    let account = spec["serviceAccountName"].as_str().unwrap_or("default");
    let classes = [
        (("scheduling.k8s.io", "PriorityClass"), "priorityClassName"),
        (("node.k8s.io", "RuntimeClass"), "runtimeClassName"),
    ];
    let classes = classes
        .into_iter()
        .filter_map(|(kind, field)| Some(ObjectKey::new(kind, None, spec[field].as_str()?)));
    classes
        .chain([ObjectKey::new(SERVICE_ACCOUNT, Some(""), account)])
        .collect()
}
