//! `lockstep plan trigger`, `cancel` and `status`.

use std::{fmt, time::Duration};

use anstyle::{AnsiColor, Style};
use lockstep_api::{Label, Name, Period, PlanStatus};
use lockstep_specs::action::Action;
use lockstep_sync::StepState;

use super::{
    Error,
    edit::{OpenSet, SetArgs},
    output,
    reports::{ReadArgs, SetReport},
    table::Cell,
};

const INTERVAL: Duration = Duration::from_millis(500);

/// Run a set's plans, and see how they went
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  lockstep plan trigger shop --name backup --wait\n  lockstep plan status shop"
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Trigger(TriggerArgs),
    Cancel(CancelArgs),
    Status(StatusArgs),
}

/// Run a plan once on each cluster of a set
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  lockstep plan trigger shop --name backup --cluster eu-1 --wait"
)]
struct TriggerArgs {
    #[command(flatten)]
    set: SetArgs,

    /// The plan to run
    #[arg(long = "name", value_name = "PLAN")]
    plan: Label,

    /// Run it on this TargetCluster only; may be repeated
    #[arg(long = "cluster", value_name = "NAME")]
    clusters: Vec<Name>,

    /// Wait until it has ended everywhere, and exit with 1 if it failed anywhere
    #[arg(long)]
    wait: bool,

    /// How long to wait
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "10m",
        requires = "wait"
    )]
    timeout: Period,
}

/// Stop a set's running plans and hooks, and delete their unfinished Jobs
///
/// This includes the Jobs that a timeout has left. A cancelled run counts as failed.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  lockstep plan cancel shop")]
struct CancelArgs {
    #[command(flatten)]
    set: SetArgs,
}

/// Show the last run of each plan, step by step
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  lockstep plan status shop")]
struct StatusArgs {
    /// The set, given as NAME or NAMESPACE/NAME
    name: String,

    #[command(flatten)]
    read: ReadArgs,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    match &args.command {
        Command::Trigger(args) => trigger(args).await,
        Command::Cancel(args) => cancel(args).await,
        Command::Status(args) => status(args).await,
    }
}

async fn trigger(args: &TriggerArgs) -> Result<(), Error> {
    let set = args.set.open().await?;
    // A set in a file has no status without --server, and needs one only for --wait.
    let status = match set.report().await {
        Err(error) if args.wait => return Err(error),
        report => report.ok().map(|report| report.status),
    };
    let execution = Action::trigger(args.plan.clone(), args.clusters.clone());
    let uid = execution.uid.clone();
    set.act(Action::Trigger(execution), status).await?;
    output::print_line(format_args!(
        "plan {} of set {} triggered as {uid}",
        args.plan,
        set.key()
    ))?;
    if !args.wait {
        return Ok(());
    }
    let ended = tokio::time::timeout(args.timeout.get(), until_ended(&set, &uid)).await;
    ended.map_err(|_| {
        Error::timed_out(format!(
            "plan {} has not ended after {}",
            args.plan, args.timeout
        ))
    })?
}

async fn cancel(args: &CancelArgs) -> Result<(), Error> {
    let set = args.set.open().await?;
    set.act(Action::CancelPlans, None).await?;
    output::print_line(format_args!("set {} asked to cancel its plans", set.key()))
}

/// Outlasts a restart of the daemon or the hub.
async fn until_ended(set: &OpenSet, uid: &str) -> Result<(), Error> {
    let mut was_seen = false;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let Ok(SetReport { status, .. }) = set.report().await else {
            continue;
        };
        let execution = status.plan_execution.unwrap_or_default();
        if let Some(refusal) = execution
            .refused
            .filter(|refusal| refusal.uid.as_deref() == Some(uid))
        {
            return Err(Error::bad_input(refusal.message));
        }
        match (execution.uid.map(|running| running == uid), execution.state) {
            (Some(true), Some(StepState::Succeeded | StepState::Failed)) => {
                let runs = status
                    .plans
                    .iter()
                    .filter(|run| run.uid.as_deref() == Some(uid));
                runs.map(Tree).try_for_each(output::print)?;
                return execution
                    .message
                    .map_or(Ok(()), |why| Err(Error::failed(why)));
            }
            (Some(true), _) => was_seen = true,
            (Some(false), _) if was_seen => {
                return Err(Error::failed("another trigger took this one's place"));
            }
            _ => {}
        }
    }
}

async fn status(args: &StatusArgs) -> Result<(), Error> {
    let SetReport { key, status, .. } = args.read.reader().await?.set(&args.name).await?;
    let execution = status.plan_execution.unwrap_or_default();
    if let Some(refusal) = execution.refused {
        output::warning(format_args!(
            "the last trigger was refused: {}",
            Cell::plain(refusal.message)
        ));
    }
    if let Some(why) = execution.message {
        output::warning(format_args!(
            "the last trigger failed: {}",
            Cell::plain(why)
        ));
    }
    if status.plans.is_empty() {
        output::note(format_args!("no plan of set {key} has run"));
    }
    status.plans.iter().map(Tree).try_for_each(output::print)
}

/// A run with its phases and steps.
struct Tree<'a>(&'a PlanStatus);

impl fmt::Display for Tree<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PlanStatus {
            name,
            state,
            message,
            total,
            clusters,
            steps,
            ..
        } = self.0;
        write!(
            f,
            "{} on {}",
            Cell::styled(name, Style::new().bold()),
            Cell::plain(clusters.join(", "))
        )?;
        if *total > clusters.len() {
            write!(f, " and {} more", total - clusters.len())?;
        }
        writeln!(f, ": {}", coloured(*state))?;
        let phases: Vec<_> = steps
            .chunk_by(|one, other| one.phase == other.phase)
            .collect();
        for (index, phase) in phases.iter().enumerate() {
            let (branch, trunk) = if index + 1 == phases.len() {
                ("└─", "  ")
            } else {
                ("├─", "│ ")
            };
            writeln!(f, "{branch} {}", Cell::plain(&phase[0].phase))?;
            for (index, step) in phase.iter().enumerate() {
                let twig = if index + 1 == phase.len() {
                    "└─"
                } else {
                    "├─"
                };
                writeln!(
                    f,
                    "{trunk} {twig} {}: {}",
                    Cell::plain(&step.step),
                    coloured(step.state)
                )?;
            }
        }
        message
            .iter()
            .try_for_each(|why| writeln!(f, "{}", Cell::plain(why)))
    }
}

fn coloured(state: StepState) -> Cell {
    let style = match state {
        StepState::Pending => Style::new().dimmed(),
        StepState::Running => AnsiColor::Yellow.on_default(),
        StepState::Succeeded => AnsiColor::Green.on_default(),
        StepState::Failed => AnsiColor::Red.on_default(),
    };
    Cell::styled(state, style)
}
