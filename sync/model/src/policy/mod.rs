//! How a set wants its objects applied and pruned.

mod budget;
mod health_rule;

use std::{collections::BTreeSet, fmt, sync::Arc, time::Duration};

use kube_core::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    budget::CountOrPercent,
    health_rule::{CompiledRule, HealthRule, InvalidRule, NamedRule},
};
use crate::{
    hold::Hold,
    key::{GroupKind, ObjectKey},
};

/// Everything that steers a sync but the objects.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Policy {
    /// The namespace of namespaced objects that name none.
    pub namespace: String,
    /// Whether to create that namespace when it is missing. It never becomes a member.
    pub create_namespace: bool,
    /// Whether that namespace is made for this set alone, and goes with it.
    pub temporary_namespace: bool,
    /// Which objects the set may hold.
    pub scope: Scope,
    /// Every object must match, and only matching objects are pruned.
    pub selector: Selector,
    /// The account to impersonate in every request about a member.
    pub account: Option<Account>,
    /// Whether changes are tried before they are made.
    pub validation: Validation,
    /// Which existing objects may be taken over.
    pub adopt: Adopt,
    /// Whether to delete and create an object when an immutable field changes.
    pub recreate: bool,
    /// What to do when someone else changes a member.
    pub drift: DriftMode,
    /// Fields that are set at creation and then left to others.
    pub ignore: Vec<IgnoreRule>,
    /// The objects that are neither written nor deleted for now.
    pub paused: Vec<ObjectName>,
    /// Whether the CRDs in a chart's `crds` folders are updated once they exist.
    pub update_chart_crds: bool,
    /// Whether health counts. Without it, every applied member is ready.
    pub wait: bool,
    /// Whether the caller has checks of its own, so that a sync never records a release as healthy.
    pub awaits_plans: bool,
    /// The set's own health rules, which go before all others.
    pub health: Vec<HealthRule>,
    /// Those that all sets share.
    pub fleet_health: Arc<[CompiledRule]>,
    /// How long to wait for an object that others depend on.
    pub timeout: Duration,
    /// What may be deleted.
    pub prune: PrunePolicy,
    /// The held prunes that may go ahead.
    pub approvals: Approvals,
    /// Namespaces in which a set of [`Scope::Namespace`] prunes nothing.
    pub protected_namespaces: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            namespace: "default".to_owned(),
            create_namespace: false,
            temporary_namespace: false,
            scope: Scope::default(),
            selector: Selector::default(),
            account: None,
            validation: Validation::default(),
            adopt: Adopt::default(),
            recreate: false,
            drift: DriftMode::default(),
            ignore: Vec::new(),
            paused: Vec::new(),
            update_chart_crds: true,
            wait: true,
            awaits_plans: false,
            health: Vec::new(),
            fleet_health: Arc::default(),
            timeout: Duration::from_mins(5),
            prune: PrunePolicy::default(),
            approvals: Approvals::default(),
            protected_namespaces: vec!["kube-system".to_owned(), "kube-public".to_owned()],
        }
    }
}

impl Policy {
    /// Whether the object is to be left as it is for now.
    pub fn pauses(&self, key: &ObjectKey) -> bool {
        self.paused.iter().any(|name| name.names(key))
    }
}

/// Those of kubectl's for the kinds that people deploy.
const SHORT_NAMES: [(&str, &str); 14] = [
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("crd", "customresourcedefinition"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("hpa", "horizontalpodautoscaler"),
    ("ing", "ingress"),
    ("netpol", "networkpolicy"),
    ("ns", "namespace"),
    ("pdb", "poddisruptionbudget"),
    ("pvc", "persistentvolumeclaim"),
    ("sa", "serviceaccount"),
    ("sts", "statefulset"),
    ("svc", "service"),
];

/// An object as a person names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObjectName {
    /// Its kind in any letter case, alone or as `Kind.group`. Plurals and the usual short names do too.
    pub kind: String,
    /// Its namespace. Any, when left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

impl ObjectName {
    /// Whether it names the object `key`.
    pub fn names(&self, key: &ObjectKey) -> bool {
        let written = self.kind.to_lowercase();
        let (word, group) = written
            .split_once('.')
            .unwrap_or((&written, &key.kind.group));
        let kind = key.kind.kind.to_lowercase();
        let is_plural = word
            .strip_prefix(&kind)
            .is_some_and(|end| ["s", "es"].contains(&end))
            || word
                .strip_suffix("ies")
                .is_some_and(|stem| kind.strip_suffix('y') == Some(stem));
        self.name == key.name
            && (self.namespace.is_none() || self.namespace == key.namespace)
            && *group == *key.kind.group
            && (word == kind || is_plural || SHORT_NAMES.contains(&(word, &kind)))
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)?;
        self.namespace
            .iter()
            .try_for_each(|it| write!(f, " in {it}"))
    }
}

/// A ServiceAccount on the target cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// The ServiceAccount's namespace.
    pub namespace: String,
    /// The ServiceAccount's name.
    pub name: String,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

/// Which objects a set may hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Scope {
    /// Any object.
    #[default]
    Any,
    /// Only cluster-scoped objects.
    Cluster,
    /// Only objects in the set's `apply.namespace`.
    Namespace,
}

/// Whether changes are tried before they are made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Validation {
    /// Every changed object is dry-run before the first is written.
    #[default]
    DryRun,
    /// Objects are written at once.
    None,
}

/// Which existing objects a set takes over.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Adopt {
    /// Those that no other set or tool tracks.
    #[default]
    Unowned,
    /// Also those of another set, an ApplySet, Flux, Argo CD, Config Sync or a Helm release.
    Always,
    /// No object that exists.
    Never,
}

/// What happens when someone else changes a member.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftMode {
    /// The declared fields are restored.
    #[default]
    Repair,
    /// Fields that were added with kubectl are removed too.
    Strict,
    /// The change is reported and stays.
    Report,
    /// The change goes unnoticed.
    Disabled,
}

/// What happens to the members when a set is deleted or a cluster leaves it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// They stay, with no owner.
    #[default]
    Orphan,
    /// They are deleted.
    Delete,
}

/// How a set leaves a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RemovalMode {
    /// The members stay, and lose the set's label.
    Orphan,
    /// The set was deleted on purpose. Its members go, but for the kinds that need approval.
    DeleteSet,
    /// The set no longer selects the cluster, which may be a mistake. Its members go once approved.
    LeaveCluster,
}

/// Fields that are set when an object is created, and then left to others.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoreRule {
    /// The API group, empty for the core group. Any, when left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The kind. Any, when left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The object's name. Any, when left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The object's namespace. Any, when left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// JSON pointers to the fields, such as `/spec/replicas`. In a list, `[name=web]` picks the items
    /// with that value, and `*` all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Field managers, whose fields are left to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub managers: Vec<String>,
}

/// What may be deleted when it is no longer declared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PrunePolicy {
    /// Deletes the objects that are no longer declared. With `false` they stay in the inventory,
    /// and are deleted once it is `true` again.
    pub enabled: bool,
    /// Deletes them only once the release is healthy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub last: bool,
    /// Deleting more than this, and more than 10 objects, needs approval. A percentage is of the
    /// objects that the set had before the release.
    pub budget: CountOrPercent,
    /// More kinds, as `Kind.group`, whose deletion needs approval.
    #[schemars(with = "Vec<String>", inner(pattern("^[^./ ][^/ ]*$")))]
    pub confirm: Vec<GroupKind>,
    /// Those of `Namespace`, `PersistentVolumeClaim`, `PersistentVolume` and
    /// `CustomResourceDefinition` that may be deleted without approval.
    #[schemars(with = "Vec<String>", inner(pattern("^[^./ ][^/ ]*$")))]
    pub allow: Vec<GroupKind>,
}

impl Default for PrunePolicy {
    fn default() -> Self {
        Self {
            enabled: true,
            last: false,
            budget: CountOrPercent::default(),
            confirm: Vec::new(),
            allow: Vec::new(),
        }
    }
}

/// The held prunes that may go ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Approvals {
    /// Those with these ids.
    Ids(BTreeSet<String>),
    /// Whatever is held: a person is at the keyboard.
    All,
}

impl Default for Approvals {
    fn default() -> Self {
        Self::Ids(BTreeSet::new())
    }
}

impl Approvals {
    /// Whether they let `hold` go ahead.
    pub fn cover(&self, hold: &Hold) -> bool {
        match self {
            Self::Ids(ids) => ids.contains(&hold.id),
            Self::All => true,
        }
    }
}
