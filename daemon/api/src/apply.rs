//! `spec.apply`: how a set's objects are applied, watched and repaired.

use lockstep_model::{Adopt, DriftMode, HealthRule, IgnoreRule, Policy, Scope, Validation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FieldError, FieldPath, Label, Name, Period, Selector};

/// How a set's objects are applied, watched and repaired.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings")]
pub struct Apply {
    /// The namespace of namespaced objects that name none. It may hold variables.
    pub namespace: String,
    /// Creates that namespace when it is missing. It is never pruned.
    pub create_namespace: bool,
    /// Makes that namespace for this set alone, and refuses one that exists. With `deletionPolicy: Delete` it
    /// goes with the set, with all that is in it and without approval. It needs `scope: Namespace`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub temporary_namespace: bool,
    /// Which objects the set may hold.
    pub scope: Scope,
    /// Every object must match this, and only matching objects are pruned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// The ServiceAccount that makes every request about the set's objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<Name>,
    /// The namespace of that account; by default `namespace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_namespace: Option<Label>,
    /// Whether changes are tried before they are made.
    pub validation: Validation,
    /// Which objects that exist already are taken over.
    pub adopt: Adopt,
    /// Deletes and creates an object when an immutable field of it changes.
    pub recreate: bool,
    /// What happens when someone else changes an object.
    pub drift: DriftMode,
    /// Fields that are set when an object is created, and then left to others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
    /// With `false`, the CRDs in a chart's `crds` folders are only created, as Helm does, and not updated.
    #[serde(rename = "updateChartCRDs", skip_serializing_if = "Option::is_none")]
    pub update_chart_crds: Option<bool>,
    /// Has a target be ready only once its objects are healthy. With `false` it is ready as soon as
    /// they are applied.
    pub wait: bool,
    /// CEL expressions that replace the other health rules.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub health: Vec<HealthRule>,
    /// How long a release or a plan may take to become healthy before it has failed.
    pub timeout: Period,
}

impl Apply {
    pub(super) fn check(&self) -> Result<(), FieldError> {
        if self.temporary_namespace && self.scope != Scope::Namespace {
            return Err(FieldError::new(
                "spec.apply.temporaryNamespace",
                "needs scope: Namespace",
            ));
        }
        if self.service_account_namespace.is_some() && self.service_account_name.is_none() {
            return Err(FieldError::new(
                "spec.apply.serviceAccountNamespace",
                "needs serviceAccountName",
            ));
        }
        self.health
            .iter()
            .enumerate()
            .try_for_each(|(index, rule)| {
                rule.compile("").map(drop).map_err(|error| {
                    let path = FieldPath::from("spec.apply.health").index(index);
                    FieldError::new(path.key(error.field), error.problem)
                })
            })
    }
}

impl Default for Apply {
    fn default() -> Self {
        let policy = Policy::default();
        Self {
            namespace: policy.namespace,
            create_namespace: policy.create_namespace,
            temporary_namespace: policy.temporary_namespace,
            scope: policy.scope,
            selector: None,
            service_account_name: None,
            service_account_namespace: None,
            validation: policy.validation,
            adopt: policy.adopt,
            recreate: policy.recreate,
            drift: policy.drift,
            ignore: policy.ignore,
            update_chart_crds: None,
            wait: policy.wait,
            health: policy.health,
            timeout: Period::from_secs(policy.timeout.as_secs()),
        }
    }
}
