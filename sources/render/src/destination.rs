//! What a chart can find out about the cluster that it is rendered for.

use std::{collections::BTreeMap, fmt};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::Value;

use crate::Secrets;

/// What charts are rendered for.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    /// No cluster: as by `helm template`.
    Nowhere,
    /// Any cluster, as a first install on which `lookup` finds nothing. A chart that fails on that
    /// account is left out, and left to the rendering for each cluster.
    Draft,
    /// One cluster.
    Cluster(&'a ClusterState),
}

/// What is known of one cluster.
#[derive(Clone, Debug, Default)]
pub struct ClusterState {
    /// How far each chart's release is there. One that is not listed is being installed.
    pub revisions: BTreeMap<ReleaseName, Revision>,
    /// What it has answered so far, in JSON; `None` for "not found".
    pub answers: BTreeMap<Lookup, Option<Bytes>>,
}

/// What tells one chart's release from the others on a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseName {
    /// `.Release.Namespace`.
    pub namespace: String,
    /// `.Release.Name`.
    pub name: String,
}

/// Where a release is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    /// `.Release.Revision`.
    pub number: u32,
    /// `.Release.IsInstall`, and not `.Release.IsUpgrade`.
    pub is_install: bool,
}

/// The arguments of one call of `lookup`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lookup {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// `None` for all namespaces. It may be given for a kind that has none.
    pub namespace: Option<String>,
    /// `None` for a list.
    pub name: Option<String>,
}

/// What a chart can ask about a cluster's APIs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// Such as `v1.34.3`.
    pub version: String,
    /// Such as `apps/v1` and `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

/// What the cluster has to be asked before a build can go on. No build waits for a cluster: it
/// ends with the question, and is repeated with the answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// Its [`Capabilities`].
    Capabilities,
    /// These, in the order of their calls. Each after the first rests on the guess that the earlier
    /// ones find nothing, so the chart may turn out not to ask it.
    Lookups(Vec<Lookup>),
}

impl ClusterState {
    /// Adds the values of the Secrets that `lookups` have found.
    pub fn add_secrets<'a>(
        &self,
        lookups: impl Iterator<Item = &'a Lookup>,
        secrets: &mut Secrets,
    ) {
        let of_secrets = lookups.filter(|it| it.kind == "Secret");
        for answer in of_secrets.filter_map(|it| self.answers.get(it)?.as_ref()) {
            let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
            let objects = answer["items"].as_array().into_iter().flatten();
            let data = objects
                .chain([&answer])
                .filter_map(|it| it["data"].as_object());
            for encoded in data
                .flat_map(|data| data.values())
                .filter_map(Value::as_str)
            {
                let value = BASE64_STANDARD.decode(encoded).unwrap_or_default();
                secrets.add(str::from_utf8(&value).unwrap_or(encoded));
            }
        }
    }
}

impl<'a> Destination<'a> {
    /// What is known of its cluster, if it is one.
    pub fn state(self) -> Option<&'a ClusterState> {
        match self {
            Self::Cluster(state) => Some(state),
            Self::Nowhere | Self::Draft => None,
        }
    }

    pub(crate) fn revision_of(self, release: &ReleaseName) -> Revision {
        let known = self.state().and_then(|it| it.revisions.get(release));
        known.copied().unwrap_or(Revision::FIRST)
    }
}

impl Revision {
    /// That of a first install.
    pub const FIRST: Self = Self {
        number: 1,
        is_install: true,
    };
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [namespace, name] = [&self.namespace, &self.name].map(|it| it.as_deref().unwrap_or(""));
        let (api_version, kind) = (&self.api_version, &self.kind);
        write!(f, "lookup {api_version:?} {kind:?} {namespace:?} {name:?}")
    }
}
