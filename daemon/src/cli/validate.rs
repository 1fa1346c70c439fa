//! `lockstep validate`.

use std::path::PathBuf;

use lockstep_api::{
    NamespacedName, ResourceSpec, RootSyncSetSpec, SetGeneratorSpec, TargetClusterSpec, trigger,
};
use lockstep_model::causes;
use lockstep_specs::{ConfigFolder, references};

use super::{Error, Exit, output};

/// Check a configuration folder, without the network
///
/// What a hub or `lockstep run --config` would reject is an error. What would only hold up one set
/// or cluster, such as a Secret that is missing, is a warning.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  lockstep validate ./config")]
pub struct Args {
    /// The folder of manifests, or one file
    dir: PathBuf,
}

pub fn run(args: &Args) -> Result<(), Error> {
    let folder = ConfigFolder::load(&args.dir).map_err(|problems| {
        problems.0.iter().for_each(output::error);
        Error::silent(Exit::BadInput)
    })?;
    let specs = folder.specs();
    if specs.sets.is_empty() && specs.clusters.is_empty() && specs.generators.is_empty() {
        let dir = args.dir.display();
        return Err(Error::bad_input(format!(
            "{dir} holds no RootSyncSet and no TargetCluster"
        )));
    }
    let rejected = specs.sets.iter().filter_map(|(key, set)| {
        let why = trigger::check(None, &set.spec, false).err()?;
        Some(about::<RootSyncSetSpec>(&folder, key, &why.to_string()))
    });
    if rejected.inspect(|line| output::error(line)).count() > 0 {
        return Err(Error::silent(Exit::BadInput));
    }
    for (key, cluster) in &specs.clusters {
        if let Err(error) =
            lockstep_specs::connection(cluster, specs).and_then(|found| found.check())
        {
            warn::<TargetClusterSpec>(&folder, key, &causes::chain(&error));
        }
    }
    for (key, set) in &specs.sets {
        let warn = |message: String| warn::<RootSyncSetSpec>(&folder, key, &message);
        let referred = references::of_set(set).into_iter();
        let missing = referred.filter_map(|(kind, key)| specs.data.get(kind, key).err());
        missing.for_each(|error| warn(error.to_string()));
        let absent = set
            .dependencies()
            .filter(|other| !specs.sets.contains_key(other));
        absent.for_each(|other| warn(format!("it depends on {other}, which does not exist")));
        if let Err(problem) = specs.with_source(set) {
            warn(problem.message);
        }
        if specs.clusters_of(set).next().is_none() {
            warn("it selects no cluster".into());
        }
    }
    let valid = |kind, key| output::print_line(format_args!("{kind} {key} is valid"));
    for (key, generator) in &specs.generators {
        let referred = generator.iter().flat_map(|it| references::of_generator(it));
        let missing = referred.filter_map(|(kind, key)| specs.data.get(kind, key).err());
        missing.for_each(|error| warn::<SetGeneratorSpec>(&folder, key, &error.to_string()));
        valid(SetGeneratorSpec::KIND, key)?;
    }
    specs
        .clusters
        .keys()
        .try_for_each(|key| valid(TargetClusterSpec::KIND, key))?;
    specs
        .sets
        .keys()
        .try_for_each(|key| valid(RootSyncSetSpec::KIND, key))
}

fn warn<S: ResourceSpec>(folder: &ConfigFolder, key: &NamespacedName, message: &str) {
    output::warning(about::<S>(folder, key, message));
}

fn about<S: ResourceSpec>(folder: &ConfigFolder, key: &NamespacedName, message: &str) -> String {
    let place = folder.place_of::<S>(key).map(|place| format!("{place}: "));
    format!("{}{} {key}: {message}", place.unwrap_or_default(), S::KIND)
}
