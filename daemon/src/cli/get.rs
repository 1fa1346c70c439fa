//! `lockstep get`: reads the inventories of one cluster.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_review::diff::wording::why_held;
use lockstep_status::explain::{age, short_revision};
use lockstep_sync::{InventorySummary, ObjectKey, Policy, Record, ReleaseOutcome, SetId};
use serde::Serialize;
use serde_json::json;

use super::{
    Error, Exit,
    direct::{ClusterArgs, ConnectedCluster, SetName},
    listing::{Format, status_cell},
    output,
    table::{Cell, Table},
};

/// Show the inventories on one cluster
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  lockstep get inventories\n  lockstep get inventory shop -o json"
)]
pub struct Args {
    #[command(subcommand)]
    what: Subject,
}

#[derive(Debug, clap::Subcommand)]
enum Subject {
    /// List the sets that have objects on the cluster
    #[command(after_help = "Example:\n  lockstep get inventories --context prod")]
    Inventories(Options),
    /// List the objects of one set, with their health
    #[command(after_help = "Example:\n  lockstep get inventory shop -o json")]
    Inventory {
        #[arg(value_name = "NAME", help = SetName::HELP)]
        set: SetName,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(Debug, clap::Args)]
struct Options {
    /// The form of the output
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t = Format::Table)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// An inventory, as it is shown.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    #[serde(flatten)]
    set: SetId,
    objects: usize,
    status: &'static str,
    release: Option<String>,
    revision: Option<String>,
    applied_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// An object of an inventory, as it is shown.
#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    key: ObjectKey,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    match &args.what {
        Subject::Inventories(options) => {
            list(&options.cluster.connect().await?, options.output).await
        }
        Subject::Inventory { set, options } => {
            show(&options.cluster.connect().await?, set.id(), options.output).await
        }
    }
}

async fn list(connected: &ConnectedCluster, format: Format) -> Result<(), Error> {
    let mut damaged = false;
    let summarise = |InventorySummary {
                         set,
                         objects,
                         record,
                         problem,
                     }| {
        let mut summary = Summary::new(set, objects, &record);
        if let Some(problem) = problem {
            output::error(Cell::plain(&problem));
            (summary.status, summary.message) =
                (problem.reason().as_str(), Some(problem.to_string()));
            damaged = true;
        }
        summary
    };
    let summaries: Vec<_> = connected
        .cluster
        .inventories()
        .await?
        .into_iter()
        .map(summarise)
        .collect();
    if summaries.is_empty() && matches!(format, Format::Table) {
        output::note("No inventories found.");
        return Ok(());
    }
    let now = Timestamp::now();
    let rows = summaries.iter().map(|it| {
        [
            Cell::plain(&it.set.namespace),
            Cell::plain(&it.set.name),
            Cell::plain(it.objects),
            status_cell(it.status),
            Cell::or_dash(it.release.as_ref()),
            Cell::or_dash(it.revision.as_deref().map(short_revision)),
            Cell::or_dash(it.applied_at.map(|time| age(time, now))),
        ]
    });
    let header = [
        "NAMESPACE",
        "NAME",
        "OBJECTS",
        "STATUS",
        "RELEASE",
        "REVISION",
        "APPLIED",
    ];
    format.print(&Table::new(header, rows), &json!({"items": summaries}))?;
    if damaged {
        Err(Error::silent(Exit::Failed))
    } else {
        Ok(())
    }
}

async fn show(connected: &ConnectedCluster, set: SetId, format: Format) -> Result<(), Error> {
    let mut deployer = connected.open(&set, Policy::default().into()).await?;
    deployer.target_mut().use_recorded_rules().await?;
    let target = deployer.target();
    if target.inventory_uid().is_none() {
        return Err(connected.lacks(&set));
    }
    target.poll_health().await;
    let members = target.members();
    let members = members.iter().map(|member| Row {
        status: member.health.as_str(),
        rule: Some(member.rule.clone()),
        message: member.health.why().map(str::to_owned),
        key: member.key.clone(),
    });
    let (hold, terminating) = (target.record().hold.as_ref(), target.terminating());
    let retired = target.retired().into_iter().map(|key| {
        let (status, message) = match hold.filter(|hold| hold.objects.contains(&key)) {
            Some(hold) => ("PruneHeld", why_held(hold)),
            None if terminating.contains(&key) => ("Terminating", "it is being deleted".to_owned()),
            None => ("Retired", "it is no longer declared".to_owned()),
        };
        Row {
            key,
            status,
            rule: None,
            message: Some(message),
        }
    });
    let objects: Vec<_> = members.chain(retired).collect();
    let rows = objects.iter().map(|row| {
        [
            Cell::or_dash(row.key.namespace.as_ref()),
            Cell::plain(row.key.kubectl_name()),
            status_cell(row.status),
            Cell::or_dash(row.rule.as_ref()),
            Cell::plain(row.message.as_deref().unwrap_or_default()),
        ]
    });
    let mut document = json!(Summary::new(set, objects.len(), target.record()));
    document["members"] = json!(objects);
    format.print(
        &Table::new(["NAMESPACE", "NAME", "STATUS", "RULE", "MESSAGE"], rows),
        &document,
    )
}

impl Summary {
    fn new(set: SetId, objects: usize, record: &Record) -> Self {
        let current = record.current();
        Self {
            set,
            objects,
            status: match current.map(|current| current.outcome) {
                _ if record.hold.is_some() => "PruneHeld",
                _ if record.removing => "Leaving",
                None => "Pending",
                Some(ReleaseOutcome::Applying) => "Applying",
                Some(ReleaseOutcome::Applied) => "Applied",
                Some(ReleaseOutcome::Healthy) => "Healthy",
                Some(ReleaseOutcome::Failed) => "Failed",
            },
            release: current.map(|current| current.release.id.clone()),
            revision: current.map(|current| current.release.revision.clone()),
            applied_at: current.and_then(|current| current.applied_at),
            message: record.hold.as_ref().map(ToString::to_string),
        }
    }
}
