//! Gathers the facts that planning needs. The watches have nearly all of them.

use std::borrow::Cow;

use ahash::{HashMap, HashMapExt as _, HashSet};

use super::{Run, dependents::protected_dependents};
use crate::{
    Desired, Error, Health, Object, ObjectKey, RemovalMode,
    blocking::run_over,
    cluster::discovery::Served,
    inventory::{self, Membership},
    object::well_known::{CRD, NAMESPACE},
    plan::{
        self, ChangeSet, DriftCandidate, Observed, PruneCause, PruneContext, Prunes, Waves,
        scope_violation,
    },
};

/// An object, and the version to read it at.
type Lookup<'a> = (&'a ObjectKey, &'a str);

impl Run<'_> {
    /// Plans a release. With `applied`, it was applied in full before.
    pub(crate) async fn plan(&mut self, desired: &Desired, applied: bool) -> ChangeSet {
        if let Err(error) = self.view.subscriber.reducer.rules.as_ref() {
            return ChangeSet::refused(vec![error.clone()]);
        }
        self.non_members = plan::non_members(desired);
        let mut objects = Cow::Borrowed(&*desired.objects);
        if self.non_members.len() > desired.non_members.len() {
            objects.to_mut().retain(|it| !it.is_unmanaged());
        }
        let refusals = plan::unsupported(&objects);
        // What is already on the cluster is still repaired.
        if !applied && !refusals.is_empty() {
            return ChangeSet::refused(refusals);
        }
        let unknown = self.view.undiscovered(
            objects
                .iter()
                .map(|object| (&object.key().kind, object.version())),
        );
        self.view.discover(unknown, false).await;
        self.view.expect_definitions(&objects);
        let (kinds, bounds) = (&self.view.kinds, self.view.cluster.bounds());
        let postponed = plan::postpone(&objects, kinds, self.inventory, &self.policy.namespace);
        if !postponed.is_empty() {
            let later: HashSet<_> = postponed.iter().map(|it| it.object.key()).collect();
            objects.to_mut().retain(|it| !later.contains(it.key()));
        }
        let mut placed = match run_over(objects.len(), || {
            plan::place(&objects, kinds, self.policy, bounds)
        }) {
            Ok(placed) => placed,
            Err(refusals) => return ChangeSet::refused(refusals),
        };
        let lookups: Vec<_> = placed
            .iter()
            .map(|placed| (&placed.key, placed.object.version()))
            .collect();
        let shared = &desired.shared_crds;
        let observed = self.observe_with(&lookups, shared).await;
        let left = shared.iter();
        let left = left.filter_map(|key| plan::left_to_owner(key, self.facts(&observed)));
        let left: Vec<_> = left.collect();
        let mut retained = Vec::new();
        let declared = placed.len();
        if applied && (desired.may_vary || plan::builds_differently(&placed, self.inventory)) {
            retained = plan::keep_membership(&mut placed, shared, self.inventory);
        }
        let is_partial = placed.len() < declared || !refusals.is_empty();
        placed.retain(|placed| left.iter().all(|it| it.key != placed.key));
        if !self.policy.update_chart_crds {
            plan::only_create(&mut placed, shared);
        }
        let waves = Waves::of(&placed, desired.last_wave);
        let mut changes = run_over(placed.len(), || {
            plan::plan_writes(placed, applied, self.facts(&observed))
        });
        if changes.errors().next().is_none() {
            let declared = changes.keys().chain(&retained);
            let declared = declared.chain(postponed.iter().map(|it| &it.key)).collect();
            let prunes = self.plan_prunes(&declared, PruneCause::Release).await;
            changes.refusals.extend(prunes.refusals());
            changes.prunes = prunes;
        }
        changes.plan_handovers();
        (changes.postponed, changes.retained, changes.left) = (postponed, retained, left);
        changes.waves = waves;
        changes.overlooks_differences |= is_partial;
        if let Some(last) = desired.last_wave {
            changes.stop_after(last);
        }
        changes
    }

    pub(crate) async fn plan_prunes(
        &mut self,
        declared: &HashSet<&ObjectKey>,
        cause: PruneCause,
    ) -> Prunes {
        let undeclared = plan::undeclared(self.inventory, declared);
        let versions: Vec<_> = undeclared
            .iter()
            .filter_map(|key| Some((key, self.inventory.get(key)?.version.clone())))
            .collect();
        let in_scope = versions.iter().filter(|(key, _)| {
            scope_violation(key, self.policy, self.view.cluster.bounds()).is_none()
        });
        let lookups: Vec<_> = in_scope
            .map(|(key, version)| (*key, version.as_str()))
            .collect();
        // An object is not gone just because its version is no longer served.
        let unseen = lookups
            .iter()
            .filter(|(key, version)| self.view.live(key, version).is_none());
        let unseen = unseen
            .map(|(key, version)| (key.kind.clone(), (*version).to_owned()))
            .collect();
        self.view.discover(unseen, true).await;
        let observed = self.observe(&lookups).await;
        let deletes = match cause {
            PruneCause::Release => self.policy.prune.enabled,
            PruneCause::Removal(removal) => removal != RemovalMode::Orphan,
        };
        let (context, dependents) = if deletes && !undeclared.is_empty() {
            let owners = observed
                .iter()
                .filter_map(|(key, live)| Some((key, live.as_deref().ok()?)));
            let owners = owners.filter(|(_, live)| !live.terminating).collect();
            let client = self.client(1);
            let dependents = protected_dependents(self.view, &client, &self.policy.prune, owners);
            let mut context = self.containers(&observed).await;
            context.superseded = self.still_needed(&undeclared, declared);
            let mut dependents = Box::pin(dependents).await;
            match self.wanted_by_others().await {
                Ok(wanted) => context.wanted = wanted,
                Err(error) => {
                    dependents.extend(undeclared.iter().map(|it| (it.clone(), Err(error.clone()))));
                }
            }
            (context, dependents)
        } else {
            (PruneContext::default(), HashMap::new())
        };
        self.claims = self.view.cluster.claims().subscribe().borrow().clone();
        plan::plan_prunes(
            undeclared,
            declared,
            &context,
            dependents,
            cause,
            self.facts(&observed),
        )
    }

    /// Joins the watches of every member that the set may read.
    pub(crate) async fn watch_members(&mut self) -> Option<Error> {
        let bounds = self.view.cluster.bounds().clone();
        let entries = self
            .inventory
            .entries()
            .iter()
            .filter(|(key, _)| scope_violation(key, self.policy, &bounds).is_none());
        let members: Vec<_> = entries
            .map(|(key, entry)| (key, entry.version.as_str()))
            .collect();
        let unknown = self
            .view
            .undiscovered(members.iter().map(|(key, version)| (&key.kind, *version)));
        self.view.discover(unknown, false).await;
        let unwatched = self.view.unwatched(members.iter().copied());
        self.view.watch(unwatched).await;
        members.iter().find_map(
            |(key, version)| match self.view.kinds.get(&key.kind, version) {
                Served::Unknown(error) if self.halt_if_lost(error) => Some(error.clone()),
                _ => None,
            },
        )
    }

    /// Observes members for a repair, which may have to bring their CRD back first.
    pub(crate) async fn observe_candidates(
        &mut self,
        drift_candidates: &[DriftCandidate],
        objects: &[Object],
    ) -> Observed {
        let lookups: Vec<_> = drift_candidates
            .iter()
            .map(|candidate| (&candidate.key, candidate.version.as_str()))
            .collect();
        let unknown = self
            .view
            .undiscovered(lookups.iter().map(|(key, version)| (&key.kind, *version)));
        self.view.discover(unknown, false).await;
        self.view.expect_definitions(objects);
        self.observe(&lookups).await
    }

    /// Looks objects up in the watches. A member that is not there may only have lost its label,
    /// or the watch may be forbidden, so that one is read.
    pub(super) async fn observe(&mut self, lookups: &[Lookup<'_>]) -> Observed {
        self.observe_with(lookups, &[]).await
    }

    /// Also reads those of `wanted` that are no members, and that the watches lack.
    async fn observe_with(&mut self, lookups: &[Lookup<'_>], wanted: &[ObjectKey]) -> Observed {
        let unwatched = self.view.unwatched(lookups.iter().copied());
        self.view.watch(unwatched).await;
        let (mut observed, missing) = run_over(lookups.len(), || self.look_up(lookups, wanted));
        let (client, view) = (&self.client(missing.len()), &*self.view);
        let read = |index: usize| async move {
            let (key, version) = lookups[index];
            let Some(resource) = view.kinds.readable(&key.kind, version) else {
                return Ok(None);
            };
            let object = client.get(resource.path(key)).await;
            let object =
                object.map_err(|error| Error::about(error.reason(), "read", key, error))?;
            Ok(object.map(|object| view.note(resource, key, &object)))
        };
        let mut results = self
            .each(missing.clone(), read)
            .await
            .into_iter()
            .peekable();
        for index in missing {
            let key = lookups[index].0;
            // What was not read because of a halt must not pass for absent.
            let unread = || {
                Err(Error::about(
                    crate::Reason::Unreachable,
                    "read",
                    key,
                    "the sync was interrupted",
                ))
            };
            let result = results
                .next_if(|(read, _)| *read == index)
                .map_or_else(unread, |(_, result)| result);
            observed.extend(result.transpose().map(|live| (key.clone(), live)));
        }
        observed
    }

    /// What the watches have, and the indexes of the members that they lack.
    fn look_up(&self, lookups: &[Lookup<'_>], wanted: &[ObjectKey]) -> (Observed, Vec<usize>) {
        let mut observed = Observed::with_capacity(lookups.len());
        let mut missing = Vec::new();
        for (index, (key, version)) in lookups.iter().enumerate() {
            match (self.view.live(key, version), self.inventory.get(key)) {
                (Some(live), _) => drop(observed.insert((*key).clone(), Ok(live))),
                (None, Some(entry))
                    if !(entry.expires
                        && entry.membership == Membership::Declared
                        && self.view.sees(key, version)) =>
                {
                    missing.push(index);
                }
                (None, None) if wanted.contains(key) => missing.push(index),
                (None, _) => {}
            }
        }
        (observed, missing)
    }

    /// The superseded ConfigMaps and Secrets, and what is marked to go last, for as long as a member is not healthy.
    fn still_needed(
        &self,
        undeclared: &[ObjectKey],
        declared: &HashSet<&ObjectKey>,
    ) -> HashSet<ObjectKey> {
        let mut superseded = plan::keep::superseded(undeclared, declared);
        let goes_last = |key: &&ObjectKey| {
            let entry = self.inventory.get(key);
            let live = entry.and_then(|entry| self.view.live(key, &entry.version));
            self.policy.prune.last || live.is_some_and(|live| live.is_pruned_last)
        };
        superseded.extend(undeclared.iter().filter(goes_last).cloned());
        let is_unhealthy = |key: &&ObjectKey| {
            let entry = self.inventory.get(key);
            entry.is_some_and(|entry| self.view.health(key, entry) != Health::Ready)
        };
        if !superseded.is_empty() && self.policy.wait && declared.iter().any(is_unhealthy) {
            superseded
        } else {
            HashSet::default()
        }
    }

    async fn containers(&self, undeclared: &Observed) -> PruneContext {
        let mut containers = Vec::new();
        for (key, live) in undeclared {
            if matches!(key.kind.as_pair(), NAMESPACE | CRD)
                && live.as_ref().is_ok_and(|live| !live.terminating)
            {
                containers.push(key);
            }
        }
        let mut context = PruneContext::default();
        if containers.is_empty() {
            return context;
        }
        let client = self.inventory_client();
        let lookup = async {
            let home = &self.view.cluster.bounds().inventory_namespace;
            context.other_sets =
                inventory::members_by_set(&client, home, Some(self.inventory.set())).await?;
            for key in containers {
                if key.kind.as_pair() == NAMESPACE {
                    let found = inventory::holds_inventories(&client, &key.name).await?;
                    context.has_inventories.insert(key.name.clone(), found);
                }
            }
            Ok(())
        };
        context.failure = lookup.await.err();
        context
    }
}
