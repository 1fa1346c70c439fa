//! `lockstep generate`.

use std::path::PathBuf;

use lockstep_generator::expand_once;
use lockstep_render::yaml;
use lockstep_specs::ConfigFolder;

use super::{Error, Exit, input::CacheArgs, output};

/// Print the sets that the SetGenerators of a configuration folder would make now
///
/// It reads their sources and forges, and writes nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  lockstep generate ./fleet")]
pub struct Args {
    /// The folder of manifests, or one file
    dir: PathBuf,

    #[command(flatten)]
    cache: CacheArgs,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let folder = ConfigFolder::load(&args.dir).map_err(Error::bad_input)?;
    let (specs, fetcher) = (folder.specs(), args.cache.fetcher());
    if specs.generators.is_empty() {
        return Err(Error::bad_input(format!(
            "{} holds no SetGenerator",
            args.dir.display()
        )));
    }
    let mut problems = Vec::new();
    for generator in specs.generators.values().flatten() {
        let about = |message: &str| format!("SetGenerator {}: {message}", generator.key());
        let expansion = match expand_once(generator, &specs.data, &fetcher).await {
            Ok(expansion) => expansion,
            Err(problem) => {
                problems.push(about(&problem.message));
                continue;
            }
        };
        problems.extend(expansion.problems.iter().map(|it| about(&it.message)));
        for set in expansion.sets.values() {
            match set.conflict(generator, specs) {
                Some(problem) => problems.push(about(&problem.message)),
                None => output::print(format!("---\n{}", yaml::to_string(&set.manifest)))?,
            }
        }
    }
    problems.iter().for_each(output::error);
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error::silent(Exit::Failed))
    }
}
