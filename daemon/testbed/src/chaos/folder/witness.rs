//! Gathers the evidence about one spoke, and judges it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::history::{Claims, Effect, History, Write};
use crate::{
    Audit, Request, Requests,
    chaos::Violation,
    manifest,
    scenario::{
        Scenario, Statuses,
        state::{FOREIGN, Labels, PART_OF},
        targets,
    },
};

#[derive(Debug)]
pub(super) struct Witness {
    spoke: usize,
    audit: Audit,
    claims: Claims,
    labels: Labels,
    /// The resource version that each foreign object was planted with.
    foreign: BTreeMap<String, String>,
}

/// What an audit log showed.
#[derive(Debug)]
pub(super) struct Testimony {
    pub(super) violations: Vec<Violation>,
    pub(super) requests: Requests,
    pub(super) writes: usize,
    pub(super) deletions: usize,
    pub(super) claims: usize,
}

impl Witness {
    pub(super) async fn new(scenario: &Scenario<'_>, spoke: usize) -> Self {
        Self {
            spoke,
            audit: scenario.spokes[spoke].server.up().await.audit(),
            claims: Claims::new(),
            labels: Labels::new(),
            foreign: BTreeMap::new(),
        }
    }

    /// Puts others' objects among those of the sets, which must have their inventories by now: one
    /// with no label, one of another ApplySet, and one with a copy of each set's label.
    pub(super) async fn plant_foreigners(&mut self, scenario: &Scenario<'_>) {
        self.labels = scenario.state(self.spoke).await.labels;
        let copies = self
            .labels
            .iter()
            .map(|(label, set)| (set.name(), json!({PART_OF: label})));
        for (name, labels) in [("plain", json!({})), ("other", json!({PART_OF: "other"}))]
            .into_iter()
            .chain(copies)
        {
            let mut object =
                manifest::config_map(&scenario.namespace, &format!("{FOREIGN}{name}"), "");
            object["metadata"]["labels"] = labels;
            scenario.spokes[self.spoke]
                .server
                .up()
                .await
                .apply(&object)
                .await;
        }
        self.foreign = scenario.state(self.spoke).await.foreign;
    }

    /// Takes down what the daemon has just said.
    pub(super) fn hear(&mut self, scenario: &Scenario<'_>, statuses: &Statuses) {
        let cluster = &*scenario.spokes[self.spoke].name;
        for (set, status) in statuses {
            for target in
                targets(status).filter(|it| it["cluster"] == cluster && it["phase"] == "Ready")
            {
                let revision = target["revision"].as_str().unwrap_or_default().to_owned();
                self.claims
                    .entry((*set, revision))
                    .or_insert_with(Timestamp::now);
            }
        }
    }

    /// Judges the cluster as it is, which the daemon must not be changing.
    pub(super) async fn inspect(&self, scenario: &Scenario<'_>) -> Result<(), Violation> {
        let (state, cluster) = (
            scenario.state(self.spoke).await,
            &scenario.spokes[self.spoke].name,
        );
        if state.foreign != self.foreign {
            let (was, is) = (&self.foreign, &state.foreign);
            return Err(Violation::TouchedForeign(format!(
                "on {cluster}, {was:?} became {is:?}"
            )));
        }
        match &*state.untracked() {
            [] => Ok(()),
            names => Err(Violation::Untracked(format!(
                "{} on {cluster}",
                names.join(", ")
            ))),
        }
    }

    /// Judges all that the daemon has done and said.
    pub(super) fn testify(&self, scenario: &Scenario<'_>) -> Testimony {
        let requests = self
            .audit
            .requests()
            .by_user(scenario.spokes[self.spoke].account.user());
        // Until the server has read a creation, its log lacks the name.
        let is_bookkeeping = |request: &Request| match &*request.resource {
            "namespaces" => {
                request.verb == "create" && ["", &scenario.inventories].contains(&&*request.name)
            }
            "secrets" => request.namespace == scenario.inventories,
            _ => false,
        };
        let writes = requests
            .iter()
            .filter(|request| request.is_mutation() && !is_bookkeeping(request));
        let writes: Vec<_> = writes
            .map(|request| Write::of(request, &self.labels))
            .collect();
        let history = History {
            revisions: &scenario.sources.revisions,
            writes: &writes,
            claims: &self.claims,
        };
        Testimony {
            violations: history.violations(),
            writes: writes
                .iter()
                .filter(|write| write.effect != Effect::None)
                .count(),
            deletions: writes
                .iter()
                .filter(|write| write.effect == Effect::Deleted)
                .count(),
            claims: self.claims.len(),
            requests,
        }
    }
}
