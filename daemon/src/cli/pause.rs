//! `lockstep pause` and `lockstep resume`.

use jiff::{Timestamp, Unit};
use lockstep_api::{Name, Pause, Period};
use lockstep_model::ObjectName;
use lockstep_specs::action::{Action, PauseScope};

use super::{Error, edit::SetArgs, output};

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
    fn scope(&self) -> PauseScope {
        PauseScope {
            cluster: self.cluster.clone(),
            object: self.object.clone(),
        }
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
    if duration.is_none() && !part.scope().is_whole_set() {
        return Err(Error::bad_input(
            "--cluster and --object need --for, such as --for 1h",
        ));
    }
    let set = set.open().await?;
    let Some(duration) = duration else {
        let state = if set.act(Action::Pause, None).await? {
            "paused"
        } else {
            "is paused already"
        };
        return output::print_line(format_args!("set {} {state}", set.key()));
    };
    let pause = Pause {
        until: Timestamp::now()
            .checked_add(duration.get())?
            .round(Unit::Second)?,
        cluster: part.cluster.clone(),
        object: part.object.clone(),
    };
    set.act(Action::PauseFor(pause.clone()), set.status_if_any().await)
        .await?;
    output::print_line(format_args!("set {}: {pause}", set.key()))
}

pub async fn resume(ResumeArgs { set, part }: &ResumeArgs) -> Result<(), Error> {
    let set = set.open().await?;
    let has_changed = set.act(Action::Resume(part.scope()), None).await?;
    let state = match (has_changed, part.scope().is_whole_set()) {
        (true, _) => "resumed",
        (false, true) => "is not paused",
        (false, false) => "has no such pause",
    };
    output::print_line(format_args!("set {} {state}", set.key()))
}
