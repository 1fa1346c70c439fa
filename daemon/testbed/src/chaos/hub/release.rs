//! A release of the set `shop`, as any of its pod templates tells it.

use std::fmt;

use serde_json::Value;

/// The annotation with the number of the commit.
pub(super) const COMMIT: &str = "example.com/commit";

/// Commits and images are numbered in the order of their publication.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Release {
    pub(super) commit: usize,
    pub(super) image: usize,
}

impl Release {
    /// That of a pod or a pod template.
    pub(super) fn of(pod: &Value) -> Option<Self> {
        let (name, _) = pod["spec"]["containers"][0]["image"]
            .as_str()?
            .split_once('@')?;
        Some(Self {
            commit: pod["metadata"]["annotations"][COMMIT]
                .as_str()?
                .parse()
                .ok()?,
            image: image_of(name.rsplit_once(':')?.1)?,
        })
    }

    /// Whether neither its commit nor its image is older than the other's.
    pub(super) fn includes(self, other: Self) -> bool {
        self.commit >= other.commit && self.image >= other.image
    }
}

pub(super) fn tag_of(image: usize) -> String {
    format!("1.0.{image}")
}

pub(super) fn image_of(tag: &str) -> Option<usize> {
    tag.strip_prefix("1.0.")?.parse().ok()
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "commit {} with image {}", self.commit, self.image)
    }
}
