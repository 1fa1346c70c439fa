//! How objects are named, and how one refers to another.

use std::{fmt, ops::Deref};

use internment::ArcIntern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Name, Text};

/// The identity of an object among those of its kind, shown as `namespace/name`.
///
/// Each target holds a dozen of them. Equal ones share one allocation.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "NameParts")]
pub struct NamespacedName(ArcIntern<NameParts>);

/// What a [`NamespacedName`] consists of.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NameParts {
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl NamespacedName {
    /// The object `name` in `namespace`.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self::from(NameParts {
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

impl From<NameParts> for NamespacedName {
    fn from(parts: NameParts) -> Self {
        Self(ArcIntern::new(parts))
    }
}

impl Deref for NamespacedName {
    type Target = NameParts;

    fn deref(&self) -> &NameParts {
        &self.0
    }
}

impl Serialize for NamespacedName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        NameParts::serialize(self, serializer)
    }
}

impl fmt::Debug for NamespacedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NamespacedName({self})")
    }
}

impl fmt::Display for NamespacedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A Secret or ConfigMap in the same namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NameRef {
    /// The name of the Secret or ConfigMap.
    pub name: Name,
}

/// One key of a Secret or ConfigMap in the same namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRef {
    /// The name of the Secret or ConfigMap.
    pub name: Name,
    /// The key to read, where it is not the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Text>,
}
