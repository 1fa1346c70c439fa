//! What the commands share that work on one cluster directly, with no daemon.

mod flags;
pub(super) mod hooks;
pub(super) mod progress;
pub(super) mod tell;
pub(super) mod wait;

use std::{str::FromStr, sync::Arc, time::Duration};

use lockstep_sync::{Cluster, ClusterOptions, Desired, Policy, Release, SetId, Target};

use self::flags::PolicyArgs;
use super::{Error, input::BuildArgs, kube::KubeArgs};
use crate::{
    api::{InvalidText, Label, Name},
    build::Built,
    release,
};

/// Even with a short `--timeout`, a cluster has this long to give its first answers.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);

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
pub struct Site {
    pub cluster: Cluster,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// The context or the server, for a person to recognise.
    pub name: String,
    inventory_namespace: Label,
}

impl ClusterArgs {
    /// Reads the kubeconfig, and sends nothing yet.
    pub async fn site(&self) -> Result<Site, Error> {
        let config = self.kube.config().await?;
        let server = || lockstep_fetch::redact_url(&config.cluster_url.to_string()).to_string();
        Ok(Site {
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

impl Site {
    /// Reads the inventory of `set`, which need not exist.
    pub async fn open(&self, set: &SetId, policy: Policy) -> Result<Target, Error> {
        let patience = policy.timeout.max(LEAST_PATIENCE);
        let opening = Target::open(&self.cluster, set.clone(), policy);
        let opened = tokio::time::timeout(patience, opening).await.map_err(|_| {
            Error::timed_out(format!("{} gave no answer in {patience:?}", self.name))
        })?;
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

/// A sync that is ready to be made, or previewed.
pub struct Prepared {
    pub set: SetId,
    pub site: Site,
    pub built: Arc<Built>,
    pub desired: Desired,
    pub target: Target,
}

impl SyncArgs {
    /// Builds `source` as a daemon would, and reads the inventory. Writes nothing.
    pub async fn prepare(&self, source: &str, policy: &mut Policy) -> Result<Prepared, Error> {
        let (set, site) = (self.set.id(), self.cluster.site().await?);
        // The first random byte of a process costs tens of milliseconds, in which aws-lc gathers
        // entropy. That passes beside the build here, and not in the TLS handshake after it.
        tokio::task::spawn_blocking(|| aws_lc_rs::rand::fill(&mut [0]));
        let building = self
            .build
            .build(source, &set.name, &site.namespace, Some(&site.cluster));
        let (loaded, built) = Box::pin(building).await?;
        policy.namespace.clone_from(&built.namespace);
        Ok(Prepared {
            target: site.open(&set, policy.clone()).await?,
            desired: desired(&loaded.snapshot, &built),
            set,
            site,
            built,
        })
    }
}

/// The objects of `built` as a release of their own.
pub fn desired(snapshot: &lockstep_fetch::Snapshot, built: &Built) -> Desired {
    Desired {
        objects: Arc::clone(&built.objects),
        release: Release {
            id: release::id_of([&*built.input_digest]),
            input_digest: built.input_digest.clone(),
            revision: snapshot.revision.to_string(),
            version: snapshot.version.clone(),
            recipe: None,
        },
    }
}
