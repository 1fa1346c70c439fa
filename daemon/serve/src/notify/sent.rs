//! What one receiver has been told, so that it hears of each outcome of a release once.

use std::collections::VecDeque;

use jiff::Timestamp;
use lockstep_api::{Notify, NotifyEvent, Phase, SetView};

use super::notice::{Notice, Outcome};

/// More outcomes than the releases that a set lists can have.
const REMEMBERED: usize = 512;

#[derive(Debug)]
pub(super) struct SentNotices {
    events: Vec<NotifyEvent>,
    marks_commits: bool,
    /// The newest release, or for a commit status the newest revision.
    subject: Option<String>,
    /// Each with its subject, the latest first.
    told: VecDeque<(Option<String>, Outcome)>,
    /// When this daemon started, while the subject is still the one that it found.
    restarted: Option<Timestamp>,
}

impl SentNotices {
    pub(super) fn new(spec: &Notify, restarted: Option<Timestamp>) -> Self {
        Self {
            events: spec.events.clone(),
            marks_commits: spec.r#type.marks_commits(),
            subject: None,
            told: VecDeque::new(),
            restarted,
        }
    }

    /// Those of `notices` that the receiver wants and has not had. It counts them as told.
    pub(super) fn news<'a>(&mut self, view: &SetView, notices: &'a [Notice]) -> Vec<&'a Notice> {
        // A receiver that is new has no use for what has become of the releases before it.
        let is_new = self.subject.is_none() && self.restarted.is_none();
        self.follow(view);
        let mut news = Vec::new();
        for notice in notices {
            let told = (self.subject_of(notice), notice.outcome.clone());
            if self.wants(&told, view) && !self.told.contains(&told) {
                self.told.push_front(told);
                self.told.truncate(REMEMBERED);
                let is_old = match &notice.outcome {
                    outcome if notice.is_newest => self.is_old(outcome, view),
                    outcome => is_new && matches!(outcome, Outcome::Ready | Outcome::Failed),
                };
                news.extend((!is_old).then_some(notice));
            }
        }
        news
    }

    fn subject_of(&self, notice: &Notice) -> Option<String> {
        match (notice.is_newest, self.marks_commits) {
            (true, _) => self.subject.clone(),
            (false, true) => notice.source.revision.clone(),
            (false, false) => notice.release.clone(),
        }
    }

    fn follow(&mut self, view: &SetView) {
        // A commit that does not build has no release, and one that changes nothing has no new one.
        let release = view.release.as_ref().filter(|_| !self.marks_commits);
        if let Some(subject) = release.or(view.source.revision.as_ref())
            && self.subject.as_ref() != Some(subject)
        {
            self.told.retain(|(it, _)| it.as_ref() != Some(subject));
            if self.subject.replace(subject.clone()).is_some() {
                self.restarted = None;
            }
        }
        // The last daemon stopped before the release was healthy, so it cannot have said so.
        if view
            .targets
            .iter()
            .any(|target| target.phase == Phase::Applied)
        {
            self.restarted = None;
        }
    }

    fn wants(&self, (subject, outcome): &(Option<String>, Outcome), view: &SetView) -> bool {
        let is_listed = self.events.is_empty() || self.events.contains(&outcome.event());
        if !self.marks_commits {
            return is_listed;
        }
        // A pinned set does not run its newest commit. And a commit that was ready once has been
        // deployed: a later crash must not leave it marked as failed for good.
        is_listed
            && matches!(outcome, Outcome::Ready | Outcome::Failed)
            && view.source.revision.is_some()
            && !view.is_pinned()
            && !self.told.contains(&(subject.clone(), Outcome::Ready))
    }

    /// Whether the inventories show that the outcome came about under an earlier daemon.
    fn is_old(&self, outcome: &Outcome, view: &SetView) -> bool {
        let Some(restarted) = self.restarted else {
            return false;
        };
        let mut syncs = view.targets.iter().filter_map(|target| target.last_sync);
        let is_untouched = syncs.all(|time| time < restarted);
        let wanted = view
            .history
            .iter()
            .find(|past| Some(&past.release) == view.release.as_ref());
        let began_earlier = wanted.is_some_and(|past| past.start_time < restarted);
        // No inventory knows of a later commit that changed nothing, and marking one twice is harmless.
        let is_recorded =
            wanted.is_some_and(|past| Some(&past.revision) == view.source.revision.as_ref());
        match outcome {
            Outcome::Ready if self.marks_commits => is_untouched && is_recorded,
            Outcome::Ready | Outcome::PruneHeld => is_untouched,
            Outcome::Failed => is_untouched && began_earlier && view.rollout.halted.is_some(),
            _ => false,
        }
    }
}
