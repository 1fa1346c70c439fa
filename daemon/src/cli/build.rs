//! `lockstep build`: prints the objects that a source gives.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use lockstep_release::BuiltRelease;
use lockstep_render::yaml;
use lockstep_sync::Object;
use rayon::prelude::*;
use serde_json::json;

use super::{
    Error,
    fleet::Fleet,
    input::{BuildArgs, SourceArgs, build_error},
    output,
};

/// The flags for what a set's spec says itself.
const ONLY_WITH_A_SOURCE: [&str; 10] = [
    "namespace",
    "path",
    "insecure",
    "submodules",
    "vars",
    "cluster_labels",
    "load_restrictor",
    "values_files",
    "release_name",
    "skip_crds",
];

/// Print the objects that a source gives, without a cluster
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep build overlays/prod
  lockstep build https://example.com/shop.git --revision main --path deploy -o json
  lockstep build shop --config ./fleet --cluster-name prod-eu")]
pub struct Args {
    #[arg(value_name = "SOURCE", help = SourceArgs::HELP)]
    location: String,
    /// Take SOURCE as the name of a set in this configuration folder, and build that for --cluster-name
    #[arg(long, value_name = "DIR", conflicts_with_all = ONLY_WITH_A_SOURCE)]
    config: Option<PathBuf>,
    /// The form of the output
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t = Format::Yaml)]
    output: Format,
    /// The namespace of objects that name none, and of a chart's release
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    build: BuildArgs,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One document for each object
    Yaml,
    /// One v1 List
    Json,
}

/// How many threads print YAML at most. Each holds an object as a tree, at ten times its size.
const PRINTERS: usize = 4;

/// The name that `helm template` gives a release.
const NAME: &str = "release-name";

pub async fn run(args: &Args) -> Result<(), Error> {
    let release = match &args.config {
        Some(folder) => Box::pin(of_set(args, folder)).await?,
        None => {
            args.build
                .build(&args.location, NAME, &args.namespace, None)
                .await?
        }
    };
    let built = &release.objects;
    args.build.warn_of(built);
    let hooks = built.hooks.iter().map(|hook| &hook.object);
    let objects: Vec<_> = built.members.iter().chain(hooks).collect();
    output::print_data(&match args.output {
        Format::Yaml => {
            let shares = objects
                .par_iter()
                .with_min_len(objects.len().div_ceil(PRINTERS));
            let documents: Vec<_> = shares.map(|it| yaml::to_string(&it.to_json())).collect();
            documents.join("---\n")
        }
        Format::Json => {
            let mut list = json!({"apiVersion": "v1", "kind": "List"});
            list["items"] = objects.into_iter().map(Object::to_json).collect();
            format!("{list:#}\n")
        }
    })
}

async fn of_set(args: &Args, folder: &Path) -> Result<Arc<BuiltRelease>, Error> {
    let (name, source) = (
        args.location.parse().map_err(Error::bad_input)?,
        &args.build.source,
    );
    let fleet = Fleet::of_folder(folder, &name, None, source)?;
    let set = fleet.set()?;
    let mut clusters = fleet.clusters_of(set)?;
    clusters.retain(|it| {
        args.build
            .cluster_name
            .as_ref()
            .is_none_or(|name| *name == it.cluster.metadata.name)
    });
    let [selected] = &clusters[..] else {
        return Err(Error::bad_input(
            "give one of the set's clusters as --cluster-name",
        ));
    };
    let (builder, inputs) = (
        args.build.builder(fleet.fetcher.clone()),
        fleet.fetch(set, source).await?,
    );
    inputs
        .build(&builder, (set, &fleet.specs.data), selected.cluster, None)
        .await
        .map_err(build_error)
}
