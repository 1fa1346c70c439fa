//! Applies, awaits or deletes one object of a step.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    Awaited, StepRules, StepRunner,
    jobs::{self, is_job},
    rules::{Found, MANAGER, Spared},
};
use crate::{
    Error, Health, HookObject, Reason, Result,
    client::{ApiError, Client, Event, Request},
    cluster::discovery::Served,
    execute::protected_dependents,
    health::CLOCK_INTERVAL,
    inventory::{holds_inventories, members_by_set},
    live::owner_of,
    object::{
        redact,
        resource::Resource,
        well_known::{CRD, NAMESPACE},
    },
    plan::{
        Placed,
        hold::{Risk, needs_confirming},
        keep::contains,
    },
    view::View,
};

/// Names the step and the run that created an object, so that a resumed run does not create it again.
const STEP: &str = "lockstep.dev/plan-run";
/// Keeps a hook until Argo CD has seen it end. Argo CD sometimes forgets it, and nobody else takes it off.
const ARGO_HOOK_FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";
/// Between two reads of an object that cannot be watched.
const PAUSE: Duration = Duration::from_secs(1);

/// What an apply does with an object that is there.
pub(super) enum Existing {
    Update,
    Replace,
    /// It is updated, although the rules would have it replaced.
    Spare(Spared),
    LeaveAlone,
}

/// What a deletion does with an object.
pub(super) enum Deletion {
    /// With the reason why it needs approval.
    Delete(Option<Risk>),
    Spare(Spared),
}

/// One object of a step.
pub(super) struct StepObject<'a> {
    step: StepRunner<'a>,
    view: &'a View,
    pub(super) placed: &'a Placed,
    resource: Arc<Resource>,
    /// The object as our write returned it. Watching from there misses no state, not even the last one of
    /// a Job that its TTL removes at once.
    last_seen: parking_lot::Mutex<Option<Value>>,
}

impl<'a> StepObject<'a> {
    pub(super) fn new(step: StepRunner<'a>, view: &'a View, placed: &'a Placed) -> Result<Self> {
        let resource = match view.kinds.get(&placed.key.kind, placed.object.version()) {
            Served::At(resource) | Served::Pending(resource) => resource.clone(),
            Served::Unknown(error) => return Err(error.clone()),
            Served::Nowhere => {
                return Err(Error::about(
                    Reason::UnknownKind,
                    "find",
                    &placed.key,
                    "the cluster has no such kind",
                ));
            }
        };
        Ok(Self {
            step,
            view,
            placed,
            resource,
            last_seen: parking_lot::Mutex::default(),
        })
    }

    fn client(&self) -> &Client {
        &self.view.client
    }

    fn path(&self) -> String {
        self.resource.path(&self.placed.key)
    }

    fn failure(&self, action: &str, error: &ApiError) -> Error {
        Error::about(
            error.reason(),
            action,
            &self.placed.key,
            redact(&error.to_string(), &self.placed.object),
        )
    }

    fn refuse_if_paused(&self, action: &str) -> Result<()> {
        let key = &self.placed.key;
        if self.step.jobs.policy.pauses(key) {
            return Err(Error::about(Reason::Paused, action, key, "it is paused"));
        }
        Ok(())
    }

    /// Whether a later stage has to wait until this object is healthy.
    pub(super) fn blocks_later_stages(&self, all: &[Placed]) -> bool {
        let key = &self.placed.key;
        key.kind.as_pair() == CRD
            || all.iter().any(|other| {
                other
                    .object
                    .directives()
                    .depends_on
                    .iter()
                    .any(|need| need == key)
            })
    }

    /// Reads the object, which must not be another set's.
    pub(super) async fn read(&self, action: &str) -> Result<Option<Value>> {
        let live = self
            .client()
            .get(self.path())
            .await
            .map_err(|error| self.failure(action, &error))?;
        match live.as_ref().and_then(owner_of) {
            Some(owner) if *owner != *self.step.label() => Err(Error::about(
                Reason::OutOfScope,
                action,
                &self.placed.key,
                "it belongs to another set",
            )),
            _ => Ok(live),
        }
    }

    /// Applies the object for the step with this id. Returns its UID if that step has created it.
    pub(super) async fn apply(&self, rules: StepRules, step: &str) -> Result<Option<HookObject>> {
        self.refuse_if_paused("apply")?;
        let key = &self.placed.key;
        let mut manifest = self.placed.object.manifest(key.namespace.as_deref());
        let is_created = match self.read("apply").await? {
            Some(live) if live["metadata"]["annotations"][STEP] == step => true,
            Some(live) => match self.judge_existing(rules, &live).await? {
                Existing::LeaveAlone => {
                    *self.last_seen.lock() = Some(live);
                    return Ok(None);
                }
                Existing::Update | Existing::Spare(_) => false,
                Existing::Replace => {
                    self.until_idle().await?;
                    self.remove(live).await?;
                    true
                }
            },
            None => self.until_idle().await.map(|()| true)?,
        };
        // A plan may be given an object that becomes a member later, which it must not mark.
        let is_tracked = is_created && (rules != StepRules::Plan || is_job(key));
        if is_tracked {
            manifest["metadata"]["annotations"][STEP] = step.into();
        }
        if is_job(key) {
            self.step.jobs.label(&mut manifest, self.step.run);
        }
        let request = Request::apply_as(MANAGER, self.path(), &manifest);
        let applied: Value = self
            .client()
            .send(&request)
            .await
            .and_then(|response| response.json())
            .map_err(|error| self.failure("apply", &error))?;
        let uid = applied["metadata"]["uid"].as_str().map(str::to_owned);
        *self.last_seen.lock() = Some(applied);
        let uid = uid.filter(|_| is_created && rules != StepRules::Plan);
        Ok(uid.map(|uid| HookObject {
            key: key.clone(),
            uid,
        }))
    }

    pub(super) async fn judge_existing(&self, rules: StepRules, live: &Value) -> Result<Existing> {
        let (key, found) = (&self.placed.key, self.found(live));
        Ok(match rules.against_replacing(found) {
            _ if rules.leaves_alone(found) => Existing::LeaveAlone,
            _ if !rules.recreates(key) => Existing::Update,
            Some(why) if is_job(key) => {
                return Err(Error::about(Reason::OutOfScope, "replace", key, why));
            }
            Some(why) => Existing::Spare(why),
            None if self.risk(live).await?.is_some() => Existing::Spare(Spared::Protected),
            None => Existing::Replace,
        })
    }

    /// A hook spares what it may not delete. A plan that has listed such an object fails.
    pub(super) async fn judge_deletion(&self, rules: StepRules, live: &Value) -> Result<Deletion> {
        let is_plan = rules == StepRules::Plan;
        let spared = match rules.against_deleting(self.found(live)) {
            None => Box::pin(self.content(live)).await?,
            spared => spared,
        };
        Ok(match spared {
            Some(why) if is_plan => {
                return Err(Error::about(
                    Reason::OutOfScope,
                    "delete",
                    &self.placed.key,
                    why,
                ));
            }
            Some(why) => Deletion::Spare(why),
            None => match self.risk(live).await? {
                Some(_) if !is_plan => Deletion::Spare(Spared::Protected),
                risk => Deletion::Delete(risk),
            },
        })
    }

    fn found<'f>(&'f self, live: &'f Value) -> Found<'f> {
        let key = &self.placed.key;
        let mut proofs = self.step.proofs.iter();
        Found {
            key,
            live,
            is_proven: proofs.any(|it| it.key == *key && live["metadata"]["uid"] == it.uid),
            inventory_namespace: &self.view.cluster.bounds().inventory_namespace,
            policy: self.step.jobs.policy,
        }
    }

    /// What a Namespace or a CRD holds that must not go with it.
    async fn content(&self, live: &Value) -> Result<Option<Spared>> {
        let (key, cluster) = (&self.placed.key, &self.view.cluster);
        match key.kind.as_pair() {
            NAMESPACE if holds_inventories(cluster.client(), &key.name).await? => {
                return Ok(Some(Spared::SystemNamespace));
            }
            NAMESPACE | CRD => {}
            _ => return Ok(None),
        }
        let (home, live) = (
            &cluster.bounds().inventory_namespace,
            self.view.reduce(key, live),
        );
        let mut sets = members_by_set(cluster.client(), home, None)
            .await?
            .into_iter();
        Ok(sets.find_map(|(set, members)| {
            let member = members.into_iter().find(|it| contains(key, &live, it))?;
            Some(Spared::InUse(member, set))
        }))
    }

    /// Why a prune of the object would be held: for its own kind, or for a dependent's.
    async fn risk(&self, live: &Value) -> Result<Option<Risk>> {
        let (key, policy) = (&self.placed.key, &self.step.jobs.policy.prune);
        if is_job(key) {
            return Ok(None);
        }
        if needs_confirming(&key.kind, policy) {
            return Ok(Some(Risk::TakesAlong(key.kind.clone())));
        }
        let live = self.view.reduce(key, live);
        let search = protected_dependents(self.view, self.client(), policy, vec![(key, &live)]);
        let dependent = Box::pin(search).await.remove(key).transpose()?;
        Ok(dependent.map(|dependent| dependent.risk()))
    }

    pub(super) async fn until_healthy(&self) -> Result<()> {
        let key = &self.placed.key;
        let failed = |why: &str| Some(Err(Error::about(Reason::Unhealthy, "wait for", key, why)));
        let (applied, version) = (self.last_seen.lock().take(), self.placed.object.version());
        self.view.learn_status_hint(&self.resource).await;
        self.follow(applied, |live| {
            let Some(live) = live else {
                return failed("it was deleted before it was ready");
            };
            match self
                .view
                .health_of(key, version, &self.view.reduce(key, live))
            {
                Health::Ready => Some(Ok(())),
                Health::Failed(why) => failed(&why),
                health => {
                    (self.step.on_wait)(Awaited {
                        what: format!("{key}: {}", health.why().unwrap_or_default()),
                        lacks_status: matches!(health, Health::NoStatus(_)),
                    });
                    None
                }
            }
        })
        .await
    }

    /// Before a Job or Pod is started, waits while one of its name or one from an earlier run of the
    /// plan is at work: half a migration is worse than a late one, and so are two at once.
    async fn until_idle(&self) -> Result<()> {
        let key = &self.placed.key;
        let (jobs, namespaces) = (self.step.jobs, key.namespace.as_slice());
        let failed = |error| self.failure("start", &error);
        while is_job(key) {
            let live = self.read("apply").await?;
            let is_busy = match &live {
                Some(live) => jobs::is_at_work(self.client(), key, live).await,
                None => Ok(false),
            };
            let (busy, is_of_plan) = if is_busy.map_err(failed)? {
                (key.clone(), live.is_some_and(|it| jobs.has_started(&it)))
            } else {
                let earlier = jobs.clear_earlier(self.step.run, namespaces);
                match earlier.await.map_err(failed)? {
                    Some(busy) => (busy, true),
                    None => break,
                }
            };
            let remedy = if is_of_plan {
                "`lockstep plan cancel` stops it"
            } else {
                "delete it to go on"
            };
            let why = format!("{busy}: an earlier run of it has not ended; {remedy}");
            (self.step.on_wait)(why.into());
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Deletes the object that was read, and no successor, and waits until it is gone.
    pub(super) async fn remove(&self, live: Value) -> Result<()> {
        self.refuse_if_paused("delete")?;
        let uid = live["metadata"]["uid"].clone();
        let deletion = Request::delete(self.path(), &json!({"uid": uid}));
        for request in self.release_from_argo(&live).into_iter().chain([deletion]) {
            if let Err(error) = self.client().send(&request).await
                && !error.is_object_missing()
            {
                return Err(self.failure("delete", &error));
            }
        }
        self.follow(Some(live), |live| {
            let Some(live) = live.filter(|live| live["metadata"]["uid"] == uid) else {
                return Some(Ok(()));
            };
            let what = match finalizers(live).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => "it is being deleted".to_owned(),
                names => format!("its deletion waits for the finalizers {names}"),
            };
            (self.step.on_wait)(format!("{}: {what}", self.placed.key).into());
            None
        })
        .await
    }

    /// The request that takes Argo CD's finalizer off, if `live` has it.
    fn release_from_argo(&self, live: &Value) -> Option<Request> {
        finalizers(live).find(|it| *it == ARGO_HOOK_FINALIZER)?;
        let others = finalizers(live).filter(|it| *it != ARGO_HOOK_FINALIZER);
        let metadata = json!({
            "resourceVersion": live["metadata"]["resourceVersion"],
            "finalizers": others.collect::<Vec<_>>(),
        });
        let patch = json!({"metadata": metadata});
        Some(Request::merge_patch(self.path(), &patch))
    }

    /// Calls `verdict` with each state of the object from `live` on, until it returns a result.
    async fn follow(
        &self,
        mut live: Option<Value>,
        verdict: impl Fn(Option<&Value>) -> Option<Result<()>>,
    ) -> Result<()> {
        loop {
            if let Some(outcome) = verdict(live.as_ref()) {
                return outcome;
            }
            if self.view.rule(&self.placed.key).reads_clock() {
                tokio::time::sleep(CLOCK_INTERVAL).await;
            } else if let Some(outcome) = self.watch(live.as_ref(), &verdict).await {
                return outcome;
            } else {
                tokio::time::sleep(PAUSE).await;
            }
            live = self.read("wait for").await?;
        }
    }

    /// Returns `None` when the watch ends or is refused.
    async fn watch(
        &self,
        from: Option<&Value>,
        verdict: &impl Fn(Option<&Value>) -> Option<Result<()>>,
    ) -> Option<Result<()>> {
        let key = &self.placed.key;
        let request = Request::watch(self.resource.collection(key.namespace.as_deref()))
            .query("fieldSelector", &format!("metadata.name={}", key.name))
            .query(
                "resourceVersion",
                from?["metadata"]["resourceVersion"].as_str()?,
            );
        let mut lines = self.client().stream(&request).await.ok()?;
        loop {
            let outcome = match serde_json::from_slice(&lines.next().await.ok()??).ok()? {
                Event::Added(object) | Event::Modified(object) => verdict(Some(&object)),
                Event::Deleted(_) => verdict(None),
                Event::Bookmark(_) | Event::Error(_) => return None,
            };
            if outcome.is_some() {
                return outcome;
            }
        }
    }
}

fn finalizers(live: &Value) -> impl Iterator<Item = &str> {
    let listed = live["metadata"]["finalizers"].as_array();
    listed.into_iter().flatten().filter_map(Value::as_str)
}
