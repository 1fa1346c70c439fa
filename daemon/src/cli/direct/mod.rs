//! What the commands share that work on one cluster directly, with no daemon.

pub(super) mod console;
mod flags;
pub(super) mod progress;
pub(super) mod tell;
pub(super) mod wait;

use std::{fmt, str::FromStr, sync::Arc, time::Duration};

use lockstep_api::{InvalidText, Label, Name};
use lockstep_release::{DeployOptions, Deployer, TargetRelease};
use lockstep_sync::{Cluster, ClusterOptions, Policy, SetId};
use tokio_util::sync::CancellationToken;

use self::flags::PolicyArgs;
use super::{
    Error,
    input::{BuildArgs, build_error},
    kube::KubeArgs,
};

/// Even with a short `--timeout`, a cluster has this long to give its first answers.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(30);

/// A set as the user names it: `NAME`, or `NAMESPACE/NAME`.
#[derive(Debug, Clone)]
pub struct SetName {
    namespace: Option<Label>,
    name: Name,
}

impl SetName {
    pub const HELP: &str = "The set: NAME, or NAMESPACE/NAME for one outside the namespace default";

    /// The set, in `namespace` unless it names its own.
    pub fn id_in(&self, namespace: &str) -> SetId {
        SetId::new(self.namespace.as_deref().unwrap_or(namespace), &*self.name)
    }

    /// The set on a cluster, where `--namespace` is about its objects and not about itself.
    pub fn id(&self) -> SetId {
        self.id_in("default")
    }
}

impl fmt::Display for SetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace
            .iter()
            .try_for_each(|it| write!(f, "{it}/"))?;
        self.name.fmt(f)
    }
}

impl FromStr for SetName {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let (namespace, name) = match text.split_once('/') {
            Some((namespace, name)) => (Some(namespace.parse()?), name),
            None => (None, text),
        };
        Ok(Self {
            namespace,
            name: name.parse()?,
        })
    }
}

/// The cluster, and where its inventories are.
#[derive(Debug, clap::Args)]
pub struct ClusterArgs {
    #[command(flatten)]
    pub kube: KubeArgs,

    /// The namespace that holds the inventories
    #[arg(
        long,
        value_name = "NAMESPACE",
        default_value = "lockstep-system",
        help_heading = "Cluster"
    )]
    pub inventory_namespace: Label,
}

/// A cluster that a command works on.
pub struct ConnectedCluster {
    pub cluster: Cluster,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// The context or the server, for a person to recognise.
    pub name: String,
    inventory_namespace: Label,
}

impl ClusterArgs {
    /// Reads the kubeconfig, and sends nothing yet.
    pub async fn connect(&self) -> Result<ConnectedCluster, Error> {
        let config = self.kube.config().await?;
        let server = || lockstep_fetch::redact_url(&config.cluster_url.to_string()).to_string();
        Ok(ConnectedCluster {
            namespace: config.default_namespace.clone(),
            name: self.kube.context.clone().unwrap_or_else(server),
            inventory_namespace: self.inventory_namespace.clone(),
            cluster: Cluster::new(ClusterOptions {
                inventory_namespace: self.inventory_namespace.to_string(),
                ..ClusterOptions::new(config)
            }),
        })
    }
}

impl ConnectedCluster {
    /// Reads the inventory of `set`, which need not exist.
    pub async fn open(&self, set: &SetId, policy: Arc<Policy>) -> Result<Deployer, Error> {
        let limit = policy.timeout.max(SHORTEST_TIMEOUT);
        let opening = Deployer::open(&self.cluster, set.clone(), policy, None);
        let opened = tokio::time::timeout(limit, opening)
            .await
            .map_err(|_| Error::timed_out(format!("{} gave no answer in {limit:?}", self.name)))?;
        Ok(opened?)
    }

    /// The error for a set that has no inventory here.
    pub fn lacks(&self, set: &SetId) -> Error {
        Error::failed(format!(
            "{set} has no inventory in the namespace {}; `lockstep get inventories` lists those that do",
            self.inventory_namespace
        ))
    }
}

/// All that shapes a sync from the command line, but for its source.
#[derive(Debug, clap::Args)]
pub struct SyncArgs {
    #[arg(value_name = "NAME", help = SetName::HELP)]
    pub set: SetName,

    #[command(flatten)]
    pub build: BuildArgs,

    #[command(flatten)]
    pub policy: PolicyArgs,

    #[command(flatten)]
    pub cluster: ClusterArgs,
}

/// A release that is ready to be deployed, or previewed.
pub struct Prepared {
    pub cluster_name: String,
    pub release: Arc<TargetRelease>,
    pub deployer: Deployer,
}

impl SyncArgs {
    /// Reads the inventory, and builds `source` as a daemon would. Writes nothing.
    pub async fn prepare(&self, source: &str, policy: &Policy) -> Result<Prepared, Error> {
        let (set, connected) = (self.set.id(), self.cluster.connect().await?);
        // The first random byte of a process costs tens of milliseconds, in which aws-lc gathers
        // entropy. That passes beside the build here, and not in the TLS handshake after it.
        tokio::task::spawn_blocking(|| aws_lc_rs::rand::fill(&mut [0]));
        let cluster = Some(&connected.cluster);
        let release = Box::pin(
            self.build
                .build(source, &set.name, &connected.namespace, cluster),
        )
        .await?;
        let policy = Arc::new(Policy {
            namespace: release.objects.namespace.clone(),
            ..policy.clone()
        });
        let mut deployer = connected.open(&set, policy.clone()).await?;
        let cancel = CancellationToken::new();
        let render = deployer.render(&release, DeployOptions::of_command(&policy, &cancel));
        let release = render.await.map_err(build_error)?;
        self.build.warn_of(&release.objects);
        Ok(Prepared {
            deployer,
            cluster_name: connected.name,
            release,
        })
    }
}
