//! `lockstep run`: the daemon.

mod hub;

use std::{env, path::PathBuf};

use futures::FutureExt;
use lockstep_api::FleetPolicy;
use lockstep_controller::{Controller, Inspector, Replica, TriggerFiles};
use lockstep_fetch::Fetcher;
use lockstep_generator::Generators;
use lockstep_metrics::Metrics;
use lockstep_release::{BuildOptions, ReleaseBuilder, SealingKey};
use lockstep_review::Reviewer;
use lockstep_serve::{
    http::{Backend, ServeArgs},
    notify::Notifier,
    webhooks::WebhookArgs,
};
use lockstep_sign_in::SessionKey;
use lockstep_specs::{ConfigFolder, ConfigWatch, Rules, SpecLocation};
use lockstep_status::StatusStore;
use lockstep_sync::{Policy, ShortDigest};
use tokio::sync::watch;

use self::hub::HubArgs;
use super::{Error, health::HealthRulesArgs, input::CacheArgs, signal::on_signal};

/// Run the daemon, which keeps clusters equal to their sources
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep run --config ./fleet --listen 127.0.0.1:8080
  lockstep run --hub --require-service-account")]
#[command(group = clap::ArgGroup::new("specs").args(["config", "hub"]).required(true))]
pub struct Args {
    /// Read RootSyncSets, TargetClusters, SetGenerators, Secrets and ConfigMaps from this folder, and reload them
    #[arg(long, value_name = "DIR")]
    config: Option<PathBuf>,

    /// Watch the same kinds in the cluster of the kubeconfig, and write their status there
    #[arg(long, conflicts_with = "key_file")]
    hub: bool,

    /// Refuse any set that would not act as a ServiceAccount
    #[arg(long)]
    require_service_account: bool,

    #[command(flatten)]
    hooks: WebhookArgs,

    #[command(flatten)]
    cache: CacheArgs,

    #[command(flatten)]
    build: BuildOptions,

    /// The key that seals the releases kept in inventories; made when missing [default: ~/.local/state/lockstep/key]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,

    /// Namespaces in which a set with `scope: Namespace` prunes nothing
    #[arg(long, value_name = "NAMES", value_delimiter = ',', default_values_t = Policy::default().protected_namespaces)]
    protected_namespaces: Vec<String>,

    #[command(flatten)]
    health: HealthRulesArgs,

    #[command(flatten)]
    serve: ServeArgs,

    #[command(flatten)]
    on_hub: HubArgs,
}

/// Where the specs come from.
enum Origin {
    Folder(PathBuf, ConfigWatch),
    Hub(Box<Replica>),
}

pub async fn run(args: Args) -> Result<(), Error> {
    let shutdown = on_signal()?;
    let policy = FleetPolicy {
        protected_namespaces: args.protected_namespaces.clone(),
        health_rules: args.health.load()?,
    };
    let (status, metrics) = (StatusStore::default(), Metrics::new());
    let (origin, fetcher) = args.origin(&status, &metrics).await?;
    let notifier = Notifier {
        dashboard: args.serve.dashboard_url.clone(),
        status: status.clone(),
        metrics: metrics.clone(),
    };
    let (inspector, session_key) = (
        Inspector::new(&fetcher, args.build.clone()),
        SessionKey::default(),
    );
    let reconcile = async |specs: watch::Receiver<_>, location, key: SealingKey, permit| {
        session_key.derive_from(key.to_text().as_bytes());
        let controller = Controller {
            status: status.clone(),
            metrics: metrics.clone(),
            fetcher: fetcher.clone(),
            builder: ReleaseBuilder::new(fetcher.clone(), args.build.clone()),
            key,
            policy: policy.clone(),
            permit,
            trigger_files: args.trigger_files(),
            inspector: inspector.clone(),
        };
        let dashboard = args
            .serve
            .dashboard_url
            .as_ref()
            .map(|it| it.as_str().trim_end_matches('/').to_owned());
        let generators = Generators {
            fetcher: fetcher.clone(),
            status: status.clone(),
            location,
            dashboard: dashboard.clone(),
        };
        let reviewer = Reviewer {
            fetcher: fetcher.clone(),
            build: args.build.clone(),
            policy: policy.clone(),
            status: status.clone(),
            dashboard,
        };
        tokio::join!(
            shutdown.run_until_cancelled(generators.run(specs.clone())),
            shutdown.run_until_cancelled(reviewer.run(specs.clone())),
            notifier.run(specs.clone(), &shutdown),
            controller.run(specs, shutdown.clone())
        );
    };
    let (location, work) = match origin {
        Origin::Folder(folder, config) => {
            let key = SealingKey::from_file(&args.key_file()?).map_err(Error::bad_input)?;
            metrics.set_leader(true);
            let location = SpecLocation::Folder(folder);
            let work = {
                let location = location.clone();
                async move { reconcile(config.specs(), location, key, None).await }
            };
            (location, work.boxed_local())
        }
        Origin::Hub(replica) => (
            SpecLocation::Hub(replica.hub.clone()),
            replica.run(&shutdown, reconcile).boxed_local(),
        ),
    };
    let backend = Backend {
        location,
        inspector: inspector.clone(),
    };
    let server = args
        .serve
        .bind(backend, session_key.clone())
        .await
        .map_err(Error::bad_input)?;
    let hooks = args.hooks.bind().await.map_err(Error::bad_input)?;
    tokio::join!(
        work,
        hooks.serve(fetcher.clone(), shutdown.clone()),
        server.serve(status.clone(), metrics.clone(), shutdown.clone())
    );
    Ok(())
}

impl Args {
    /// Whoever writes a folder is the operator. Those who write to a hub get nothing of this machine.
    async fn origin(
        &self,
        status: &StatusStore,
        metrics: &Metrics,
    ) -> Result<(Origin, Fetcher), Error> {
        let rules = Rules {
            require_service_account: self.require_service_account,
            ..Rules::default()
        };
        let Some(folder) = &self.config else {
            let replica = self
                .on_hub
                .replica(rules, status.clone(), metrics.clone())
                .await?;
            let identities = replica.hub.identities(Some(replica.namespace.clone()));
            return Ok((
                Origin::Hub(replica.into()),
                self.on_hub.allow.fetcher(&self.cache, identities),
            ));
        };
        let config = ConfigFolder::load(folder).map_err(Error::bad_input)?;
        if config.specs().sets.is_empty() && config.specs().generators.is_empty() {
            tracing::warn!(folder = %folder.display(), "the configuration has no RootSyncSet yet");
        }
        let views = status.clone();
        let config = config.watch(rules, move |set| views.set(set).is_some());
        Ok((Origin::Folder(folder.clone(), config), self.cache.fetcher()))
    }

    /// Beside the key, and apart for each configuration folder, as daemons may share a key.
    fn trigger_files(&self) -> Option<TriggerFiles> {
        let config = std::path::absolute(self.config.as_ref()?).ok()?;
        let name = ShortDigest::of_bytes(config.as_os_str().as_encoded_bytes()).short();
        let folder = self.key_file().ok()?.with_file_name("triggers");
        Some(TriggerFiles(folder.join(name)))
    }

    fn key_file(&self) -> Result<PathBuf, Error> {
        let state = env::var_os("XDG_STATE_HOME")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let file = self
            .key_file
            .clone()
            .or_else(|| Some(state?.join("lockstep/key")));
        file.ok_or_else(|| {
            Error::bad_input("there is no home folder to keep the key in; give --key-file")
        })
    }
}
