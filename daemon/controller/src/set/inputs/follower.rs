//! A set's subscription to its source, or to one of its images.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::Problem;
use lockstep_decide::set::inventories::InstalledVersion;
use lockstep_fetch::{Fetcher, PollStats, Request, Snapshot, Subscription};
use lockstep_release::fetch_problem;

pub(super) struct Follower {
    fetcher: Fetcher,
    subscription: Option<(Request, Subscription)>,
    /// Whether it takes the best of several versions, so that the upgrade policy applies.
    follows_range: bool,
    /// The last good snapshot. It outlives a subscription that new credentials end.
    snapshot: Option<Arc<Snapshot>>,
    /// Why there is no subscription, or why its last poll failed.
    problem: Option<Problem>,
    /// When the poll began that last confirmed the snapshot.
    current_as_of: Option<Timestamp>,
    installed: InstalledVersion,
}

impl Follower {
    pub(super) fn new(fetcher: Fetcher) -> Self {
        Self {
            fetcher,
            subscription: None,
            follows_range: false,
            snapshot: None,
            problem: None,
            current_as_of: None,
            installed: InstalledVersion::Unknown,
        }
    }

    /// Drops what it has found, as something else is to be followed.
    pub(super) fn forget(&mut self) {
        (self.snapshot, self.problem) = (None, None);
    }

    /// Follows `request`, or else nothing, perhaps for a known reason.
    pub(super) fn follow(
        &mut self,
        request: Result<Request, Option<Problem>>,
        follows_range: bool,
    ) {
        self.follows_range = follows_range;
        match request {
            Ok(request) => self.subscribe(request),
            Err(problem) => (self.subscription, self.problem) = (None, problem),
        }
    }

    /// Takes up the version that the upgrade policy measures against.
    pub(super) fn set_installed(&mut self, installed: InstalledVersion) {
        // A target that is only opened again has not forgotten what it runs.
        if installed != self.installed && installed != InstalledVersion::Unknown {
            self.installed = installed;
            if let Some((request, _)) = &self.subscription {
                self.subscribe(request.clone());
            }
        }
    }

    fn subscribe(&mut self, mut request: Request) {
        if let InstalledVersion::Known(version) = &self.installed
            && self.follows_range
        {
            request.installed.clone_from(version);
        }
        if self
            .subscription
            .as_ref()
            .is_none_or(|(old, _)| *old != request)
        {
            let subscription = self.fetcher.subscribe(&request);
            self.subscription = Some((request, subscription));
        }
        self.read();
    }

    fn read(&mut self) {
        let Some((_, subscription)) = &self.subscription else {
            return;
        };
        // In this order, the state is at least as new as the figures say.
        let (polls, state) = (subscription.polls(), subscription.state());
        // Until the installed version is known, the version picked may be a forbidden jump.
        let premature = self.follows_range && self.installed == InstalledVersion::Unknown;
        if let Some(snapshot) = state.snapshot().filter(|_| !premature) {
            self.snapshot = Some(snapshot.clone());
            let ended = polls.last_success.filter(|_| state.error().is_none());
            self.current_as_of = ended.and_then(|at| at.checked_sub(polls.last_duration).ok());
        }
        self.problem = state.error().map(fetch_problem);
    }

    /// Waits for the end of a poll. Cancel-safe.
    pub(super) async fn polled(&mut self) -> PollStats {
        match &mut self.subscription {
            Some((_, subscription)) => subscription.changed().await,
            None => std::future::pending().await,
        }
        self.read();
        self.polls()
    }

    pub(super) fn refresh(&self) {
        if let Some((_, subscription)) = &self.subscription {
            subscription.refresh();
        }
    }

    pub(super) fn snapshot(&self) -> Option<&Arc<Snapshot>> {
        self.snapshot.as_ref()
    }

    pub(super) fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }

    pub(super) fn current_as_of(&self) -> Option<Timestamp> {
        self.current_as_of
    }

    /// Names the remote and the ref.
    pub(super) fn key(&self) -> Option<String> {
        self.subscription.as_ref().map(|(_, it)| it.key())
    }

    pub(super) fn polls(&self) -> PollStats {
        self.subscription
            .as_ref()
            .map(|(_, it)| it.polls())
            .unwrap_or_default()
    }
}
