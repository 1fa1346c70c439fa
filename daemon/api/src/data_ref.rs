//! `varsFrom` and `valuesFrom`: the Secrets and ConfigMaps that a build reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KeyRef, NameRef, ValuePath, rule::Rule};

const ONE_REF: Rule = Rule::new(
    "has(self.secretRef) != has(self.configMapRef)",
    "give exactly one of secretRef and configMapRef",
);

/// A Secret or a ConfigMap to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DataRef<R> {
    /// A Secret, whose values are never shown.
    Secret(R),
    /// A ConfigMap.
    ConfigMap(R),
}

/// A Secret or ConfigMap whose keys become variables.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "VarsRef", into = "VarsRef")]
pub struct VarsFrom {
    /// Where they are.
    pub data: DataRef<NameRef>,
    /// Whether it may be missing.
    pub optional: bool,
}

/// A Secret or ConfigMap that holds chart values; the usual key is `values.yaml`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "ValuesRef", into = "ValuesRef")]
pub struct ValuesFrom {
    /// Where they are.
    pub data: DataRef<KeyRef>,
    /// The path of the one value that it holds, if it is not a file of them.
    pub target_path: Option<ValuePath>,
    /// Whether it may be missing.
    pub optional: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_REF]))]
struct VarsRef {
    /// A Secret in the set's namespace. Its values are never shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_ref: Option<NameRef>,
    /// A ConfigMap in the set's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    config_map_ref: Option<NameRef>,
    /// Builds without it while it does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_REF]))]
struct ValuesRef {
    /// A Secret in the set's namespace. Its values are never shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_ref: Option<KeyRef>,
    /// A ConfigMap in the set's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    config_map_ref: Option<KeyRef>,
    /// Takes the key's content as the one value at this path, such as `auth.password`. It wins over
    /// all other values.
    #[serde(skip_serializing_if = "Option::is_none")]
    target_path: Option<ValuePath>,
    /// Builds without it while it does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
}

impl<R> DataRef<R> {
    fn of(secret: Option<R>, config_map: Option<R>) -> Result<Self, &'static str> {
        match (secret, config_map) {
            (Some(secret), None) => Ok(Self::Secret(secret)),
            (None, Some(config_map)) => Ok(Self::ConfigMap(config_map)),
            _ => Err(ONE_REF.message),
        }
    }

    fn into_fields(self) -> (Option<R>, Option<R>) {
        match self {
            Self::Secret(secret) => (Some(secret), None),
            Self::ConfigMap(config_map) => (None, Some(config_map)),
        }
    }
}

impl TryFrom<VarsRef> for VarsFrom {
    type Error = &'static str;

    fn try_from(wire: VarsRef) -> Result<Self, Self::Error> {
        Ok(Self {
            data: DataRef::of(wire.secret_ref, wire.config_map_ref)?,
            optional: wire.optional,
        })
    }
}

impl From<VarsFrom> for VarsRef {
    fn from(VarsFrom { data, optional }: VarsFrom) -> Self {
        let (secret_ref, config_map_ref) = data.into_fields();
        Self {
            secret_ref,
            config_map_ref,
            optional,
        }
    }
}

impl TryFrom<ValuesRef> for ValuesFrom {
    type Error = &'static str;

    fn try_from(wire: ValuesRef) -> Result<Self, Self::Error> {
        Ok(Self {
            data: DataRef::of(wire.secret_ref, wire.config_map_ref)?,
            target_path: wire.target_path,
            optional: wire.optional,
        })
    }
}

impl From<ValuesFrom> for ValuesRef {
    fn from(
        ValuesFrom {
            data,
            target_path,
            optional,
        }: ValuesFrom,
    ) -> Self {
        let (secret_ref, config_map_ref) = data.into_fields();
        Self {
            secret_ref,
            config_map_ref,
            target_path,
            optional,
        }
    }
}
