//! What the operator lets builds use.

use std::{path::PathBuf, time::Duration};

use lockstep_render::{Capabilities, Error, Reason, functions};

/// The tools and the freedoms of builds. No repository can change them.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct BuildOptions {
    /// The Helm program [default: helm, on the PATH]
    #[arg(
        long,
        env = "LOCKSTEP_HELM",
        value_name = "FILE",
        help_heading = "Build"
    )]
    pub(super) helm: Option<PathBuf>,

    #[command(flatten)]
    pub(super) runner: FunctionRunner,

    /// Refuse kustomizations that refer to other git repositories, or to files at URLs
    #[arg(long, help_heading = "Build")]
    pub(super) no_remote_bases: bool,

    /// The memory that the objects of all sets may take, in MiB [default: 192]
    #[arg(long, value_name = "MIB", help_heading = "Build")]
    pub(super) build_memory: Option<usize>,

    /// Whether a user is building for themselves, and so may use repositories on this machine.
    #[arg(skip)]
    pub(super) one_shot: bool,

    /// What charts are told when there is no cluster to ask.
    #[arg(skip)]
    pub(super) offline_capabilities: Option<Capabilities>,
}

impl BuildOptions {
    /// With one large build under way beside that, the daemon stays below 512 MiB.
    pub(super) const MEMORY_IN_MIB: usize = 192;

    /// For a user who builds for themselves. Charts are told `offline` when no cluster is asked.
    #[must_use]
    pub fn for_one_command(self, offline: Option<Capabilities>) -> Self {
        Self {
            one_shot: true,
            offline_capabilities: offline,
            ..self
        }
    }

    /// How long a cluster has to say what it offers. A set's release waits for the builds of all
    /// its clusters, so the daemon gives a dead one little time, and tries again later.
    pub(super) fn cluster_timeout(&self) -> Duration {
        Duration::from_secs(if self.one_shot { 120 } else { 3 })
    }
}

/// Where the functions run that are not built in.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct FunctionRunner {
    /// Where `lockstep function-runner` evaluates the KRM functions that are not built in
    #[arg(
        long,
        env = "LOCKSTEP_FUNCTION_RUNNER",
        value_name = "HOST:PORT",
        help_heading = "Build"
    )]
    function_runner: Option<functions::RunnerClient>,

    /// A folder with tls.crt, tls.key and ca.crt, for mutual TLS with the function runner
    #[arg(long, value_name = "DIR", help_heading = "Build")]
    function_runner_tls_dir: Option<functions::TlsFolder>,
}

impl FunctionRunner {
    /// Has the function `image` turn one `ResourceList` into another.
    pub async fn evaluate(&self, image: &str, resource_list: Vec<u8>) -> Result<Vec<u8>, Error> {
        let runner = self.function_runner.as_ref().ok_or_else(|| {
            let message =
                format!("the function {image} is not built in, and no --function-runner was given");
            Error::new(Reason::FunctionRunnerUnavailable, message)
        })?;
        let tls = self.function_runner_tls_dir.as_ref();
        runner.evaluate(image, resource_list, tls).await
    }
}
