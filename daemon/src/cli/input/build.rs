//! A build from the command line, as `build`, `apply` and `diff` make it.

use std::{
    collections::BTreeMap,
    env,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use lockstep_api::{Build, DataStore, HelmBuild, LoadRestrictor};
use lockstep_fetch::{Fetcher, Source};
use lockstep_release::{
    Blueprint, BuildEnvironment, BuildError, BuildOptions, BuildSpec, BuiltObjects, BuiltRelease,
    ClusterVariables, ReleaseBuilder, decryption_keys,
};
use lockstep_render::{Capabilities, Secrets, Values};
use lockstep_sync::Cluster;

use super::{
    Loaded, SourceArgs,
    keys::{KeyArgs, read},
};
use crate::cli::{Error, output};

/// The flags that say how to fetch and build a SOURCE.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct BuildArgs {
    /// How to fetch it.
    #[command(flatten)]
    pub source: SourceArgs,

    /// A value for `${vars.KEY}`; may be repeated
    #[arg(long = "var", value_name = "KEY=VALUE", help_heading = "Build")]
    vars: Vec<String>,

    /// The value of `${cluster.name}`
    #[arg(long, value_name = "NAME", help_heading = "Build")]
    pub cluster_name: Option<String>,

    /// A label for `${cluster.labels.KEY}` and for cluster selectors; may be repeated
    #[arg(
        long = "cluster-label",
        value_name = "KEY=VALUE",
        help_heading = "Build"
    )]
    cluster_labels: Vec<String>,

    /// Which files a kustomization may read [default: `RootOnly`]
    #[arg(
        long,
        value_enum,
        value_name = "FILES",
        ignore_case = true,
        help_heading = "Build"
    )]
    load_restrictor: Option<LoadRestrictor>,

    /// A file of values for a chart; a later one wins
    #[arg(long = "values", value_name = "FILE", help_heading = "Build")]
    values_files: Vec<PathBuf>,

    /// The name of a chart's release [default: the set's name; release-name for build]
    #[arg(long, value_name = "NAME", help_heading = "Build")]
    release_name: Option<String>,

    /// Leave out what is in a chart's crds folders
    #[arg(long, help_heading = "Build")]
    skip_crds: bool,

    /// Keep a chart's tests, which apply runs once the release is ready
    #[arg(long, help_heading = "Build")]
    pub run_tests: bool,

    /// The Kubernetes version that a chart is told when there is no cluster to ask
    #[arg(long, value_name = "VERSION", help_heading = "Build")]
    kube_version: Option<String>,

    /// API versions that a chart is told of along with --kube-version
    #[arg(
        long,
        value_name = "VERSIONS",
        value_delimiter = ',',
        requires = "kube_version",
        help_heading = "Build"
    )]
    api_versions: Vec<String>,

    #[command(flatten)]
    keys: KeyArgs,

    #[command(flatten)]
    options: BuildOptions,
}

impl BuildArgs {
    /// Fetches and builds `source` as the set `name`. A chart may ask `cluster` for its versions.
    pub async fn build(
        &self,
        source: &str,
        name: &str,
        namespace: &str,
        cluster: Option<&Cluster>,
    ) -> Result<Arc<BuiltRelease>, Error> {
        let builder = self.builder(self.source.cache.fetcher());
        let (mut spec, data, decrypted) = self.spec(&builder)?;
        let variables = ClusterVariables {
            name: self.cluster_name.clone(),
            labels: pairs("--cluster-label", &self.cluster_labels)?,
            vars: pairs("--var", &self.vars)?,
        };
        let mut loaded = self.source.load(source).await?;
        loop {
            spec.path.clone_from(&loaded.path);
            let spec = BuildSpec::standalone(name, spec.clone(), namespace, variables.clone());
            let blueprint =
                Blueprint::standalone(&loaded.snapshot, spec.masking(decrypted.clone()));
            let environment = BuildEnvironment {
                data: &data,
                cluster,
            };
            match builder
                .build(blueprint, loaded.snapshot.clone(), environment)
                .await
            {
                Ok(release) => return Ok(release),
                Err(error) => loaded = self.widen(&loaded, error).await?,
            }
        }
    }

    /// Prints what a user should know of how `built` came about.
    pub fn warn_of(&self, built: &BuiltObjects) {
        built.warnings.iter().for_each(output::warning);
        if built.unselected > 0 && self.cluster_labels.is_empty() {
            output::warning(format_args!(
                "{} left out by a lockstep.dev/cluster-selector; give the cluster's labels with --cluster-label",
                if built.unselected == 1 {
                    "1 object is".to_owned()
                } else {
                    format!("{} objects are", built.unselected)
                },
            ));
        }
    }

    /// A builder with the tools that the flags name.
    pub fn builder(&self, fetcher: Fetcher) -> ReleaseBuilder {
        ReleaseBuilder::new(fetcher, self.options())
    }

    /// A folder given without `--path` may be an overlay whose base is beside it. The source then
    /// becomes the nearest folder that holds both. Any other failure is passed on.
    async fn widen(&self, loaded: &Loaded, error: BuildError) -> Result<Loaded, Error> {
        let wider = match (&loaded.source, error.outside(), &self.source.path) {
            (Some(Source::Directory { path: root }), Some(outside), None) => {
                wider_root(root, outside)
            }
            _ => None,
        };
        let Some((root, inside)) = wider else {
            return Err(build_error(error));
        };
        let path = Some(format!("{}/{}", inside.display(), loaded.path));
        SourceArgs {
            path,
            ..self.source.clone()
        }
        .load(&root.to_string_lossy())
        .await
    }

    fn options(&self) -> BuildOptions {
        let capabilities = |version| Capabilities {
            version,
            api_versions: self.api_versions.clone(),
        };
        let offline = self.kube_version.clone().map(capabilities);
        self.options.clone().for_one_command(offline)
    }

    /// The flags as a `spec.build`, the Secret of keys that it refers to, and what was decrypted.
    fn spec(&self, builder: &ReleaseBuilder) -> Result<(Build, DataStore, Secrets), Error> {
        let (decryption, data) = self.keys.decryption()?;
        let keys = decryption
            .as_ref()
            .map(|it| decryption_keys("default", it, &data, builder.identities()));
        let keys = keys.transpose().map_err(build_error)?.unwrap_or_default();
        let mut build = Build {
            load_restrictor: self.load_restrictor,
            decryption,
            ..Build::default()
        };
        let (mut values, mut decrypted) = (Values::new(), Secrets::default());
        for path in &self.values_files {
            let layer = lockstep_render::parse_values(
                &path.to_string_lossy(),
                &read(path)?,
                &keys,
                &mut decrypted,
            );
            lockstep_render::merge_values(&mut values, layer.map_err(Error::bad_input)?);
        }
        let helm = HelmBuild {
            release_name: self.release_name.clone(),
            values,
            skip_crds: self.skip_crds,
            run_tests: self.run_tests,
            ..HelmBuild::default()
        };
        if helm != HelmBuild::default() || !self.values_files.is_empty() {
            build.helm = Some(helm);
        }
        Ok((build, data, decrypted))
    }
}

/// A build that may work on another try has not failed for its input.
pub fn build_error(error: BuildError) -> Error {
    if error.is_transient() {
        Error::failed(error)
    } else {
        Error::bad_input(error)
    }
}

/// The nearest folder above `root` that also holds the folder `outside`, and `root`'s place in it.
/// The search ends with the git repository that `root` is in, or else below the home folder.
fn wider_root(root: &Path, outside: &str) -> Option<(PathBuf, PathBuf)> {
    let root = root.canonicalize().ok()?;
    let wanted = root.join(outside).canonicalize().ok();
    let wanted = wanted.filter(|wanted| wanted.is_dir())?;
    // A path may climb further than where it ends, as `../../overlays/x` does from `overlays/y`.
    let depths = Path::new(outside).components().scan(0, |depth, part| {
        *depth += match part {
            Component::ParentDir => -1,
            Component::Normal(_) => 1,
            _ => 0,
        };
        Some(*depth)
    });
    let climb = depths.min().and_then(|it: isize| usize::try_from(-it).ok());
    let highest = root.ancestors().nth(climb.filter(|it| *it > 0)?)?;
    let mut folder = root.as_path();
    while !wanted.starts_with(folder) || !highest.starts_with(folder) {
        folder = folder
            .parent()
            .filter(|parent| parent.parent().is_some() && !folder.join(".git").exists())?;
    }
    let is_in_repository = folder.ancestors().any(|above| above.join(".git").exists());
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    if !is_in_repository && home.is_some_and(|home| home.starts_with(folder)) {
        return None;
    }
    Some((
        folder.to_owned(),
        root.strip_prefix(folder).ok()?.to_owned(),
    ))
}

/// Not parsed by clap, which would quote a value that it rejects.
fn pairs(flag: &str, arguments: &[String]) -> Result<BTreeMap<String, String>, Error> {
    let pair = |argument: &String| match argument.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err(Error::bad_input(format!("{flag} takes KEY=VALUE"))),
    };
    arguments.iter().map(pair).collect()
}
