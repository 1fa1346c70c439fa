//! `lockstep wait`.

use std::time::Duration;

use lockstep_api::{ConditionType, Period, ReleasePhase, ReleaseStatus, RootSyncSetStatus};
use lockstep_status::explain::whereabouts;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Error, output,
    reports::{ReadArgs, Reader, SetReport},
};

const INTERVAL: Duration = Duration::from_millis(500);
/// A failed target is tried again, so a failure counts only once it has lasted.
const LASTING: Duration = Duration::from_secs(10);
/// The shortest start of a hash that names a revision, as in git.
const SHORTEST_HASH: usize = 7;

/// Wait until a set is ready on every cluster
///
/// Exits with 0 once it is, or once the revision given has passed every wave, with 1 if that
/// has failed or is withdrawn, and with 70 on a timeout.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  lockstep wait shop --revision \"$(git rev-parse HEAD)\" --timeout 10m")]
pub struct Args {
    /// The set, given as NAME or NAMESPACE/NAME
    name: String,

    /// The commit hash or digest, or its first 7 or more digits, or the chart version to wait for
    #[arg(long, value_name = "REVISION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    revision: Option<String>,

    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Period,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Debug, PartialEq, Eq)]
enum SetSummary {
    Ready,
    Waiting(String),
    Failing(String),
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let reader = args.read.reader().await?;
    let mut last = "no status could be read".to_owned();
    let Ok(set) = timeout(args.timeout.get(), until_ready(args, &reader, &mut last)).await else {
        let Args { name, timeout, .. } = args;
        return Err(Error::timed_out(format!(
            "set {name} is not ready after {timeout}: {last}"
        )));
    };
    let SetReport { key, status, .. } = set?;
    if let Some(held) = status
        .condition(ConditionType::PruneHeld)
        .filter(|_| status.is(ConditionType::PruneHeld))
    {
        output::warning(&held.message);
    }
    let listed = args.revision.as_deref().and_then(|it| listed(&status, it));
    let revision = listed
        .map(|it| &it.revision)
        .or(status.source.revision.as_ref());
    let revision = revision.map_or("", String::as_str);
    output::print_line(format_args!("set {key} is ready at {revision}"))
}

/// Once the set has been found, outlasts a restart of the daemon or the hub.
async fn until_ready(args: &Args, reader: &Reader, last: &mut String) -> Result<SetReport, Error> {
    let mut reading: Result<_, Error> = Ok(reader.set(&args.name).await?);
    let mut failing_since = None;
    loop {
        let why = match reading.map(|set| (summary(&set, args.revision.as_deref()), set)) {
            Ok((SetSummary::Ready, set)) => return Ok(set),
            Ok((SetSummary::Failing(why), set)) => {
                if failing_since.get_or_insert_with(Instant::now).elapsed() >= LASTING {
                    return Err(Error::failed(format!("set {} has failed: {why}", set.key)));
                }
                why
            }
            Ok((SetSummary::Waiting(why), _)) => {
                failing_since = None;
                why
            }
            Err(error) => error.message().unwrap_or_default(),
        };
        if why != *last {
            output::note(format_args!("waiting: {why}"));
            *last = why;
        }
        sleep(INTERVAL).await;
        reading = reader.set(&args.name).await;
    }
}

fn summary(set: &SetReport, wanted: Option<&str>) -> SetSummary {
    let status = &set.status;
    let ready = status.condition(ConditionType::Ready);
    let why = ready.map(|ready| ready.message.clone()).unwrap_or_default();
    let is_wanted = |revision: Option<&str>| {
        wanted.is_none_or(|wanted| revision.is_some_and(|revision| names(wanted, revision)))
    };
    let revision = status.source.revision.as_deref();
    if is_wanted(revision) && status.is(ConditionType::Ready) {
        return SetSummary::Ready;
    }
    if let Some(release) = wanted.and_then(|it| listed(status, it)) {
        let (place, _) = whereabouts(release);
        match release.phase {
            ReleasePhase::Complete if is_wanted(revision) => {}
            ReleasePhase::Complete => return SetSummary::Ready,
            ReleasePhase::Failed | ReleasePhase::Withdrawn => {
                return SetSummary::Failing(format!("{place}: {why}"));
            }
            _ => return SetSummary::Waiting(format!("{place}: {why}")),
        }
    }
    if !is_wanted(revision) {
        return SetSummary::Waiting(match revision {
            Some(revision) if status.is(ConditionType::Ready) => {
                format!("the source is at {revision}")
            }
            _ => why,
        });
    }
    if wanted.is_some() && status.is(ConditionType::Stalled) && status.aggregated.failed > 0 {
        SetSummary::Failing(why)
    } else {
        SetSummary::Waiting(why)
    }
}

/// Where the `wanted` revision is among the waves. With new images it has several releases: the last
/// counts while it is the newest revision, and else the one that has got furthest.
fn listed<'a>(status: &'a RootSyncSetStatus, wanted: &str) -> Option<&'a ReleaseStatus> {
    let mut own = status
        .releases
        .iter()
        .filter(|it| names(wanted, &it.revision));
    let last = own.next()?;
    let is_newest = status.source.revision.as_ref() == Some(&last.revision);
    Some(
        own.find(|it| !is_newest && it.phase == ReleasePhase::Complete)
            .unwrap_or(last),
    )
}

/// A version is named only in full: 1.2.10 starts as 1.2.1 does.
fn names(wanted: &str, revision: &str) -> bool {
    let digits = |text: &str| text.trim_start_matches("sha256:").to_ascii_lowercase();
    let (start, hash) = (digits(wanted), digits(revision));
    let is_hash = hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    wanted == revision || (is_hash && start.len() >= SHORTEST_HASH && hash.starts_with(&start))
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_hash_may_be_shortened_and_a_version_may_not() {
        assert!(names("ABCDEF0", "abcdef0123"));
        assert!(names("abcdef0", "sha256:abcdef0123"));
        assert!(names("1.2.1", "1.2.1"));
        assert!(!names("abc", "abcdef0123"));
        assert!(!names("10.20.1", "10.20.10"));
    }
}
