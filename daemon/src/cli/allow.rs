//! What the specs on a hub, which others write, may use of this machine.

use lockstep_fetch::{Fetcher, Options};
use lockstep_identity::Identities;
use lockstep_specs::SpecRestrictions;

use super::input::CacheArgs;

/// The exceptions to "nothing".
#[derive(Debug, clap::Args)]
pub struct AllowArgs {
    /// Let specs read this machine: Directory and file:// sources, and files for kubeconfigs
    #[arg(long = "allow-local-files", id = "allow_local_files")]
    local_files: bool,

    /// Let kubeconfigs run this exec plugin: a command, and the arguments that must come first
    #[arg(
        long = "allow-exec-plugin",
        id = "allow_exec_plugin",
        value_name = "COMMAND"
    )]
    exec_plugins: Vec<String>,

    /// Let kubeconfigs set this environment variable for an exec plugin
    #[arg(long = "allow-exec-env", id = "allow_exec_env", value_name = "NAME")]
    exec_env: Vec<String>,
}

impl AllowArgs {
    /// The rules, under which only the TargetClusters of `own_namespace` may be `inCluster`.
    pub fn confinement(&self, own_namespace: String) -> SpecRestrictions {
        SpecRestrictions {
            own_namespace,
            local_files: self.local_files,
            exec_plugins: self.exec_plugins.clone(),
            exec_env: self.exec_env.clone(),
        }
    }

    /// A fetcher that uses none of this user's credentials.
    pub fn fetcher(&self, cache: &CacheArgs, identities: Identities) -> Fetcher {
        Fetcher::new(Options {
            local_sources: self.local_files,
            identities,
            ..Options::for_tenants(cache.dir())
        })
    }
}
