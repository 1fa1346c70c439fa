//! Why a release could not be built.

use lockstep_api::{LookupError, Plan, PlanStep, Problem, Reason};
use lockstep_render::{Origin, Secrets};

use crate::reasons;

/// A failed build. Its text never holds a value from a Secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", problem.message)]
pub struct BuildError {
    problem: Problem,
    transient: bool,
    outside: Option<String>,
}

impl BuildError {
    /// An error that stays until the source or the spec changes.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Problem::new(reason, message).into()
    }

    /// The error as a status gives it.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// Whether the same input may build on another try.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// Where a path that left the source leads, from its root.
    pub fn outside(&self) -> Option<&str> {
        self.outside.as_deref()
    }

    /// A panic on one set's files must not take the other sets with it.
    pub(crate) fn broke_off(error: &tokio::task::JoinError) -> Self {
        Self::new(Reason::Internal, format!("the build broke off: {error}"))
    }

    pub(crate) fn in_field(field: &str, error: lockstep_render::Error) -> Self {
        error.at(&Origin::file(field)).into()
    }

    /// Puts what was being built before the message.
    pub(crate) fn within(mut self, part: impl std::fmt::Display) -> Self {
        self.problem.message = format!("{part}: {}", self.problem.message);
        self
    }

    pub(crate) fn in_step(self, plan: &Plan, step: &PlanStep) -> Self {
        self.within(format_args!("plan {}, step {}", plan.name, step.name))
    }

    pub(crate) fn transient_if(mut self, may_pass: bool) -> Self {
        self.transient |= may_pass;
        self
    }

    pub(crate) fn redacted(mut self, secrets: &Secrets) -> Self {
        self.problem.message = secrets.redact(&self.problem.message);
        self
    }
}

impl From<Problem> for BuildError {
    fn from(problem: Problem) -> Self {
        Self {
            problem,
            transient: false,
            outside: None,
        }
    }
}

impl From<lockstep_render::Error> for BuildError {
    fn from(error: lockstep_render::Error) -> Self {
        Self {
            problem: Problem::new(reasons::of_render(error.reason()), error.to_string()),
            transient: error.is_transient(),
            outside: error.outside().map(String::from),
        }
    }
}

impl From<lockstep_sync::InvalidObject> for BuildError {
    fn from(error: lockstep_sync::InvalidObject) -> Self {
        Self::new(Reason::InvalidManifest, error.to_string())
    }
}

impl From<LookupError> for BuildError {
    fn from(error: LookupError) -> Self {
        Self::new(Reason::MissingReference, error.to_string())
    }
}

/// A failure to read the cluster for a chart. The cluster can be mended, so it is never final.
impl From<lockstep_sync::Error> for BuildError {
    fn from(error: lockstep_sync::Error) -> Self {
        Self::from(reasons::sync_problem(&error)).transient_if(true)
    }
}
