//! A review in words: one comment and one status for all sets, and each set's own page.

use std::{collections::BTreeMap, sync::Arc};

use lockstep_api::{NamespacedName, listed};
use lockstep_forge::{CommitState, CommitStatus, PullRequest};
use lockstep_status::{ReviewView, explain::counted};

use crate::{
    diff::markdown::{self, code},
    pull_request::{Changed, Found},
};

/// GitHub takes 65,536 characters.
const LONGEST: usize = 60_000;
const MOST_SETS: usize = 15;
/// Room for a set's waves and its link.
const FOOTER: usize = 1_500;

pub(crate) struct Comment {
    /// It tells apart the comments of two daemons.
    pub(crate) name: String,
    pub(crate) text: String,
    /// Whether it is worth posting where there is none yet.
    pub(crate) is_news: bool,
    pub(crate) has_errors: bool,
    pub(crate) status: CommitStatus,
    pub(crate) texts: BTreeMap<NamespacedName, Arc<ReviewView>>,
}

impl Comment {
    pub(crate) fn new(
        found: &Found,
        request: &PullRequest,
        (name, dashboard): (&str, Option<&str>),
    ) -> Self {
        let changed = found.as_deref().unwrap_or_default();
        let link = |it: &Changed| {
            dashboard.map(|root| format!("{root}/sets/{}/reviews/{}", it.key, request.number))
        };
        let failing = changed
            .iter()
            .filter(|it| it.diff.any(|it| !it.errors.is_empty()))
            .count();
        let (state, description) = match (found, changed.len(), failing) {
            (Err(why), ..) => (
                CommitState::Pending,
                format!("It is not reviewed, as {why}"),
            ),
            (_, 0, _) => (
                CommitState::Success,
                "It changes nothing for any set".to_owned(),
            ),
            (_, all, 0) => (
                CommitState::Success,
                format!("It changes {}", counted(all, "set")),
            ),
            (_, all, _) => (
                CommitState::Failure,
                format!("It changes {}, {failing} with errors", counted(all, "set")),
            ),
        };
        let share = LONGEST / changed.len().clamp(1, MOST_SETS);
        let mut parts: Vec<_> = changed
            .iter()
            .take(MOST_SETS)
            .map(|it| public(it, share - FOOTER, link(it)))
            .collect();
        match (found, changed.len().saturating_sub(MOST_SETS)) {
            (Err(why), _) => parts.push(format!(
                "Lockstep has not reviewed the last commit, as {}.",
                code(why)
            )),
            _ if changed.is_empty() => {
                parts.push("Lockstep finds no change for any set.".to_owned());
            }
            (_, 0) => {}
            (_, more) => parts.push(format!(
                "There is no room for {}.",
                counted(more, "more set")
            )),
        }
        let page = |it: &Changed| ReviewView {
            text: markdown::comment(&it.diff, LONGEST) + &waves(it),
            has_read_secrets: it.diff.any(|it| it.has_read_secrets),
        };
        Self {
            name: dashboard.map_or(name.to_owned(), |root| format!("{name} {root}")),
            text: parts.join("\n"),
            is_news: !changed.is_empty(),
            has_errors: failing > 0 || found.is_err(),
            status: CommitStatus {
                commit: request.commit.clone(),
                name: name.to_owned(),
                state,
                description,
                link: changed.first().and_then(link),
            },
            texts: changed
                .iter()
                .map(|it| (it.key.clone(), page(it).into()))
                .collect(),
        }
    }
}

/// What all may see who can read the pull request.
fn public(changed: &Changed, room: usize, link: Option<String>) -> String {
    if !changed.diff.any(|it| it.has_read_secrets) {
        return markdown::comment(&changed.diff, room) + &waves(changed);
    }
    let place = link.map_or("the dashboard".to_owned(), |it| {
        format!("[the dashboard]({it})")
    });
    let (counts, waves) = (markdown::counts(&changed.diff, room), waves(changed));
    format!("{counts}{waves}\nIts build reads secrets, so the diff is only on {place}.\n")
}

fn waves(Changed { waves, .. }: &Changed) -> String {
    let each = waves
        .iter()
        .map(|((_, name), clusters)| format!("{} ({})", code(name), counted(*clusters, "cluster")));
    if waves.is_empty() {
        String::new()
    } else {
        format!("\nIt would go through the waves {}.\n", listed(each, ", "))
    }
}
