//! `lockstep build`: prints the objects that a source gives.

use lockstep_render::yaml;
use lockstep_sync::Object;
use serde_json::json;

use super::{
    Error,
    input::{BuildArgs, SourceArgs},
    output,
};

/// Print the objects that a source gives, without a cluster
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep build overlays/prod
  lockstep build https://example.com/shop.git --revision main --path deploy -o json")]
pub struct Args {
    #[arg(value_name = "SOURCE", help = SourceArgs::HELP)]
    location: String,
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

/// The name that `helm template` gives a release.
const NAME: &str = "release-name";

pub async fn run(args: &Args) -> Result<(), Error> {
    let release = args
        .build
        .build(&args.location, NAME, &args.namespace, None)
        .await?;
    let built = &release.objects;
    args.build.warn_of(built);
    let hooks = built.hooks.iter().map(|hook| &hook.object);
    let objects = built.members.iter().chain(hooks).map(Object::to_json);
    match args.output {
        Format::Yaml => {
            let documents: Vec<_> = objects.map(|object| yaml::to_string(&object)).collect();
            output::print(documents.join("---\n"))
        }
        Format::Json => {
            let mut list = json!({"apiVersion": "v1", "kind": "List"});
            list["items"] = objects.collect();
            // JSON leaves DEL as it is, and the filter that strips colours would drop it.
            output::print_line(format!("{list:#}").replace('\x7f', "\\u007f"))
        }
    }
}
