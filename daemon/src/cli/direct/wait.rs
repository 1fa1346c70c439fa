//! Waits for deleted objects to be gone, and says why members are not ready.

use std::time::Duration;

use futures::future::join_all;
use jiff::SignedDuration;
use lockstep_release::BuiltObjects;
use lockstep_status::explain::counted;
use lockstep_sync::{Diagnosis, Health, LogAccess, Member, Target};
use tokio::time::{Instant, timeout_at};

use super::{progress::Bar, tell::redacted};
use crate::cli::{Error, Exit, output, table::Cell};

/// More members than this are listed with their state alone.
const DIAGNOSED: usize = 10;

/// Says which members of a release have failed, or are not ready in time, and why.
pub async fn explain_unhealthy(target: &Target, built: &BuiltObjects) -> Error {
    let mut health = target.health();
    let error = if health.has_failed() {
        health
            .unready
            .retain(|it| matches!(it.health, Health::Failed(_)));
        Error::silent(Exit::Failed)
    } else {
        let span = format_duration(health.timeout().unwrap_or_default());
        let count = counted(health.unready.len(), "object");
        Error::timed_out(format!("timed out after {span}, with {count} not ready"))
    };
    explain(target, &health.unready, built).await;
    error
}

/// Waits until the objects that were deleted are gone, for `timeout` since `began`.
pub async fn until_gone(
    target: &mut Target,
    began: Instant,
    timeout: Duration,
) -> Result<(), Error> {
    let count = target.terminating().len();
    if count == 0 {
        return Ok(());
    }
    let bar = Bar::new("waiting", count).or_note(format_args!(
        "waiting for {} to be gone",
        counted(count, "object")
    ));
    loop {
        let left = target.terminating();
        let Some(first) = left.first() else {
            return Ok(());
        };
        if began.elapsed() >= timeout {
            drop(bar);
            for key in &left {
                let key = Cell::plain(key);
                output::error(format_args!(
                    "{key} is still there: its finalizers have not finished"
                ));
            }
            let (span, count) = (format_duration(timeout), counted(left.len(), "object"));
            return Err(Error::timed_out(format!(
                "timed out after {span}, with {count} not gone"
            )));
        }
        bar.show(
            count.saturating_sub(left.len()),
            format_args!("{first} is being deleted"),
        );
        let _ = timeout_at(Instant::now() + Duration::from_millis(200), target.pruned()).await;
    }
}

/// Prints the state of each member, with its pod, its warning events and its log.
pub async fn explain(target: &Target, members: &[Member], built: &BuiltObjects) {
    let diagnose = |member: &'_ Member| {
        let key = member.key.clone();
        async move { target.diagnose(&key, LogAccess::Read, &built.members).await }
    };
    let mut diagnoses = join_all(members.iter().take(DIAGNOSED).map(diagnose))
        .await
        .into_iter();
    for Member { key, health, .. } in members {
        let (verdict, why) = match health {
            Health::Failed(why) => ("has failed", why),
            Health::Progressing(why) | Health::NoStatus(why) | Health::Unknown(why) => {
                ("is not ready", why)
            }
            Health::Ready => continue,
        };
        let why = redacted(why, &built.secrets);
        output::error(format_args!("{} {verdict}: {why}", Cell::plain(key)));
        for line in details(diagnoses.next().unwrap_or_default()) {
            output::note(format_args!("  {}", redacted(line, &built.secrets)));
        }
    }
}

fn details(
    Diagnosis {
        pod,
        events,
        log,
        gap,
        ..
    }: Diagnosis,
) -> Vec<String> {
    let mut lines: Vec<_> = pod.into_iter().chain(events).collect();
    if let Some(log) = log {
        lines.push(format!(
            "log of container {} in pod {}:",
            log.container, log.pod
        ));
        lines.extend(log.lines.iter().map(|line| format!("  {line}")));
    }
    lines.extend(gap.map(|gap| format!("cannot find out more: {gap}")));
    lines
}

fn format_duration(span: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(span).unwrap_or_default())
}
