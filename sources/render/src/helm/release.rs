//! What one rendering of a chart is given.

use serde::Serialize;

use super::values::Values;
use crate::ReleaseName;

/// One rendering of a chart. Its JSON form goes into the digest.
#[derive(Default, Serialize)]
pub(crate) struct Release {
    pub(crate) name: String,
    /// Empty for Helm's default.
    pub(crate) namespace: String,
    pub(crate) values: Values,
    /// Flags for `helm template` that the caller chose, never text from a repository.
    pub(crate) flags: Vec<&'static str>,
    /// Replaces the cluster's version.
    pub(crate) kube_version: Option<String>,
    /// Added to the cluster's API versions.
    pub(crate) api_versions: Vec<String>,
}

impl Release {
    pub(super) fn id(&self) -> ReleaseName {
        let namespace = Some(&*self.namespace).filter(|it| !it.is_empty());
        ReleaseName {
            namespace: namespace.unwrap_or("default").to_owned(),
            name: self.name.clone(),
        }
    }
}
