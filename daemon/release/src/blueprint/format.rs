//! Format 1 of a blueprint, as JSON. Every later version must read it, so no name here may change.
//!
//! The parts that a user wrote are kept as API `v1alpha1` spells them, which is a stored format too.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use lockstep_api::{Build, NamespacedName, Period, Plan, Promotion, Source};
use lockstep_model::ResolvedImage;
use lockstep_render::{Secrets, Values};
use serde::{Deserialize, Serialize};

use super::Blueprint;
use crate::build_spec::{BuildSpec, ClusterVariables, CopiedValue, SetSpec};

type Strings<'a> = Cow<'a, BTreeMap<String, String>>;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredBlueprint<'a> {
    source: Cow<'a, Source>,
    revision: Cow<'a, str>,
    version: Cow<'a, Option<String>>,
    recipe: StoredSpec<'a>,
    #[serde(default, skip_serializing_if = "<[Plan]>::is_empty")]
    plans: Cow<'a, [Plan]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    promotion: Option<Cow<'a, Promotion>>,
}

#[derive(Serialize, Deserialize)]
struct StoredSpec<'a> {
    set: StoredSet<'a>,
    cluster: StoredCluster<'a>,
    namespace: Cow<'a, str>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredSet<'a> {
    key: StoredKey<'a>,
    build: Cow<'a, Build>,
    namespace: Cow<'a, str>,
    interval: Period,
    plan_paths: Cow<'a, [String]>,
    vars_from: BTreeMap<String, StoredValue<'a, String>>,
    values_from: Vec<StoredValue<'a, Values>>,
    #[serde(default, skip_serializing_if = "<[ResolvedImage]>::is_empty")]
    images: Cow<'a, [ResolvedImage]>,
}

#[derive(Serialize, Deserialize)]
struct StoredKey<'a> {
    namespace: Cow<'a, str>,
    name: Cow<'a, str>,
}

#[derive(Serialize, Deserialize)]
struct StoredCluster<'a> {
    name: Cow<'a, Option<String>>,
    labels: Strings<'a>,
    vars: Strings<'a>,
}

#[derive(Serialize, Deserialize)]
struct StoredValue<'a, T: Clone> {
    value: Cow<'a, T>,
    secret: bool,
}

impl<'a> StoredBlueprint<'a> {
    /// There is none for a blueprint without a source.
    pub(super) fn of(blueprint: &'a Blueprint) -> Option<Self> {
        let BuildSpec {
            set,
            cluster,
            namespace,
        } = &blueprint.spec;
        let vars = set.vars_from.iter();
        let set = StoredSet {
            key: StoredKey {
                namespace: (&set.key.namespace).into(),
                name: (&set.key.name).into(),
            },
            build: Cow::Borrowed(&set.build),
            namespace: (&set.namespace).into(),
            interval: set.interval,
            plan_paths: (&set.plan_paths).into(),
            vars_from: vars.map(|(key, it)| (key.clone(), it.into())).collect(),
            values_from: set.values_from.iter().map(Into::into).collect(),
            images: (&set.images).into(),
        };
        let cluster = StoredCluster {
            name: Cow::Borrowed(&cluster.name),
            labels: Cow::Borrowed(&cluster.labels),
            vars: Cow::Borrowed(&cluster.vars),
        };
        Some(Self {
            source: Cow::Borrowed(blueprint.source.as_deref()?),
            revision: (&blueprint.revision).into(),
            version: Cow::Borrowed(&blueprint.version),
            recipe: StoredSpec {
                set,
                cluster,
                namespace: namespace.into(),
            },
            plans: Cow::Borrowed(&blueprint.plans),
            promotion: blueprint.promotion.as_deref().map(Cow::Borrowed),
        })
    }
}

impl From<StoredBlueprint<'_>> for Blueprint {
    fn from(stored: StoredBlueprint<'_>) -> Self {
        let StoredSpec {
            set,
            cluster,
            namespace,
        } = stored.recipe;
        let vars = set.vars_from.into_iter();
        let set = SetSpec {
            key: NamespacedName::new(set.key.namespace, set.key.name),
            build: set.build.into_owned(),
            namespace: set.namespace.into(),
            interval: set.interval,
            plan_paths: set.plan_paths.into(),
            vars_from: vars.map(|(key, it)| (key, it.into())).collect(),
            values_from: set.values_from.into_iter().map(Into::into).collect(),
            images: set.images.into(),
            decrypted: Secrets::default(),
            keeps_ciphertext: false,
        };
        let cluster = ClusterVariables {
            name: cluster.name.into_owned(),
            labels: cluster.labels.into_owned(),
            vars: cluster.vars.into_owned(),
        };
        Self {
            source: Some(stored.source.into_owned().into()),
            revision: stored.revision.into(),
            version: stored.version.into_owned(),
            spec: BuildSpec {
                set: Arc::new(set),
                cluster: Arc::new(cluster),
                namespace: namespace.into(),
            },
            plans: stored.plans.into(),
            promotion: stored.promotion.map(|it| it.into_owned().into()),
        }
    }
}

impl<'a, T: Clone> From<&'a CopiedValue<T>> for StoredValue<'a, T> {
    fn from(copied: &'a CopiedValue<T>) -> Self {
        Self {
            value: Cow::Borrowed(&copied.value),
            secret: copied.secret,
        }
    }
}

impl<T: Clone> From<StoredValue<'_, T>> for CopiedValue<T> {
    fn from(stored: StoredValue<'_, T>) -> Self {
        Self {
            value: stored.value.into_owned(),
            secret: stored.secret,
        }
    }
}
