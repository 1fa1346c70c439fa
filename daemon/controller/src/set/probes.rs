//! Takes the measurements that a target's checks ask for, each in a task of its own.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::ReleaseSummary;
use lockstep_checks::Subject;
use lockstep_decide::{
    set::{DueCheck, Measurement, TargetChecks, TargetFacts},
    targets::Release as _,
};
use lockstep_fetch::Fetcher;
use lockstep_release::source;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::{assignment::Assignment, news::NewsQueue, targets::Release};

/// How many measurements of one set are taken at a time.
const PARALLEL: usize = 16;

/// What the measurements of one set share.
#[derive(Clone)]
pub(super) struct Prober {
    fetcher: Fetcher,
    turns: Arc<Semaphore>,
    news: NewsQueue,
}

/// The measurements of one target that are waited for. Dropping it ends them.
#[derive(Default)]
pub(super) struct Probes(Vec<Probe>);

struct Probe {
    due: DueCheck,
    result: oneshot::Receiver<Measurement>,
    _task: AbortOnDropHandle<()>,
}

impl Probes {
    /// Hands those that have ended to `checks`.
    pub(super) fn collect(&mut self, checks: &mut TargetChecks, now: Timestamp) {
        self.0.retain_mut(|probe| match probe.result.try_recv() {
            Ok(measurement) => {
                checks.measured(&probe.due, measurement, now);
                false
            }
            Err(error) => error == oneshot::error::TryRecvError::Empty,
        });
    }

    /// Starts those that are due, and ends those that are not any more.
    pub(super) fn update(
        &mut self,
        target: &TargetFacts<Release>,
        assignment: &Assignment,
        prober: &Prober,
    ) {
        let due: Vec<_> = target.checks.due().collect();
        self.0.retain(|probe| due.contains(&probe.due));
        for due in due {
            if let Some(release) = target.wanted.release()
                && self.0.iter().all(|probe| probe.due != due)
            {
                let subject = Subject {
                    set: assignment.set.clone(),
                    cluster: target.cluster.clone(),
                    release: ReleaseSummary {
                        id: release.id().to_owned(),
                        revision: release.revision().to_owned(),
                        images: release.built.blueprint.spec.images().to_vec(),
                        ..ReleaseSummary::default()
                    },
                    healthy_since: due.healthy_since,
                };
                self.0.push(prober.clone().start(due, subject, assignment));
            }
        }
    }
}

impl Prober {
    pub(super) fn new(fetcher: Fetcher, news: NewsQueue) -> Self {
        Self {
            fetcher,
            turns: Arc::new(Semaphore::new(PARALLEL)),
            news,
        }
    }

    fn start(self, due: DueCheck, subject: Subject, assignment: &Assignment) -> Probe {
        let (check, wait) = (due.check.clone(), due.wait);
        let namespace = &subject.set.metadata.namespace;
        let credentials =
            source::credentials(namespace, check.secret_ref.as_ref(), &assignment.data);
        let healthy_for = Timestamp::now().duration_since(due.healthy_since);
        let delay = check
            .delay
            .get()
            .saturating_sub(healthy_for.try_into().unwrap_or_default());
        let (sender, result) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::time::sleep(delay + wait).await;
            let _turn = self.turns.acquire().await;
            let measurement = match credentials {
                Ok(it) => lockstep_checks::measure(&check, &subject, (&self.fetcher, it)).await,
                Err(error) => Measurement::Inconclusive(error.problem().message),
            };
            sender.send(measurement).ok();
            self.news.push(&subject.cluster.key());
        });
        Probe {
            due,
            result,
            _task: AbortOnDropHandle::new(task),
        }
    }
}
