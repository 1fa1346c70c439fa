//! Runs of `helm template`, in a folder of their own.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::Semaphore;

use super::{api_server::ApiServer, chart::Chart, refuse, release::Release};
use crate::{
    BuildContext, Error, Reason, Result,
    process::{self, Failure, Finished, Limits},
    yaml,
};

const LIMITS: Limits = Limits {
    time: Duration::from_mins(2),
    output: yaml::MAX_BYTES,
};

/// Helm shares the daemon's memory, and a restart renders every chart at once. A run takes one share,
/// and if that is too little it is repeated with all.
const SHARES: u32 = 4;
const MIB_PER_SHARE: u64 = 160;
static FREE_SHARES: Semaphore = Semaphore::const_new(SHARES as usize);

/// A chart that is ready to be rendered, any number of times.
pub(super) struct Helm<'a> {
    program: &'a Path,
    is_trusted: bool,
    release: &'a Release,
    folder: TempDir,
}

impl<'a> Helm<'a> {
    pub(super) fn new(
        host: &'a dyn BuildContext,
        chart: &Chart,
        release: &'a Release,
    ) -> Result<Self> {
        let folder = write(chart).map_err(|error| {
            refuse(format!("write the chart to a temporary folder: {error}")).transient()
        })?;
        Ok(Self {
            program: host.helm(),
            is_trusted: host.is_trusted(),
            release,
            folder,
        })
    }

    /// What Helm prints. With a `server` it takes that for the cluster, and without one it has its
    /// own idea of a cluster beside the release's versions.
    pub(super) fn template(&self, server: Option<&Arc<ApiServer>>) -> Result<String> {
        let mut finished = self.run(server, 1);
        let may_lack_memory = matches!(finished, Err(Failure::TooMuchMemory(_)))
            || finished.as_ref().is_ok_and(has_crashed);
        if self.is_trusted && may_lack_memory {
            finished = self.run(server, SHARES);
        }
        output_of(finished, self.program)
    }

    fn run(&self, server: Option<&Arc<ApiServer>>, shares: u32) -> Result<Finished, Failure> {
        let release = self.release;
        let mut command = process::isolated(self.program, self.folder.path())?;
        let mebibytes = MIB_PER_SHARE * u64::from(shares);
        // Garbage and the stacks of threads count too.
        command
            .env("GOMEMLIMIT", format!("{}MiB", mebibytes / 2))
            .env("GOMAXPROCS", "2");
        // With `=` and after `--`, a repository's text cannot become a flag.
        command
            .args(["template", "--values=-"])
            .arg(format!("--namespace={}", release.id().namespace))
            .args(&release.flags);
        let values = yaml::to_string(&release.values);
        let run = async {
            let _permit = FREE_SHARES.acquire_many(shares).await;
            if let Some(server) = server {
                // An upgrade asks nobody who owns its objects. The chart is told the truth apart from that.
                command
                    .args(["--dry-run=server", "--is-upgrade"])
                    .arg("--disable-openapi-validation")
                    .args(self.is_helm_3().await?.then_some("--validate"))
                    .env("HELM_KUBEAPISERVER", server.listen().await?)
                    .env("HELM_BURST_LIMIT", "100000")
                    .env("KUBECACHEDIR", "/dev/null");
            } else {
                let kube_version = release.kube_version.iter();
                let api_versions = release.api_versions.iter();
                command
                    .args(kube_version.map(|it| format!("--kube-version={it}")))
                    .args(api_versions.map(|it| format!("--api-versions={it}")));
            }
            command.args(["--", &release.name, "./chart"]);
            process::run(command, values.as_bytes(), LIMITS, Some(mebibytes << 20)).await
        };
        process::block_on(run)
    }

    /// Helm 3 asks the server for its capabilities only with a flag that Helm 4 refuses.
    async fn is_helm_3(&self) -> Result<bool, Failure> {
        static KNOWN: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
        if let Some(&known) = KNOWN.lock().get(self.program) {
            return Ok(known);
        }
        let mut command = process::isolated(self.program, self.folder.path())?;
        command.args(["version", "--short"]);
        let Finished { status, output, .. } = process::run(command, &[], LIMITS, None).await?;
        let is_helm_3 = output.starts_with(b"v3.");
        if status.success() {
            KNOWN.lock().insert(self.program.to_owned(), is_helm_3);
        }
        Ok(is_helm_3)
    }
}

fn output_of(finished: Result<Finished, Failure>, helm: &Path) -> Result<String> {
    let lacks_memory = || {
        let failure = Failure::TooMuchMemory((MIB_PER_SHARE * u64::from(SHARES)) << 20);
        Err(refuse(format!("helm template {failure}")))
    };
    match finished {
        Ok(finished) if has_crashed(&finished) && finished.log.contains(" memory") => {
            lacks_memory()
        }
        Err(Failure::TooMuchMemory(_)) => lacks_memory(),
        Ok(Finished { status, output, .. }) if status.success() => String::from_utf8(output)
            .map_err(|_| refuse("helm template printed something that is not UTF-8")),
        Ok(Finished { status, log, .. }) if status.code().is_none() => {
            Err(refuse(format!("helm template was ended by {status} {log}")).transient())
        }
        Ok(Finished { log, .. }) => Err(refuse(format!("helm template: {}", one_line(&log)))),
        Err(Failure::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
            let message = format!(
                "a chart needs Helm, and {} was not found: install it, or give its path with --helm",
                helm.display()
            );
            Err(Error::new(Reason::HelmNotFound, message).transient())
        }
        Err(failure @ Failure::TooMuchOutput(_)) => Err(refuse(format!("helm template {failure}"))),
        Err(failure) => Err(refuse(format!("helm template {failure}")).transient()),
    }
}

/// Whether Helm has refused the chart or its values before it ran a template.
pub(super) fn is_before_rendering(error: &Error) -> bool {
    let message = error.to_string();
    ["parse error at (", "specifications of the schema"]
        .iter()
        .any(|it| message.contains(it))
}

/// Helm reports its own errors with status 1.
fn has_crashed(finished: &Finished) -> bool {
    !matches!(finished.status.code(), Some(0 | 1))
}

fn write(chart: &Chart) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new()
        .prefix("lockstep-chart-")
        .tempdir()?;
    for (path, content) in &chart.files {
        let path = folder.path().join("chart").join(path.as_str());
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, content)?;
    }
    Ok(folder)
}

/// Helm's error on one line, without its advice on flags that the user cannot pass.
fn one_line(log: &str) -> String {
    let error = log.split_once("Error: ").map_or(log, |(_, error)| error);
    let lines = error
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
    lines.collect::<Vec<_>>().join(" ")
}
