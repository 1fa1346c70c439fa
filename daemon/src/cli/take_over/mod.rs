//! `lockstep take-over`.
//!
//! Each step can be repeated, and the set stays a shadow until the last.

mod old_tool;
mod target;

use std::{collections::BTreeSet, path::PathBuf};

use futures::{StreamExt as _, TryStreamExt as _, stream};
use lockstep_api::{IMPORTED_FROM, NamespacedName, RootSyncSet};
use lockstep_import::OldName;
use lockstep_release::{BuildOptions, ReleaseBuilder, release_id};
use lockstep_review::diff::PARALLEL;
use lockstep_specs::Edit;
use serde_json::Value;

use self::{old_tool::OldTool, target::Target};
use super::{
    Error, Exit,
    allow::AllowArgs,
    direct::SetName,
    fleet::Fleet,
    input::{CacheArgs, SourceArgs},
    kube::KubeArgs,
    output,
    table::Cell,
};

/// Hand what a shadow set compares over to it, from Flux, Argo CD, Config Sync or Helm
///
/// It refuses while the clusters differ from the set, or while another object could bring the old one
/// back. Then it has the old tool let go without deleting, adopts the objects without running a hook,
/// checks that every UID is the same, and ends the shadow. After an interruption, repeat it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep take-over shop --config ./fleet
  lockstep take-over shop -n lockstep-system --dry-run")]
#[command(mut_arg("namespace", |flag| flag.help("The set's namespace")))]
pub struct Args {
    /// The set, given as NAME or NAMESPACE/NAME
    name: SetName,
    /// Take the set from this configuration folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["hub", "kubeconfig", "context", "as_user", "AllowArgs"])]
    config: Option<PathBuf>,
    /// Take the set from the hub that the kubeconfig names, which is the default
    #[arg(long)]
    hub: bool,
    /// Only check
    #[arg(long)]
    dry_run: bool,
    /// Go on although there are differences, and apply them without hooks
    #[arg(long)]
    accept_differences: bool,
    /// Compare and adopt at this revision, which the old tool has deployed
    #[arg(long, value_name = "REF", help_heading = "Source")]
    revision: Option<String>,
    #[command(flatten)]
    cache: CacheArgs,
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten, next_help_heading = "With a hub")]
    allow: AllowArgs,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let source = SourceArgs {
        revision: args.revision.clone(),
        cache: args.cache.clone(),
        ..SourceArgs::default()
    };
    let fleet = match &args.config {
        Some(folder) => {
            Fleet::of_folder(folder, &args.name, args.kube.namespace.as_deref(), &source)?
        }
        None => Fleet::of_hub(&args.name, &args.kube, &args.allow, &source).await?,
    };
    let named = fleet.set()?;
    // An Application with several sources has become several sets, and goes only as a whole.
    let sets = fleet
        .specs
        .sets
        .values()
        .filter(|it| named.is_imported_with(it));
    let sets: Vec<&RootSyncSet> = sets.map(AsRef::as_ref).collect();
    if sets.iter().all(|it| !it.spec.shadow) {
        return output::print_line(format_args!("set {} is no shadow", fleet.key));
    }
    let builder = ReleaseBuilder::new(
        fleet.fetcher.clone(),
        args.build.clone().for_one_command(None),
    );
    let old = OldTool::find(&fleet, named).await?;
    let mut targets = Vec::new();
    for set in sets.iter().filter(|it| it.spec.shadow) {
        if set.spec.source.follow.is_some() {
            return Err(Error::bad_input(format!(
                "set {} follows another set: take over with the old tool's source, and add source.follow then",
                set.key()
            )));
        }
        let inputs = fleet.fetch(set, &source).await?;
        let compare = |cluster| {
            Box::pin(Target::compare(
                &fleet,
                &builder,
                (set, &inputs),
                cluster,
                &old.names,
            ))
        };
        let compared = stream::iter(fleet.clusters_of(set)?)
            .map(compare)
            .buffered(PARALLEL);
        targets.extend(compared.try_collect::<Vec<_>>().await?);
    }
    check(args, &old, &targets).await?;
    if args.dry_run {
        return output::print_line(format_args!("set {} can take over", fleet.key));
    }
    // Once an ApplicationSet is gone, nothing else tells which Applications were its. This also shows
    // that the sets can be edited, while it is not too late.
    if !old.names.is_empty() {
        edit(
            &fleet,
            &sets,
            Edit::annotation(IMPORTED_FROM, OldName::list(&old.names)),
        )
        .await?;
    }
    old.let_go(false).await?;
    for of_set in targets.chunk_by_mut(|a, b| a.set == b.set) {
        let id = release_id(of_set.iter().map(Target::digest));
        for target in of_set {
            Box::pin(target.adopt(&id)).await?;
        }
    }
    old.let_go(true).await?;
    let generators: BTreeSet<_> = sets
        .iter()
        .filter_map(|it| Some(it.generated()?.generator))
        .collect();
    for name in generators {
        let key = NamespacedName::new(&fleet.key.namespace, name);
        fleet
            .location
            .edit_generator(&key, &Edit::template("shadow", Value::Null))
            .await?;
    }
    edit(&fleet, &sets, Edit::spec("shadow", Value::Null)).await?;
    sets.iter()
        .try_for_each(|set| output::print_line(format_args!("set {} has taken over", set.key())))
}

/// Fails if anything is in the way, and says what.
async fn check(args: &Args, old: &OldTool, targets: &[Target]) -> Result<(), Error> {
    let mut obstacles = old.obstacles().await?;
    obstacles.extend(targets.iter().flat_map(|it| it.obstacles.clone()));
    let mut differences: Vec<_> = targets.iter().flat_map(Target::differences).collect();
    differences.extend(old.lacking(targets).await?);
    if args.accept_differences {
        differences
            .drain(..)
            .for_each(|it| output::warning(Cell::plain(it)));
    }
    obstacles
        .iter()
        .chain(&differences)
        .for_each(|it| output::error(Cell::plain(it)));
    if obstacles.is_empty() && differences.is_empty() {
        return Ok(());
    }
    output::note("Nothing was changed.");
    if !differences.is_empty() {
        output::note("If the old tool is at an earlier commit, give that as --revision.");
    }
    Err(Error::silent(Exit::Failed))
}

async fn edit(fleet: &Fleet, sets: &[&RootSyncSet], edit: Edit) -> Result<(), Error> {
    for set in sets {
        fleet
            .location
            .edit(&set.key(), |_| Ok::<_, Error>(vec![edit.clone()]))
            .await??;
    }
    Ok(())
}
