//! The images that a release has followed.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a followed image was resolved to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ResolvedImage {
    /// The image's name in the manifests.
    pub name: String,
    /// The repository that it was found in.
    pub repository: String,
    /// The tag that was chosen.
    pub tag: String,
    /// What the tag pointed to.
    pub digest: String,
}

impl fmt::Display for ResolvedImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            repository,
            tag,
            digest,
            ..
        } = self;
        write!(f, "{repository}:{tag}@{digest:.19}")
    }
}
