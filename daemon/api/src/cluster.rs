//! TargetCluster: how to reach one cluster, and who may use it.

use std::{collections::BTreeMap, path::PathBuf};

use lockstep_model::Account;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{
    CloudClusterName, FieldError, HttpsUrl, Identity, KeyRef, Label, Name, Provider, Resource,
    ResourceSpec, TargetClusterStatus, Text, rule::Rule,
};

const ONE_WAY: Rule = Rule::new(
    "[has(self.kubeconfig), has(self.inCluster), has(self.cloud), has(self.server)].filter(is_set, is_set).size() == 1",
    "give exactly one of kubeconfig, inCluster, cloud and server",
);
const OWN_CLOUD: Rule = Rule::new(
    "self.identity.provider == (self.name.startsWith('arn:') ? 'AWS' : self.name.startsWith('/') ? 'Azure' : 'GCP')",
    "cloud.identity.provider must be the cloud that cloud.name is of",
);
const ONE_KUBECONFIG: Rule = Rule::new(
    "has(self.secretRef) != has(self.path)",
    "kubeconfig needs exactly one of secretRef and path",
);

/// A cluster that sets can be applied to.
pub type TargetCluster = Resource<TargetClusterSpec>;

/// How to reach a cluster, and who may use it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WireSpec", into = "WireSpec")]
pub struct TargetClusterSpec {
    /// Where the address and credentials come from.
    pub access: Access,
    /// The namespace of the cluster that holds the inventories.
    pub inventory_namespace: Label,
    /// The namespaces that every request stays inside; empty for all.
    pub namespaces: Vec<Label>,
    /// The other namespaces of the hub whose sets may use this cluster.
    pub grants: Vec<Grant>,
    /// Variables, which win over those of a set.
    pub vars: BTreeMap<String, String>,
    /// Whether every write to the cluster is stopped.
    pub paused: bool,
}

/// Where a cluster's address and credentials come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    /// A kubeconfig in a Secret.
    Secret {
        /// The Secret; the usual key is `value`.
        secret_ref: KeyRef,
        /// The context to use instead of the current one.
        context: Option<Text>,
    },
    /// A kubeconfig in a file.
    File {
        /// The file. The `--config` loader has joined it to the folder of the manifest.
        path: PathBuf,
        /// The context to use, where the file has several.
        context: Option<Text>,
    },
    /// The daemon's own cluster and account.
    InCluster,
    /// The cloud that runs it.
    Cloud(CloudCluster),
    /// Its address, and the hub's tokens.
    Server(TrustingServer),
    /// Nowhere, as the manifest is invalid for this reason. Nothing parses to this.
    Invalid(String),
}

/// An EKS, GKE or AKS cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [OWN_CLOUD]))]
pub struct CloudCluster {
    /// Its ARN, `projects/PROJECT/locations/LOCATION/clusters/NAME`, or its resource id.
    pub name: CloudClusterName,
    /// Who looks it up and logs in to it.
    pub identity: Identity,
}

impl CloudCluster {
    fn is_of_its_provider(&self) -> bool {
        self.name.starts_with(match self.identity.provider {
            Provider::Aws => "arn:",
            Provider::Gcp => "projects/",
            Provider::Azure => "/",
        })
    }
}

/// A cluster that trusts the tokens of the hub's ServiceAccounts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrustingServer {
    /// Its API server. The tokens have the audience `lockstep:` followed by this.
    pub address: HttpsUrl,
    /// Its certificate authority, as PEM. Without one, the system's are trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate_authority: Option<String>,
    /// The ServiceAccount in this namespace of the hub whose token is sent.
    pub service_account_name: Name,
}

/// Lets the sets of another namespace use this cluster, as one account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Grant {
    /// The namespace whose sets may use this cluster.
    pub from: Label,
    /// The account on this cluster that makes every request about their objects.
    #[serde(deserialize_with = "checked_account")]
    #[schemars(with = "WireAccount")]
    pub service_account: Account,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WireAccount {
    /// The ServiceAccount's namespace.
    namespace: Label,
    /// The ServiceAccount's name.
    name: Name,
}

fn checked_account<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Account, D::Error> {
    let WireAccount { namespace, name } = WireAccount::deserialize(deserializer)?;
    Ok(Account {
        namespace: namespace.into(),
        name: name.into(),
    })
}

impl ResourceSpec for TargetClusterSpec {
    type Status = TargetClusterStatus;

    const KIND: &'static str = "TargetCluster";
    const PLURAL: &'static str = "targetclusters";

    fn check(&self) -> Result<(), FieldError> {
        FieldError::unless_unique(&"spec.grants".into(), self.grants.iter().map(|g| &*g.from))
    }

    /// A cluster that cannot be reached. Left out, it would let its sets be ready without it, and
    /// their later waves start.
    fn placeholder(spec: &Value, error: &FieldError) -> Option<Self> {
        let grants = spec["grants"].as_array().into_iter().flatten();
        Some(Self {
            access: Access::Invalid(error.to_string()),
            inventory_namespace: default_inventory_namespace(),
            namespaces: Vec::new(),
            grants: grants.flat_map(Grant::deserialize).collect(),
            vars: BTreeMap::new(),
            paused: false,
        })
    }
}

/// How to reach a cluster, and who may use it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_WAY]))]
struct WireSpec {
    /// The kubeconfig that reaches the cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kubeconfig: Option<WireKubeconfig>,
    /// Set to `{}` for the cluster that the daemon runs in. Allowed only in the daemon's own
    /// namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    in_cluster: Option<InCluster>,
    /// An EKS, GKE or AKS cluster, by its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cloud: Option<CloudCluster>,
    /// A cluster that trusts the tokens of the hub's ServiceAccounts, by its address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    server: Option<TrustingServer>,
    /// The namespace of the cluster that holds the inventories. It is created when missing.
    #[serde(default = "default_inventory_namespace")]
    inventory_namespace: Label,
    /// When given, every read, watch and write stays inside these namespaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    namespaces: Vec<Label>,
    /// The other namespaces whose sets may use this cluster, each as one account.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["from"]))]
    grants: Vec<Grant>,
    /// Values for `${vars.KEY}` on this cluster. They win over those of a set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    vars: BTreeMap<String, String>,
    /// Stops every write to this cluster, drift repair included.
    #[serde(default)]
    paused: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_KUBECONFIG]))]
struct WireKubeconfig {
    /// The Secret that holds the kubeconfig, by default under `value`, `value.yaml` or `kubeconfig`.
    /// One of Argo CD's cluster Secrets does too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret_ref: Option<KeyRef>,
    /// A kubeconfig file on the daemon's machine. With `--config`, it may be relative to this
    /// manifest or start with `~/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path: Option<Text>,
    /// The context to use. A Secret's default is its current one. A file whose contexts differ in
    /// their cluster or user needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<Text>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InCluster {}

fn default_inventory_namespace() -> Label {
    "lockstep-system".parse().expect("it is a DNS label")
}

impl TryFrom<WireSpec> for TargetClusterSpec {
    type Error = &'static str;

    fn try_from(wire: WireSpec) -> Result<Self, Self::Error> {
        let access = match (wire.kubeconfig, wire.in_cluster, wire.cloud, wire.server) {
            (
                Some(WireKubeconfig {
                    secret_ref,
                    path,
                    context,
                }),
                None,
                None,
                None,
            ) => match (secret_ref, path) {
                (Some(secret_ref), None) => Access::Secret {
                    secret_ref,
                    context,
                },
                (None, Some(path)) => Access::File {
                    path: path.as_str().into(),
                    context,
                },
                _ => return Err(ONE_KUBECONFIG.message),
            },
            (None, Some(InCluster {}), None, None) => Access::InCluster,
            (None, None, Some(cloud), None) if cloud.is_of_its_provider() => Access::Cloud(cloud),
            (None, None, Some(_), None) => return Err(OWN_CLOUD.message),
            (None, None, None, Some(server)) => Access::Server(server),
            _ => return Err(ONE_WAY.message),
        };
        Ok(Self {
            access,
            inventory_namespace: wire.inventory_namespace,
            namespaces: wire.namespaces,
            grants: wire.grants,
            vars: wire.vars,
            paused: wire.paused,
        })
    }
}

impl From<TargetClusterSpec> for WireSpec {
    fn from(spec: TargetClusterSpec) -> Self {
        let in_cluster = (spec.access == Access::InCluster).then_some(InCluster {});
        let (mut cloud, mut server) = (None, None);
        let kubeconfig = match spec.access {
            Access::Secret {
                secret_ref,
                context,
            } => Some(WireKubeconfig {
                secret_ref: Some(secret_ref),
                path: None,
                context,
            }),
            Access::File { path, context } => {
                let path = path.to_string_lossy().parse().ok();
                Some(WireKubeconfig {
                    secret_ref: None,
                    path,
                    context,
                })
            }
            Access::Cloud(given) => {
                cloud = Some(given);
                None
            }
            Access::Server(given) => {
                server = Some(given);
                None
            }
            Access::InCluster | Access::Invalid(_) => None,
        };
        Self {
            kubeconfig,
            in_cluster,
            cloud,
            server,
            inventory_namespace: spec.inventory_namespace,
            namespaces: spec.namespaces,
            grants: spec.grants,
            vars: spec.vars,
            paused: spec.paused,
        }
    }
}
