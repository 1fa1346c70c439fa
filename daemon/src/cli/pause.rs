//! `lockstep pause` and `lockstep resume`.

use jiff::{Timestamp, Unit};
use lockstep_api::{Name, Pause, Period, RootSyncSet};
use lockstep_model::ObjectName;
use lockstep_specs::Edit;

use super::{
    Error,
    edit::{OpenSet, SetArgs},
    output,
    reports::SetReport,
};

/// Stop the writes of a set, drift repair included: all of them, or some for a time
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep pause shop
  lockstep pause shop --config ./fleet
  lockstep pause shop --cluster prod-eu --for 2h
  lockstep pause shop --object deployment/web --for 30m")]
pub struct PauseArgs {
    #[command(flatten)]
    set: SetArgs,
    /// End the pause by itself after this time, such as 30m or 2h
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Period>,
    #[command(flatten)]
    part: PartArgs,
}

/// Let a paused set go on, or end one of its pauses
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep resume shop
  lockstep resume shop --config ./fleet
  lockstep resume shop --object deployment/web")]
pub struct ResumeArgs {
    #[command(flatten)]
    set: SetArgs,
    #[command(flatten)]
    part: PartArgs,
}

#[derive(Debug, clap::Args)]
struct PartArgs {
    /// Only on this TargetCluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<Name>,
    /// Only this object, as KIND/NAME or KIND/NAMESPACE/NAME
    #[arg(long, value_name = "OBJECT", value_parser = object_name)]
    object: Option<ObjectName>,
}

impl PartArgs {
    fn is_whole_set(&self) -> bool {
        self.cluster.is_none() && self.object.is_none()
    }

    fn is_that_of(&self, pause: &Pause) -> bool {
        let is_meant = match (&self.object, &pause.object) {
            (Some(given), Some(paused)) if given.namespace.is_none() => {
                (&given.kind, &given.name) == (&paused.kind, &paused.name)
            }
            (given, paused) => given == paused,
        };
        is_meant && self.cluster == pause.cluster
    }
}

fn object_name(text: &str) -> Result<ObjectName, &'static str> {
    let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
        [kind, name] => (kind, None, name),
        [kind, namespace, name] => (kind, Some(namespace.to_owned()), name),
        _ => return Err("must be KIND/NAME or KIND/NAMESPACE/NAME"),
    };
    Ok(ObjectName {
        kind: kind.to_lowercase(),
        namespace,
        name: name.to_owned(),
    })
}

pub async fn pause(
    PauseArgs {
        set,
        duration,
        part,
    }: &PauseArgs,
) -> Result<(), Error> {
    if duration.is_none() && !part.is_whole_set() {
        return Err(Error::bad_input(
            "--cluster and --object need --for, such as --for 1h",
        ));
    }
    let set = set.open().await?;
    let Some(duration) = duration else {
        let switch = |now: &RootSyncSet| {
            Ok(Vec::from_iter(
                (!now.spec.paused).then(|| Edit::spec("paused", true)),
            ))
        };
        let state = if set.edit(switch).await? {
            "paused"
        } else {
            "is paused already"
        };
        return output::print_line(format_args!("set {} {state}", set.key()));
    };
    if let Some(cluster) = &part.cluster {
        check_cluster(&set, cluster).await?;
    }
    let pause = Pause {
        until: Timestamp::now()
            .checked_add(duration.get())?
            .round(Unit::Second)?,
        cluster: part.cluster.clone(),
        object: part.object.clone(),
    };
    set.edit(|now| {
        let mut pauses = other_pauses(now, |it| part.is_that_of(it));
        pauses.push(pause.clone());
        Ok(vec![Edit::spec("pauses", pauses)])
    })
    .await?;
    output::print_line(format_args!("set {}: {pause}", set.key()))
}

pub async fn resume(ResumeArgs { set, part }: &ResumeArgs) -> Result<(), Error> {
    let set = set.open().await?;
    let resume = |now: &RootSyncSet| {
        let pauses = other_pauses(now, |it| part.is_whole_set() || part.is_that_of(it));
        let shorten = (pauses != now.spec.pauses)
            .then(|| Edit::spec("pauses", Some(pauses).filter(|it| !it.is_empty())));
        let switch = (now.spec.paused && part.is_whole_set()).then(|| Edit::spec("paused", false));
        Ok(shorten.into_iter().chain(switch).collect())
    };
    let state = match (set.edit(resume).await?, part.is_whole_set()) {
        (true, _) => "resumed",
        (false, true) => "is not paused",
        (false, false) => "has no such pause",
    };
    output::print_line(format_args!("set {} {state}", set.key()))
}

/// Catches a slip of the finger where there is a status to ask, and it lists every cluster.
async fn check_cluster(set: &OpenSet, name: &str) -> Result<(), Error> {
    let Ok(SetReport { key, status, .. }) = set.report().await else {
        return Ok(());
    };
    let (listed, total) = (&status.targets, status.aggregated.total);
    if total > 0 && listed.len() >= total && listed.iter().all(|it| it.cluster != name) {
        return Err(Error::bad_input(format!("set {key} has no cluster {name}")));
    }
    Ok(())
}

/// The pauses of `set` that have not ended, and that do not pass `ends`.
fn other_pauses(set: &RootSyncSet, ends: impl Fn(&Pause) -> bool) -> Vec<Pause> {
    let (pauses, now) = (set.spec.pauses.iter(), Timestamp::now());
    pauses
        .filter(|it| it.until > now && !ends(it))
        .cloned()
        .collect()
}
