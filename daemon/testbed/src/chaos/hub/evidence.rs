//! Reads a seed's history from the audit log, and prints it.

use std::fmt::Write as _;

use super::{
    history::{Arrival, CANARY, Deed, History, Verdict},
    release::Release,
    stage::Stage,
};
use crate::{Audit, Request, Requests};

/// The replicas' requests to the clusters.
pub(super) fn requests(audit: &Audit, stage: &Stage) -> Requests {
    let is_ours = |it: &Request| {
        stage
            .spokes
            .iter()
            .any(|spoke| it.user == spoke.account.user())
    };
    audit.requests().matching(is_ours)
}

/// Adds what `requests` did in the clusters' own namespaces, which leaves out those of pull requests.
pub(super) fn add_writes(history: &mut History, requests: &Requests, stage: &Stage) {
    let mut looked = vec![None; stage.spokes.len()];
    for request in requests.iter() {
        let mut spokes = stage.spokes.iter();
        let Some(cluster) = spokes.position(|it| it.namespace == request.namespace) else {
            continue;
        };
        let at = request.received;
        let deed = Deed {
            at,
            cluster,
            name: request.name.clone(),
        };
        let release = Release::of(&request.body["spec"]["template"]);
        match (&*request.verb, &*request.resource) {
            ("patch", "deployments") if request.code == Some(422) => {
                let is_of_canary = cluster == CANARY;
                history.verdicts.extend(release.map(|release| Verdict {
                    at,
                    release,
                    is_of_canary,
                    passes: false,
                }));
            }
            _ if request.is_dry_run() || request.code >= Some(400) => {}
            ("patch", "deployments") => {
                history.arrivals.extend(release.map(|release| Arrival {
                    at,
                    cluster,
                    release,
                }));
            }
            ("create" | "patch", "jobs") => {
                looked[cluster] = None;
                if request.code == Some(201) {
                    history.created_jobs.push(deed);
                }
            }
            ("list", "pods") => looked[cluster] = Some(at),
            ("delete", "jobs") => history.deleted_jobs.push((deed, looked[cluster])),
            // A namespace takes its claims along.
            ("delete", "persistentvolumeclaims" | "namespaces") => {
                history.deleted_claims.push(deed);
            }
            _ => {}
        }
    }
}

/// One line for each event, in the order of time.
pub(super) fn print(history: &History) -> String {
    let mut lines = Vec::new();
    lines.extend(
        history
            .arrivals
            .iter()
            .map(|it| format!("{:.3} {it:?}", it.at)),
    );
    lines.extend(
        history
            .verdicts
            .iter()
            .map(|it| format!("{:.3} {it:?}", it.at)),
    );
    lines.extend(
        history
            .runs
            .iter()
            .map(|it| format!("{:.3} {it:?}", it.started)),
    );
    lines.extend(
        history
            .losses
            .iter()
            .map(|it| format!("{:.3} {it:?}", it.at)),
    );
    lines.sort();
    lines.join("\n")
}

pub(super) fn print_requests(requests: &Requests) -> String {
    let mut text = String::new();
    for Request {
        received,
        verb,
        uri,
        code,
        ..
    } in requests.iter()
    {
        let _ = writeln!(text, "{received:.3} {verb} {uri} -> {code:?}");
    }
    text
}
