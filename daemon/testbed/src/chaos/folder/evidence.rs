//! Keeps what is needed to understand a seed that failed.

use std::fmt::Write as _;

use super::witness::Testimony;
use crate::{
    Request,
    scenario::{Scenario, sources::Revision},
};

/// The names and texts of the logs. Every line begins with its time.
pub(super) fn logs(
    trail: &str,
    scenario: &Scenario<'_>,
    testimonies: &[Testimony],
) -> Vec<(String, String)> {
    let mut logs = vec![("trail".to_owned(), trail.to_owned())];
    let mut revisions = String::new();
    for Revision {
        source,
        id,
        published,
        declared,
    } in &scenario.sources.revisions
    {
        let _ = write!(revisions, "{published} {source:?} {id}:");
        for (name, member) in declared {
            let _ = write!(revisions, " {}/{name}={}", member.set, member.value);
        }
        revisions.push('\n');
    }
    logs.push(("revisions".to_owned(), revisions));

    for (spoke, testimony) in scenario.spokes.iter().zip(testimonies) {
        let mut requests = String::new();
        for Request {
            received,
            verb,
            uri,
            code,
            body,
            ..
        } in testimony.requests.iter()
        {
            let _ = writeln!(
                requests,
                "{received} {verb} {uri} -> {code:?} {}",
                body["metadata"]
            );
        }
        logs.push((spoke.name.clone(), requests));
    }
    logs
}
