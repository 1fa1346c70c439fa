//! One set: a task that follows its source, builds for each cluster, and gives its targets orders.
//!
//! It never waits for a remote, a build or a cluster. Each of those runs beside it, and wakes it
//! with an event that says what has news.

mod claim;
mod controller;
mod dependencies;
mod inputs;
mod probes;
mod release;
mod releases;
mod target_handle;
mod waves;

use std::sync::Arc;

use lockstep_fetch::Fetcher;
use lockstep_status::StatusStore;
use tokio::sync::{mpsc, watch};
use tokio_util::task::{AbortOnDropHandle, task_tracker::TaskTrackerToken};

use self::controller::SetController;
use crate::{
    assignment::Assignment, inspect::Question, targets::TargetSpawner, trigger_files::TriggerFiles,
};

const WAITING_QUESTIONS: usize = 32;

/// A set's task. Dropping it ends the task, and those of its targets.
#[derive(Debug)]
pub(crate) struct SetTask {
    assignment: watch::Sender<Assignment>,
    questions: mpsc::Sender<Question>,
    task: AbortOnDropHandle<()>,
}

impl SetTask {
    /// `starting` is dropped once the set has published its first view.
    pub(crate) fn spawn(
        assignment: Assignment,
        fetcher: Fetcher,
        targets: Arc<TargetSpawner>,
        status: StatusStore,
        trigger_files: Option<TriggerFiles>,
        starting: TaskTrackerToken,
    ) -> Self {
        // Made here and not in the task, so that all sets have made their claims on the clusters
        // before the fleet goes on.
        let controller =
            SetController::new(assignment.clone(), fetcher, targets, status, trigger_files);
        let (assignment, assignments) = watch::channel(assignment);
        let (questions, asked) = mpsc::channel(WAITING_QUESTIONS);
        let run = controller.run(assignments, asked, starting);
        let task = AbortOnDropHandle::new(tokio::spawn(run));
        Self {
            assignment,
            questions,
            task,
        }
    }

    /// Has the task answer `question`, unless too many wait already.
    pub(crate) fn ask(&self, question: Question) {
        self.questions.try_send(question).ok();
    }

    /// Replaces the assignment. One that is the same wakes nothing.
    pub(crate) fn assign(&self, assignment: Assignment) {
        if *self.assignment.borrow() != assignment {
            self.assignment.send_replace(assignment);
        }
    }

    /// Ends the task at once. When this returns, it publishes nothing more.
    pub(crate) async fn stop(self) {
        self.task.abort();
        self.finished().await;
    }

    /// Waits for the task to end, as it does after the shutdown.
    pub(crate) async fn finished(self) {
        self.task.await.ok();
    }
}
