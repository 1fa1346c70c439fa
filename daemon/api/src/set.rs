//! RootSyncSet: one source, built and applied to chosen clusters.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ACTIONS, Apply, Approval, ApprovalSubject, Build, DeletionPolicy, FieldError, FieldPath, Label,
    Name, NamespacedName, Notify, Pause, Plan, PlanExecution, Promotion, PrunePolicy, Resource,
    ResourceSpec, Review, Rollout, RootSyncSetStatus, Selector, Source, TargetCluster, Text, When,
    notify::COMMITS_NEED_GIT, rule::Rule,
};

const SOME_CLUSTERS: Rule = Rule::new(
    "has(self.selector) || has(self.names)",
    "give selector or names; selector: {} selects all",
);

/// The annotation of a set whose every new value asks for a fetch and a retry at once.
pub const SYNC_REQUESTED_AT: &str = "lockstep.dev/sync-requested-at";

/// The annotation of a set whose every new value stops the plans and hooks that are running.
pub const CANCEL_REQUESTED_AT: &str = "lockstep.dev/cancel-requested-at";

/// The annotation by which a set names the objects of another tool whose place it takes: a list of
/// `CLUSTER/KIND/NAMESPACE/NAME`, with commas between them. It was made from the first.
pub const IMPORTED_FROM: &str = "lockstep.dev/imported-from";

/// One source, built and applied to chosen clusters.
pub type RootSyncSet = Resource<RootSyncSetSpec>;

/// One source, how to build it, and where and how to apply it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [COMMITS_NEED_GIT]))]
pub struct RootSyncSetSpec {
    /// Where the files come from.
    pub source: Source,
    /// How the files become objects.
    #[serde(default)]
    pub build: Build,
    /// The TargetClusters to apply them to: those that `selector` matches, and those in `names`.
    pub clusters: Clusters,
    /// How objects are applied, watched and repaired.
    #[serde(default)]
    pub apply: Apply,
    /// How objects that have left the source are deleted.
    #[serde(default)]
    pub prune: PrunePolicy,
    /// What happens to the objects when the set is deleted, or a cluster leaves it.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// Stops every write of this set, drift repair included.
    #[serde(default)]
    pub paused: bool,
    /// Stops the writes to one object or one cluster for a time. `lockstep pause --for` writes it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Pause>,
    /// Only says how the clusters differ from the source: nothing is written, and no hook runs.
    /// `lockstep take-over` ends it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shadow: bool,
    /// Sets that must be ready on a cluster before this one is applied to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// In which order, and when, a release reaches the clusters.
    #[serde(default)]
    pub rollout: Rollout,
    /// Operations kept in the source, such as a backup or a migration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub plans: Vec<Plan>,
    /// Who is told how a release went.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notify: Vec<Notify>,
    /// Posts on each pull request against the followed branch what it would change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// Asks for one run of a plan. `lockstep plan trigger` writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_execution: Option<PlanExecution>,
    /// Consent to held deletions, to manual waves, and to going on without a check or an earlier
    /// release. `lockstep approve` and `lockstep skip` write it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    /// Keeps the clusters at this earlier release. `lockstep rollback` writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned_release: Option<Text>,
    /// Releases that are to go no further. `lockstep reject` writes it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected_releases: Vec<Text>,
    /// What to take from the set in `source.follow`, where that is `Manual`. `lockstep promote` writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promoted: Option<Promotion>,
}

/// Which TargetClusters a set is applied to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [SOME_CLUSTERS]))]
pub struct Clusters {
    /// Selects TargetClusters by their labels; `{}` selects all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// Selects TargetClusters by name, beside those that `selector` matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<Name>>,
    /// The namespace of the TargetClusters, which must grant access; by default the set's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Label>,
}

impl Clusters {
    /// Whether a cluster of this name and these labels is chosen, namespaces and grants aside.
    pub fn selects(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        self.selector
            .as_ref()
            .is_some_and(|selector| selector.matches(labels))
            || self
                .names
                .iter()
                .flatten()
                .any(|listed| listed.as_str() == name)
    }
}

/// A set that must be ready on the same cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Dependency {
    /// The set's name.
    pub name: Name,
    /// The set's namespace; by default this set's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Label>,
}

impl RootSyncSet {
    /// Whether the set is to be cleaned up after, following its deletion policy.
    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// The namespace that holds its TargetClusters.
    pub fn clusters_namespace(&self) -> &str {
        self.spec
            .clusters
            .namespace
            .as_deref()
            .unwrap_or(&self.metadata.namespace)
    }

    /// Whether `spec.clusters` chooses `cluster`, grants aside.
    pub fn selects(&self, cluster: &TargetCluster) -> bool {
        let metadata = &cluster.metadata;
        metadata.namespace == self.clusters_namespace()
            && self.spec.clusters.selects(&metadata.name, &metadata.labels)
    }

    /// Whether `other` is of the same namespace and follows the same ref of the same source.
    pub fn shares_source_with(&self, other: &Self) -> bool {
        self.metadata.namespace == other.metadata.namespace
            && self.spec.source.location == other.spec.source.location
            && self.spec.source.follow == other.spec.source.follow
    }

    /// The items of [`IMPORTED_FROM`].
    pub fn imported_from(&self) -> impl Iterator<Item = &str> {
        let list = self.metadata.annotations.get(IMPORTED_FROM);
        list.into_iter().flat_map(|it| it.split(',')).map(str::trim)
    }

    /// Whether `other` was made from the same object of another tool, or is this set.
    pub fn is_imported_with(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.imported_from().next());
        self.metadata.namespace == other.metadata.namespace
            && (self.metadata.name == other.metadata.name || (ours.is_some() && ours == theirs))
    }

    /// The sets that it depends on.
    pub fn dependencies(&self) -> impl Iterator<Item = NamespacedName> {
        self.spec
            .depends_on
            .iter()
            .map(|Dependency { name, namespace }| {
                NamespacedName::new(
                    namespace.as_deref().unwrap_or(&self.metadata.namespace),
                    name.as_str(),
                )
            })
    }

    /// The set that it takes its revisions and images from.
    pub fn followed_set(&self) -> Option<NamespacedName> {
        let follow = self.spec.source.follow.as_ref()?;
        Some(NamespacedName::new(&self.metadata.namespace, &*follow.set))
    }

    /// Whether a person has rejected the release with this id.
    pub fn rejects(&self, release: &str) -> bool {
        self.spec
            .rejected_releases
            .iter()
            .any(|id| **id == *release)
    }

    /// The plans that run by themselves, and so are part of a release.
    pub fn automatic_plans(&self) -> impl Iterator<Item = &Plan> {
        self.spec
            .plans
            .iter()
            .filter(|plan| plan.when != When::Manual)
    }

    /// The ids that are approved for `subject`.
    pub fn approved(&self, subject: &ApprovalSubject) -> impl Iterator<Item = &str> {
        let approvals = self.spec.approvals.iter();
        approvals
            .filter(move |approval| approval.subject == *subject)
            .map(|approval| &*approval.id)
    }

    /// The value of [`ACTIONS`], which is empty before the first.
    pub fn action_record(&self) -> &str {
        self.metadata
            .annotations
            .get(ACTIONS)
            .map_or("", String::as_str)
    }

    /// The value of [`CANCEL_REQUESTED_AT`].
    pub fn cancel_request(&self) -> Option<&str> {
        let annotations = &self.metadata.annotations;
        annotations.get(CANCEL_REQUESTED_AT).map(String::as_str)
    }

    /// The value of [`SYNC_REQUESTED_AT`].
    pub fn sync_request(&self) -> Option<&str> {
        self.metadata
            .annotations
            .get(SYNC_REQUESTED_AT)
            .map(String::as_str)
    }
}

impl ResourceSpec for RootSyncSetSpec {
    type Status = RootSyncSetStatus;

    const KIND: &'static str = "RootSyncSet";
    const PLURAL: &'static str = "rootsyncsets";

    fn check(&self) -> Result<(), FieldError> {
        if self.clusters.selector.is_none() && self.clusters.names.is_none() {
            let message = SOME_CLUSTERS.message;
            return Err(FieldError::new("spec.clusters", message));
        }
        if self.source.follow.is_some() && self.build.followed_images().next().is_some() {
            let message =
                "a set that follows another takes its images from there: follow them in that set";
            return Err(FieldError::new("spec.build.images", message));
        }
        if self.review.is_some() && self.source.followed_branch().is_none() {
            return Err(FieldError::new(
                "spec.review",
                "needs a Git source that follows a branch",
            ));
        }
        self.build.check()?;
        self.apply.check()?;
        self.rollout.check()?;
        for (index, notify) in self.notify.iter().enumerate() {
            notify.check(
                FieldPath::from("spec.notify").index(index),
                &self.source.location,
            )?;
        }
        let plans = FieldPath::from("spec.plans");
        FieldError::unless_unique(&plans, self.plans.iter().map(|plan| &*plan.name))?;
        let mut numbered = self.plans.iter().enumerate();
        numbered.try_for_each(|(index, plan)| plan.check(&plans.clone().index(index)))
    }
}
