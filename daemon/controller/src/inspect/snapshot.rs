//! What a set's task knows at one moment.

use std::sync::Arc;

use lockstep_api::Promotion;
use lockstep_decide::set::TargetFacts;
use lockstep_model::Policy;
use lockstep_specs::Specs;
use tokio::sync::oneshot;

use crate::{
    assignment::Assignment,
    targets::{Release, TargetReleaseBuilder},
};

/// Asks a set's task for its snapshot, which is to hold these specs.
pub(crate) type Question = (Arc<Specs>, oneshot::Sender<SetSnapshot>);

#[derive(Debug)]
pub(crate) struct SetSnapshot {
    pub(crate) specs: Arc<Specs>,
    pub(crate) assignment: Assignment,
    pub(crate) promotable: Vec<Promotion>,
    pub(crate) targets: Vec<TargetSnapshot>,
}

#[derive(Debug)]
pub(crate) struct TargetSnapshot {
    pub(crate) facts: TargetFacts<Release>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) builder: Option<TargetReleaseBuilder>,
}

impl TargetSnapshot {
    /// Its builder, which has the cluster's client, or why that cannot be used.
    pub(super) fn reachable(&self) -> Result<&TargetReleaseBuilder, String> {
        let problem = self
            .facts
            .unusable
            .as_ref()
            .or(self.facts.state.unreachable.as_ref());
        let usable = self.builder.as_ref().filter(|_| problem.is_none());
        usable.ok_or_else(|| {
            problem
                .map_or("the cluster has no client", |it| &it.message)
                .to_owned()
        })
    }
}
