//! What a set is told of one try at a goal.

use lockstep_api::{Problem, Reason, listed};
use lockstep_decide::targets::AttemptFailure;
use lockstep_release::{TargetRelease, sync_problem};
use lockstep_sync::{Error, ErrorClass, Report};

/// How a sync or a removal ended.
#[derive(Debug, Default)]
pub(super) struct Attempt {
    pub(super) failure: Option<AttemptFailure>,
    pub(super) errors: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) prune_waiting: Option<Problem>,
}

impl Attempt {
    /// An attempt at the release of this input digest that failed before anything was synced.
    pub(super) fn failed(digest: &str, problem: Problem, conclusive: bool) -> Self {
        let errors = vec![problem.message.clone()];
        Self {
            failure: Some(AttemptFailure {
                digest: Some(digest.to_owned()),
                problem,
                conclusive,
            }),
            errors,
            ..Self::default()
        }
    }

    /// `overdue` says that the attempts for this release have been failing for its whole timeout.
    pub(super) fn new(report: &Report, release: Option<&TargetRelease>, overdue: bool) -> Self {
        // The server quotes the values that it rejects.
        let redact = |text: &dyn ToString| match release {
            Some(release) => release.objects.secrets.redact(&text.to_string()),
            None => text.to_string(),
        };
        let failure = report.errors.first().map(|first| {
            let mut problem = sync_problem(first);
            if report.errors.len() > 1 {
                problem.message = listed(&report.errors, "; ");
            }
            problem.message = redact(&problem.message);
            let conclusive = match report.error_class() {
                // The release is in place, and only a deletion has failed.
                _ if report.complete => false,
                _ if matches!(problem.reason, Reason::InventoryLost | Reason::Paused) => false,
                _ if report.errors.iter().all(Error::is_unseen) => false,
                Some(ErrorClass::Unreachable) | None => false,
                Some(ErrorClass::Permanent) => true,
                Some(ErrorClass::Transient) => overdue,
            };
            AttemptFailure {
                digest: release.map(|release| release.digest().to_owned()),
                problem,
                conclusive,
            }
        });
        let from_build = release.iter().flat_map(|release| &release.objects.warnings);
        let waiting = || {
            Problem::new(
                Reason::PruneWaiting,
                format!("not pruned yet: {}", listed(&report.waiting, "; ")),
            )
        };
        Self {
            failure,
            errors: report.errors.iter().map(|error| redact(error)).collect(),
            prune_waiting: (!report.waiting.is_empty()).then(waiting),
            warnings: from_build
                .map(ToString::to_string)
                .chain(report.warnings.iter().map(|warning| redact(warning)))
                .collect(),
        }
    }
}
