//! What a pull request is told of its set.

use std::collections::BTreeMap;

use lockstep_api::{ConditionType, Problem, Reason, SetGenerator, SetView};
use lockstep_forge::{CommitState, CommitStatus, Forge};
use lockstep_status::StatusStore;

use crate::expansion::Expansion;

/// The last status that was posted for each set.
#[derive(Debug, Default)]
pub(crate) struct PostedStatuses(BTreeMap<String, CommitStatus>);

impl PostedStatuses {
    /// Posts those that have changed.
    pub(crate) async fn update(
        &mut self,
        forge: &mut Forge,
        (generator, expansion): (&SetGenerator, &Expansion),
        (store, dashboard): (&StatusStore, Option<&str>),
    ) -> Result<(), Problem> {
        let gone: Vec<_> = self
            .0
            .extract_if(.., |name, _| !expansion.requests.contains_key(name))
            .collect();
        let mut outcome = Ok(());
        for (_, last) in gone {
            let description = "The environment has been removed.".to_owned();
            let status = CommitStatus {
                state: CommitState::Success,
                description,
                link: None,
                ..last
            };
            outcome = outcome.and(forge.set_status(&status).await);
        }
        for (name, (request, link)) in &expansion.requests {
            let wanted = &expansion.sets[name];
            let key = &wanted.key;
            let Some(view) = store.set(key).filter(|it| {
                it.set
                    .as_ref()
                    .is_some_and(|it| wanted.is_met_by(it, generator))
            }) else {
                continue;
            };
            let (state, description) = state_of(&view);
            let page = dashboard.map(|it| format!("{it}/sets/{key}"));
            let status = CommitStatus {
                commit: request.commit.clone(),
                name: format!("lockstep/{key}"),
                state,
                description: description.to_owned(),
                link: if state == CommitState::Success {
                    link.clone().or(page)
                } else {
                    page.or(link.clone())
                },
            };
            if self.0.get(name) != Some(&status) {
                match forge.set_status(&status).await {
                    // GitLab takes none for a fork's commit.
                    Err(problem)
                        if !(request.is_fork && problem.reason == Reason::SourceNotFound) =>
                    {
                        outcome = Err(problem);
                    }
                    _ => drop(self.0.insert(name.clone(), status)),
                }
            }
        }
        outcome
    }
}

/// No error is quoted: unmerged code could have put a secret into it.
fn state_of(view: &SetView) -> (CommitState, &'static str) {
    if view.is(ConditionType::Ready) {
        (CommitState::Success, "The environment is ready.")
    } else if view.is(ConditionType::Stalled) {
        (CommitState::Failure, "The environment has failed.")
    } else {
        (CommitState::Pending, "The environment is being deployed.")
    }
}
