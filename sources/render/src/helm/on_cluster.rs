//! Renders a chart as `helm install` or `helm upgrade` would on a cluster.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{
    api_server::{ApiServer, MOST_LOOKUPS},
    command::Helm,
    output::Printed,
    refuse,
};
use crate::{Capabilities, Error, Lookup, Question, Result, context::Context};

/// Each is for kinds that the one before has shown the chart to bring or to need.
const MOST_RUNS: usize = 8;

static UNKNOWN_KIND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#)
        .expect("the pattern is valid")
});

/// One chart on one cluster.
pub(super) struct OnCluster<'a> {
    pub(super) context: &'a Context<'a>,
    /// What the chart is told that the cluster offers.
    pub(super) offered: Capabilities,
    /// The kinds and API versions of the chart's `crds` folders, which Helm installs before it renders.
    pub(super) own_kinds: BTreeSet<String>,
    pub(super) lookups: Vec<Lookup>,
}

impl OnCluster<'_> {
    /// `read` makes documents of what Helm prints.
    pub(super) fn render(
        &mut self,
        helm: &Helm,
        read: impl Fn(&str) -> Result<Printed>,
    ) -> Result<Printed> {
        for _ in 0..MOST_RUNS {
            let _scope = self.context.budget.scope();
            match self.run(helm)? {
                Ok(text) => {
                    let printed = read(&text)?;
                    self.own_kinds = printed.defined_kinds();
                    if !self.offer(self.own_kinds.clone()) {
                        return Ok(printed);
                    }
                }
                // Helm refuses an object whose kind is not served. The release may bring that kind,
                // which is for the sync to judge.
                Err(error) if self.offer(unknown_kinds(&error)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(refuse(
            "the chart prints other kinds each time that it is rendered",
        ))
    }

    /// How one run of Helm has ended, unless that rests on a lookup which has no answer yet.
    fn run(&mut self, helm: &Helm) -> Result<Result<String>> {
        let state = self.context.host.destination().state();
        let answers = state.map(|it| it.answers.clone()).unwrap_or_default();
        let server = Arc::new(ApiServer::new(&self.offered, answers));
        let outcome = helm.template(Some(&server));
        self.lookups = server.asked();
        if self.lookups.len() > MOST_LOOKUPS {
            let message = format!("the chart has more than the limit of {MOST_LOOKUPS} lookups");
            return Err(refuse(message));
        }
        if let Some(state) = state {
            let open = self
                .lookups
                .iter()
                .filter(|it| !state.answers.contains_key(it));
            let open: Vec<_> = open.cloned().collect();
            if !open.is_empty() {
                return Err(Error::asking(Question::Lookups(open)));
            }
            state.add_secrets(self.lookups.iter(), &mut self.context.secrets.borrow_mut());
        }
        Ok(outcome)
    }

    /// Tells whether any of `names` is new.
    fn offer(&mut self, mut names: BTreeSet<String>) -> bool {
        names.retain(|name| !self.offered.api_versions.contains(name));
        self.offered.api_versions.extend(names.iter().cloned());
        !names.is_empty()
    }
}

fn unknown_kinds(error: &Error) -> BTreeSet<String> {
    let message = error.to_string();
    let found = UNKNOWN_KIND.captures_iter(&message);
    found.map(|it| format!("{}/{}", &it[2], &it[1])).collect()
}
