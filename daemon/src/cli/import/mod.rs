//! `lockstep import`.

mod folder;

use std::{
    fs,
    io::{self, Read as _},
    path::{Path, PathBuf},
};

use lockstep_api::{Label, Name};
use lockstep_import::{Checkout, Importer, Live, Settings};
use lockstep_release::{BuildOptions, ReleaseBuilder};
use lockstep_render::yaml;
use serde_json::json;

use super::{
    Error, Exit,
    input::{CacheArgs, SourceArgs},
    kube::KubeArgs,
    output,
};

/// Make sets from the objects of Flux, Argo CD or Config Sync, or from a Helm release
///
/// It reads files with -f, and otherwise the cluster. The sets are shadows, which write nothing until
/// `lockstep take-over`. What has no equivalent is named in the output and on stderr.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep import --out ./fleet
  lockstep import -f clusters/production --root . --out ./fleet
  lockstep import --helm-release shop -n shop --chart https://charts.example.com

Exit codes: 0 all was imported, 1 something has no equivalent, 2 bad usage or input")]
#[command(mut_arg("namespace", |flag| flag.help("Import only the objects in this namespace; that of --helm-release")))]
pub struct Args {
    /// A file, a folder, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A checkout of the repository, in which each object is followed into what it builds
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Write a configuration folder, or bring one from an earlier import up to date
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The namespace of the sets and the TargetClusters, which on a hub must be the daemon's own
    #[arg(long, value_name = "NAMESPACE", default_value = "lockstep-system")]
    into: Label,
    /// The name for the cluster that the other tool runs in [default: NAME for -f clusters/NAME, else in-cluster]
    #[arg(long, value_name = "NAME")]
    cluster: Option<Name>,
    /// Write sets that deploy at once, for objects that no other tool has
    #[arg(long)]
    no_shadow: bool,
    /// Import this release of Helm's, and nothing else
    #[arg(long, value_name = "NAME", requires = "chart", conflicts_with_all = ["paths", "root"])]
    helm_release: Option<Name>,
    /// The repository or the registry that the release's chart is from
    #[arg(long, value_name = "URL", requires = "helm_release")]
    chart: Option<String>,
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    cache: CacheArgs,
    #[command(flatten)]
    build: BuildOptions,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let checkout = match &args.root {
        Some(root) => Some(args.checkout(root).await?),
        None => None,
    };
    let fetcher = args.cache.fetcher();
    let builder = ReleaseBuilder::new(fetcher.clone(), args.build.clone().for_one_command(None));
    let mut importer = Importer::new(args.settings(), checkout.clone(), fetcher, builder);
    if args.paths.is_empty() {
        args.add_cluster(&mut importer).await?;
    }
    for path in &args.paths {
        args.add_path(&mut importer, path, checkout.as_ref())
            .await?;
    }
    let import = importer.finish().await.map_err(exit_for)?;
    let mut is_whole = match &args.out {
        Some(out) => folder::write(&import, out)?,
        None => output::print(&import).map(|()| true)?,
    };
    for note in import.all_notes() {
        if note.is_gap {
            output::error(note);
        } else {
            output::warning(note);
        }
        is_whole &= !note.is_gap;
    }
    is_whole.then_some(()).ok_or(Error::silent(Exit::Failed))
}

impl Args {
    fn settings(&self) -> Settings {
        let of_folder = self.paths.first().and_then(|path| {
            let path = path.canonicalize().ok().filter(|it| it.is_dir())?;
            path.parent().filter(|it| it.ends_with("clusters"))?;
            path.file_name()?.to_str()?.parse::<Name>().ok()
        });
        // A daemon that runs from a folder is seldom in the cluster.
        let is_for_this_machine = self.out.is_some()
            && (self.paths.is_empty()
                || self.kube.kubeconfig.is_some()
                || self.kube.context.is_some());
        let kubeconfig = is_for_this_machine
            .then(|| self.kube.file_and_context())
            .flatten();
        Settings {
            namespace: self.into.to_string(),
            cluster: self
                .cluster
                .clone()
                .or(of_folder)
                .map_or("in-cluster".to_owned(), String::from),
            kubeconfig: kubeconfig.map(|(path, context)| json!({"path": path, "context": context})),
            shadow: !self.no_shadow,
            only: self.kube.namespace.clone().map(String::from),
        }
    }

    async fn add_cluster(&self, importer: &mut Importer) -> Result<(), Error> {
        let config = self.kube.config().await?;
        let namespace = config.default_namespace.clone();
        let cluster = Live::connect(lockstep_transport::kube_client(config)).await?;
        let added = match self.helm_release.as_ref().zip(self.chart.as_ref()) {
            Some((name, url)) => {
                importer
                    .add_helm_release(&cluster, (&namespace, name), url)
                    .await
            }
            None => importer.add_cluster(cluster).await,
        };
        added.map_err(exit_for)
    }

    async fn add_path(
        &self,
        importer: &mut Importer,
        path: &Path,
        checkout: Option<&Checkout>,
    ) -> Result<(), Error> {
        if !path.is_dir() {
            return importer
                .add_file(&path.to_string_lossy(), &read(path)?)
                .map_err(exit_for);
        }
        let around = if let Some(checkout) = checkout {
            checkout.clone()
        } else {
            // A kustomization may have its base anywhere in the repository.
            let path = path.canonicalize()?;
            let root = path.ancestors().find(|it| it.join(".git").exists());
            self.checkout(root.unwrap_or(&path)).await?
        };
        importer.add_folder(path, &around).await.map_err(exit_for)
    }

    async fn checkout(&self, root: &Path) -> Result<Checkout, Error> {
        let root = root
            .canonicalize()
            .ok()
            .filter(|it| it.is_dir())
            .ok_or_else(|| Error::bad_input(format!("{} is no folder", root.display())))?;
        let source = SourceArgs {
            cache: self.cache.clone(),
            ..SourceArgs::default()
        };
        Ok(Checkout::new(
            &root,
            source.load(&root.to_string_lossy()).await?.snapshot,
        ))
    }
}

/// Reads one byte more than the parser takes at most, so that it refuses a larger file by name.
fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let (mut content, limit) = (Vec::new(), yaml::MAX_BYTES as u64 + 1);
    let outcome = if path == "-" {
        io::stdin().take(limit).read_to_end(&mut content)
    } else {
        fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut content))
    };
    outcome.map_err(|cause| {
        Error::bad_input(cause).context(format_args!("read {}", path.display()))
    })?;
    Ok(content)
}

fn exit_for(error: lockstep_import::Error) -> Error {
    match error {
        lockstep_import::Error::Input(_) | lockstep_import::Error::Build(_) => {
            Error::bad_input(error)
        }
        _ => Error::failed(error),
    }
}
