//! kubectl's flags for choosing a cluster, and its rules for finding the kubeconfig.

use std::{
    env,
    path::{Path, PathBuf},
};

use kube::config::{Kubeconfig, KubeconfigError};
use lockstep_api::Label;
use lockstep_transport::{ClientEnvironment, InvalidKubeconfig, client_config};

use super::Error;

/// Which cluster to talk to, and as whom.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct KubeArgs {
    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config, else the pod's account]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub context: Option<String>,

    /// The namespace of objects that name none [default: the context's, else default]
    #[arg(short, long, help_heading = "Cluster")]
    pub namespace: Option<Label>,

    /// The user to impersonate
    #[arg(long = "as", value_name = "USER", help_heading = "Cluster")]
    pub as_user: Option<String>,

    /// A group to impersonate; may be repeated
    #[arg(
        long,
        value_name = "GROUP",
        requires = "as_user",
        help_heading = "Cluster"
    )]
    pub as_group: Vec<String>,
}

impl KubeArgs {
    /// The configuration for a client. Its `default_namespace` honours `--namespace`.
    pub async fn config(&self) -> Result<kube::Config, Error> {
        let args = self.clone();
        tokio::task::spawn_blocking(move || args.load()).await?
    }

    /// The one file that it reads and the context in that, for a daemon on this machine to use too.
    pub fn file_and_context(&self) -> Option<(PathBuf, String)> {
        let mut paths = self
            .kubeconfig
            .clone()
            .map_or_else(usual_paths, |it| vec![it]);
        paths.retain(|path| path.exists());
        let context = self
            .context
            .clone()
            .or(self.kubeconfig().ok()??.current_context)?;
        let has_context = |path: &&PathBuf| {
            read(path).is_ok_and(|it| it.contexts.iter().any(|it| it.name == context))
        };
        Some((
            std::path::absolute(paths.iter().find(has_context)?).ok()?,
            context,
        ))
    }

    fn load(&self) -> Result<kube::Config, Error> {
        let mut config = match self.kubeconfig()? {
            Some(kubeconfig) => self.choose_context(&kubeconfig)?,
            None => self.in_cluster()?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace = namespace.to_string();
        }
        if let Some(user) = &self.as_user {
            config.auth_info.impersonate = Some(user.clone());
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        Ok(config)
    }

    /// As with kubectl, a file that the flag names must exist, and one in `KUBECONFIG` need not.
    fn kubeconfig(&self) -> Result<Option<Kubeconfig>, Error> {
        if let Some(path) = &self.kubeconfig {
            return read(path).map(Some);
        }
        let mut merged: Option<Kubeconfig> = None;
        for path in usual_paths().iter().filter(|path| path.exists()) {
            let both = merged.unwrap_or_default().merge(read(path)?);
            merged = Some(both.map_err(Error::bad_input)?);
        }
        Ok(merged)
    }

    fn choose_context(&self, kubeconfig: &Kubeconfig) -> Result<kube::Config, Error> {
        let environment = ClientEnvironment::interactive();
        let config = client_config(kubeconfig, self.context.as_deref(), &environment);
        config.map_err(|error| match error {
            InvalidKubeconfig::NoCurrentContext => {
                Error::bad_input("the kubeconfig has no current context; give --context")
            }
            InvalidKubeconfig::NoContext(name) => {
                Error::bad_input(format!("the kubeconfig has no context {name:?}"))
            }
            other => Error::bad_input(other).context("use the kubeconfig"),
        })
    }

    /// The pod's account, unless the user meant another cluster: that must never fall back to this.
    fn in_cluster(&self) -> Result<kube::Config, Error> {
        let meant_another = self.context.is_some() || listed_paths().is_some();
        let own = (!meant_another).then(kube::Config::incluster);
        own.and_then(Result::ok).ok_or_else(|| {
            let paths = usual_paths();
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            Error::bad_input(format!(
                "there is no kubeconfig at {}; give --kubeconfig or set KUBECONFIG",
                paths.join(" or ")
            ))
        })
    }
}

fn listed_paths() -> Option<Vec<PathBuf>> {
    let list = env::var_os("KUBECONFIG").filter(|list| !list.is_empty())?;
    Some(env::split_paths(&list).collect())
}

fn usual_paths() -> Vec<PathBuf> {
    let home = || env::home_dir().unwrap_or_else(|| "~".into());
    listed_paths().unwrap_or_else(|| vec![home().join(".kube/config")])
}

fn read(path: &Path) -> Result<Kubeconfig, Error> {
    Kubeconfig::read_from(path).map_err(|error| {
        let cause = match error {
            KubeconfigError::ReadConfig(cause, _) => Error::bad_input(cause),
            // The parser's message quotes the text, which holds credentials.
            _ => Error::bad_input("it is not valid YAML of that kind"),
        };
        cause.context(format_args!("read the kubeconfig {}", path.display()))
    })
}
