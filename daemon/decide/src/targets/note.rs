//! What a set has a target put into its inventory, so that a restarted daemon decides alike.

use jiff::Timestamp;
use lockstep_model::{CheckRun, PassedRelease, PeerFailure, Record, Rejection, ReleaseInfo};

use super::release::Release;

/// Something that a target's inventory is to say.
#[derive(Debug, Clone, PartialEq)]
pub enum Note<R> {
    /// The release with this id was rolled back before it came here. This is for the case that the
    /// inventories of the clusters which had it are lost.
    Rejection(String),
    /// These failures stand on other clusters, and no others.
    PeerFailures(Vec<PeerFailure>),
    /// The checks of the current release have gone like this.
    Checks {
        /// Its input digest.
        digest: String,
        /// One for each check.
        runs: Vec<CheckRun>,
    },
    /// A release has passed the target's wave.
    Passed {
        /// The release.
        release: R,
        /// The waves up to that one.
        waves: Vec<String>,
        /// How many such notes are still of use, with this one.
        keep: usize,
    },
    /// The release with this id and order counts as passed no longer.
    Withdrawn(String, Option<Timestamp>),
}

impl<R: Release> Note<R> {
    /// Whether `record` has yet to be changed for it.
    pub fn is_news_to(&self, record: &Record) -> bool {
        let mut passed = record.passed.iter();
        match self {
            Self::Rejection(id) => record.rejections.iter().all(|it| it.release != *id),
            Self::PeerFailures(failures) => *failures != record.peer_failures,
            Self::Checks { digest, runs } => {
                let current = record.current();
                current.is_some_and(|it| it.release.input_digest == *digest && it.checks != *runs)
            }
            Self::Passed { release, waves, .. } => !passed.next().is_some_and(|it| {
                (&*it.release.id, it.release.order, &it.waves)
                    == (release.id(), release.order(), waves)
            }),
            Self::Withdrawn(id, order) => {
                passed.any(|it| (&it.release.id, &it.release.order) == (id, order))
            }
        }
    }

    /// Changes `record` for it. `sealed` is what is kept of a release that has passed.
    pub fn write(&self, record: &mut Record, sealed: &ReleaseInfo) {
        match self {
            Self::Rejection(id) => record.reject(&Rejection {
                release: id.clone(),
                input_digest: String::new(),
                failure: None,
            }),
            Self::PeerFailures(failures) => record.peer_failures.clone_from(failures),
            Self::Checks { digest, runs } => {
                let current = record.releases.first_mut();
                if let Some(current) = current.filter(|it| it.release.input_digest == *digest) {
                    current.checks.clone_from(runs);
                }
            }
            Self::Passed { waves, keep, .. } => {
                let (release, waves) = (sealed.clone(), waves.clone());
                record.pass(&PassedRelease { release, waves }, *keep);
            }
            Self::Withdrawn(id, order) => {
                record
                    .passed
                    .retain(|it| (&it.release.id, &it.release.order) != (id, order));
            }
        }
    }
}
