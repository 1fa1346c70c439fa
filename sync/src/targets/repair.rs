//! Undoes drift. It looks only at the members whose watch events suggest drift.

use std::collections::{HashMap, HashSet};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Target, drift_check::DriftCheck};
use crate::{
    Drift, DriftState, Error, Object, ObjectKey, Report,
    client::Priority,
    plan::{self, DriftCandidate},
};

impl Target {
    /// Undoes drift. It writes only members whose manifest in `objects` is the one that was
    /// applied, reports the others as not reproducible, and never prunes.
    pub async fn repair(&mut self, objects: &[Object], cancel: &CancellationToken) -> Report {
        let mut report = Box::pin(self.repair_once(objects, cancel)).await;
        if self.recover(&mut report).await {
            report = report.followed_by(Box::pin(self.repair_once(objects, cancel)).await);
        }
        report
    }

    async fn repair_once(&mut self, objects: &[Object], cancel: &CancellationToken) -> Report {
        if let Err(error) = self.refresh_view().await {
            return Report::failed(error);
        }
        self.reassess_changed();
        self.pending.announced.clear();
        let drift_candidates = self.drift_candidates(objects);
        let mut run = self.run(Priority::Urgent, cancel);
        let observed = run.observe_candidates(&drift_candidates, objects).await;
        let (changes, not_reproducible) =
            plan::plan_repair(&drift_candidates, run.facts(&observed));
        changes.errors().for_each(|error| run.fail(error.clone()));
        let failed = changes
            .errors()
            .filter_map(Error::object)
            .map(|key| DriftCheck::failed(key, observed.contains_key(key)));
        let checks: Vec<_> = changes
            .writes
            .iter()
            .map(DriftCheck::at)
            .chain(failed)
            .collect();
        let checked: HashSet<_> = checks.iter().map(|check| check.key.clone()).collect();
        run.apply(changes.writes, None, None).await;
        let mut report = run.report;
        self.end_drift_checks(checks, &mut report);
        for DriftCandidate { key, .. } in &drift_candidates {
            if !checked.contains(key) {
                let deleted = !observed.contains_key(key);
                let drift = not_reproducible
                    .contains(key)
                    .then(|| Drift::unexplained(key, deleted, DriftState::NotReproducible));
                report.drift.extend(self.leave_as_it_is(key, drift));
            }
            self.reassess(key);
        }
        self.reassess_changed();
        let complete = report.errors.is_empty() && !cancel.is_cancelled();
        self.save_and_report(report, complete, Priority::Urgent)
            .await
    }

    /// Pauses checks of an unwritten member until it changes again. Returns `drift` if it is new.
    fn leave_as_it_is(&mut self, key: &ObjectKey, drift: Option<Drift>) -> Option<Drift> {
        let version = self.live(key).map(|live| live.resource_version.clone());
        let is_new = self.drift_log.checked(key, version, drift.clone());
        drift.filter(|_| is_new)
    }

    /// The members that are due a check, each with the manifest that was applied if it is at hand.
    fn drift_candidates(&self, objects: &[Object]) -> Vec<DriftCandidate> {
        let now = Instant::now();
        let due = self
            .pending
            .drift_candidates
            .iter()
            .filter(|key| self.is_due(key, now));
        let due: Vec<_> = due
            .filter_map(|key| Some((key, self.inventory.get(key)?)))
            .collect();
        let wanted: HashSet<_> = due.iter().filter_map(|(_, entry)| entry.digest).collect();
        // A digest covers kind and name. Equal manifests in two namespaces are interchangeable.
        let found = objects
            .iter()
            .filter(|object| wanted.contains(&object.digest()));
        let found: HashMap<_, _> = found.map(|object| (object.digest(), object)).collect();
        // Their stand-ins are not.
        let mut stand_ins = HashMap::<_, Vec<_>>::new();
        for object in objects {
            if let Some(digest) = object.replaces().filter(|it| wanted.contains(it)) {
                stand_ins.entry(digest).or_default().push(object);
            }
        }
        let manifest = |key, digest| {
            let mut stand_ins = stand_ins.get(&digest).into_iter().flatten();
            let stand_in = stand_ins.find(|it| it.is(key, &self.policy.namespace));
            found.get(&digest).or(stand_in).copied().cloned()
        };
        let drift_candidates = due.into_iter().map(|(key, entry)| DriftCandidate {
            key: key.clone(),
            version: entry.version.clone(),
            object: entry.digest.and_then(|digest| manifest(key, digest)),
        });
        drift_candidates.collect()
    }
}
