//! `lockstep diff`: what a sync would change, on one cluster or across a fleet.

mod fleet;
mod text;

use std::path::PathBuf;

use lockstep_review::diff::{ClusterDiff, FleetDiff, markdown, view};
use lockstep_status::inspection::{DiffRequest, DiffView};

use super::{
    Error, Exit,
    allow::AllowArgs,
    direct::{Prepared, SyncArgs, progress::Bar},
    input::SourceArgs,
    output,
    reports::Reader,
    server::ServerArgs,
};

/// The flags for what a set's spec says itself.
const ONLY_WITH_A_SOURCE: [&str; 24] = [
    "path",
    "insecure",
    "submodules",
    "vars",
    "cluster_name",
    "cluster_labels",
    "values_files",
    "release_name",
    "skip_crds",
    "run_tests",
    "kube_version",
    "api_versions",
    "no_prune",
    "confirm_prune",
    "recreate",
    "create_namespace",
    "adopt",
    "scope",
    "selector",
    "inventory_namespace",
    "age_key_file",
    "pgp_key_file",
    "kms",
    "identity",
];

/// Show what a sync would change, by the server's dry runs
///
/// With -f it compares a source with one cluster. With --config or --hub it compares a set, at
/// --revision, with every cluster that the set selects, and groups those whose diffs are the same.
/// The set's spec then stands for the flags that shape a sync, and -n is the set's namespace. With
/// --server the daemon does the same, so that you need no access to the clusters.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep diff shop -f ./manifests -n shop
  lockstep diff shop --config ./fleet --revision my-branch -o markdown
  lockstep diff team/shop --server https://lockstep.example.com --api-token-file ./token

Exit codes: 0 same, 1 differs, 2 error")]
#[command(group = clap::ArgGroup::new("what").args(["location", "config", "hub"]))]
#[command(group = clap::ArgGroup::new("sync").args(ONLY_WITH_A_SOURCE).multiple(true).requires("location"))]
pub struct Args {
    #[arg(short = 'f', long = "filename", value_name = "SOURCE", help = SourceArgs::HELP)]
    location: Option<String>,

    /// Take the set and its clusters from this configuration folder
    #[arg(
        long, value_name = "DIR", conflicts_with_all = ONLY_WITH_A_SOURCE,
        conflicts_with_all = ["kubeconfig", "context", "as_user", "AllowArgs"],
    )]
    config: Option<PathBuf>,

    /// Take the set and its clusters from the hub, which the kubeconfig leads to
    #[arg(long, conflicts_with_all = ONLY_WITH_A_SOURCE)]
    hub: bool,

    /// The form of the output
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t = Format::Text)]
    output: Format,

    /// The most bytes of Markdown; the default fits a GitHub comment
    #[arg(
        long, value_name = "BYTES", default_value_t = 60_000,
        value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(markdown::SMALLEST..),
    )]
    max_size: usize,

    #[command(flatten)]
    server: ServerArgs,

    #[command(flatten)]
    sync: SyncArgs,

    #[command(flatten, next_help_heading = "With --hub")]
    allow: AllowArgs,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A unified diff, coloured on a terminal
    Text,
    /// A comment for a pull request
    Markdown,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let exit = Box::pin(print(args)).await;
    match exit.map_err(|error| error.with_exit(Exit::BadInput))? {
        Exit::Done => Ok(()),
        exit => Err(Error::silent(exit)),
    }
}

async fn print(args: &Args) -> Result<Exit, Error> {
    let limit = matches!(args.output, Format::Markdown).then_some(args.max_size);
    let diff = match &args.location {
        Some(location) => view(&one_cluster(args, location).await?, limit),
        None if args.config.is_some() || args.hub => view(&fleet::diff(args).await?, limit),
        None => from_daemon(args, limit).await?,
    };
    match &diff.markdown {
        Some(comment) => output::print(comment)?,
        None => text::print(&diff, args.location.is_none())?,
    }
    Ok(if diff.groups.iter().any(|it| !it.errors.is_empty()) {
        Exit::BadInput
    } else if diff.groups.iter().any(|it| it.differs) {
        Exit::Failed
    } else {
        Exit::Done
    })
}

async fn from_daemon(args: &Args, markdown: Option<usize>) -> Result<DiffView, Error> {
    let server = args
        .server
        .server()?
        .ok_or_else(|| Error::bad_input("give -f, --config, --hub or --server"))?;
    let reader = Reader::of_daemon(server.clone(), args.sync.cluster.kube.namespace.as_deref());
    let request = DiffRequest {
        revision: args.sync.build.source.revision.clone(),
        markdown,
        ..DiffRequest::default()
    };
    server
        .diff(&reader.set(&args.sync.set.to_string()).await?.key, &request)
        .await
}

async fn one_cluster(args: &Args, location: &str) -> Result<FleetDiff, Error> {
    let policy = args.sync.policy.policy()?;
    let Prepared {
        cluster_name,
        release,
        mut deployer,
    } = args.sync.prepare(location, &policy).await?;
    let _bar = Bar::following(deployer.target_mut());
    let findings = ClusterDiff::of(&mut deployer, &release, &policy.into()).await;
    let mut diff = FleetDiff::new(args.sync.set.id(), release.built.blueprint.revision.clone());
    diff.add(cluster_name, findings);
    Ok(diff)
}
