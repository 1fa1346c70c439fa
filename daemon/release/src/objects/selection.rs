//! Which manifests are for a cluster: by Lockstep's annotation, and by Config Sync's two.

use std::collections::BTreeMap;

use kube::core::{Selector, SelectorExt};
use lockstep_api::Reason;
use lockstep_render::Origin;
use lockstep_sync::{CLUSTER_SELECTOR, parse_selector};
use serde::Deserialize as _;
use serde_json::Value;

use crate::{build_spec::ClusterVariables, error::BuildError};

const BY_SELECTOR: &str = "configmanagement.gke.io/cluster-selector";
const BY_NAME: &str = "configsync.gke.io/cluster-name-selector";

/// What a manifest says of clusters.
#[derive(Debug)]
pub(super) enum Selection {
    /// It is only for some.
    Limits(Limits),
    /// It is a ClusterSelector of this name.
    Selector(String, Selector),
    /// It is a Cluster, which gives the cluster of this name further labels.
    Cluster(String, BTreeMap<String, String>),
}

#[derive(Debug)]
pub(super) struct Limits {
    labels: Option<Selector>,
    /// The name of a ClusterSelector.
    selector: Option<String>,
    /// The names of clusters, with commas between them.
    names: Option<String>,
    /// Its name, if it is a Namespace. For Config Sync, what is in that has its limits too.
    namespace: Option<String>,
    origin: Origin,
}

/// Whether a manifest is applied to a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Selected {
    Yes,
    ForOthers,
    /// It only serves to select.
    Never,
}

impl Selection {
    pub(super) fn of(object: &Value, origin: &Origin) -> Result<Option<Box<Self>>, BuildError> {
        let metadata = &object["metadata"];
        let name = || metadata["name"].as_str().unwrap_or_default().to_owned();
        let text = |annotation| match &metadata["annotations"][annotation] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.clone())),
            _ => Err(refuse(
                origin,
                annotation,
                "expected text, such as env=prod",
            )),
        };
        let group = object["apiVersion"]
            .as_str()
            .and_then(|it| it.split('/').next());
        let selection = match group.zip(object["kind"].as_str()) {
            Some(("configmanagement.gke.io", "ClusterSelector")) => {
                let written =
                    Option::<lockstep_api::Selector>::deserialize(&object["spec"]["selector"]);
                let written = written.map_err(|error| refuse(origin, "spec.selector", error))?;
                Self::Selector(name(), written.as_ref().map(Into::into).unwrap_or_default())
            }
            Some(("clusterregistry.k8s.io", "Cluster")) => Self::Cluster(
                name(),
                BTreeMap::deserialize(&metadata["labels"]).unwrap_or_default(),
            ),
            kind => {
                let labels = text(CLUSTER_SELECTOR)?
                    .as_deref()
                    .map(parse_selector)
                    .transpose();
                let labels = labels.map_err(|error| refuse(origin, CLUSTER_SELECTOR, error))?;
                let (selector, names) = (text(BY_SELECTOR)?, text(BY_NAME)?);
                let is_config_syncs = selector.is_some() || names.is_some();
                if labels.is_none() && !is_config_syncs {
                    return Ok(None);
                }
                let namespace = (is_config_syncs && kind == Some(("v1", "Namespace"))).then(name);
                Self::Limits(Limits {
                    labels,
                    selector,
                    names,
                    namespace,
                    origin: origin.clone(),
                })
            }
        };
        Ok(Some(selection.into()))
    }
}

/// Selects among the manifests of one build, for one cluster.
pub(super) struct Selecting<'a> {
    cluster: &'a ClusterVariables,
    /// Whether each ClusterSelector matches.
    selectors: BTreeMap<&'a str, bool>,
    /// The Namespaces that are for other clusters.
    pub(super) absent_namespaces: Vec<&'a str>,
}

impl<'a> Selecting<'a> {
    pub(super) fn new(
        all: impl Iterator<Item = &'a Selection> + Clone,
        cluster: &'a ClusterVariables,
    ) -> Result<Self, BuildError> {
        let mut labels = BTreeMap::new();
        for selection in all.clone() {
            if let Selection::Cluster(name, more) = selection
                && cluster.name.as_ref() == Some(name)
            {
                labels.clone_from(more);
            }
        }
        labels.extend(cluster.labels.clone());
        let selectors = all.clone().filter_map(|selection| match selection {
            Selection::Selector(name, selector) => Some((&**name, selector.matches(&labels))),
            _ => None,
        });
        let mut selecting = Self {
            cluster,
            selectors: selectors.collect(),
            absent_namespaces: Vec::new(),
        };
        // One Namespace may be declared twice, each time for other clusters.
        let mut namespaces = BTreeMap::<_, bool>::new();
        for selection in all {
            if let Selection::Limits(limits) = selection
                && let Some(name) = &limits.namespace
            {
                *namespaces.entry(&**name).or_default() |= selecting.admits(limits)?;
            }
        }
        namespaces.retain(|_, is_present| !*is_present);
        selecting.absent_namespaces = namespaces.into_keys().collect();
        Ok(selecting)
    }

    pub(super) fn judge(&self, selection: Option<&Selection>) -> Result<Selected, BuildError> {
        Ok(match selection {
            Some(Selection::Limits(limits)) if !self.admits(limits)? => Selected::ForOthers,
            None | Some(Selection::Limits(_)) => Selected::Yes,
            Some(Selection::Selector(..) | Selection::Cluster(..)) => Selected::Never,
        })
    }

    fn admits(&self, limits: &Limits) -> Result<bool, BuildError> {
        let by_selector = match &limits.selector {
            None => true,
            Some(name) => *self.selectors.get(&**name).ok_or_else(|| {
                refuse(
                    &limits.origin,
                    BY_SELECTOR,
                    format!("the build has no ClusterSelector {name}"),
                )
            })?,
        };
        let is_named = |names: &String| {
            names
                .split(',')
                .any(|it| self.cluster.name.as_deref() == Some(it.trim()))
        };
        Ok(by_selector
            && limits.names.as_ref().is_none_or(is_named)
            && limits
                .labels
                .as_ref()
                .is_none_or(|it| it.matches(&self.cluster.labels)))
    }
}

fn refuse(origin: &Origin, field: &str, why: impl std::fmt::Display) -> BuildError {
    BuildError::new(Reason::InvalidManifest, format!("{origin}: {field}: {why}"))
}
