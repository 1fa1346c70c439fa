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
    /// The tag that was chosen. It is empty where a promoted image had only a digest.
    pub tag: String,
    /// What the tag pointed to. It is empty where a promoted image had only a tag.
    pub digest: String,
}

impl fmt::Display for ResolvedImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |mark, text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!("{mark}{text}")
            }
        };
        write!(
            f,
            "{}{}{:.20}",
            self.repository,
            part(':', &self.tag),
            part('@', &self.digest)
        )
    }
}
