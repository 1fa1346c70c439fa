//! What the sets on one cluster tell each other, so that an object can move between them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use jiff::Timestamp;
use tokio::sync::{Notify, watch};

use crate::{Object, ObjectKey, SetId, set::SetLabel};

/// What a set has built, published to the other sets on a cluster. Dropping it withdraws it.
///
/// A prune waits until every set on the same source has built the same revision, and spares what
/// they declare. A set that will not build any more must therefore hold no claim.
#[derive(Debug)]
pub struct DeclaredObjects {
    claims: watch::Sender<Claims>,
    id: u64,
}

impl DeclaredObjects {
    /// The set is building a new revision.
    pub fn building(&self) {
        self.edit(|claim| claim.build = Build::Running);
    }

    /// The set's build failed. What it last declared still counts.
    pub fn failed(&self) {
        self.edit(|claim| claim.build = Build::Failed);
    }

    /// The set has built `revision`. `namespace` is for the objects that name none.
    pub fn built(&self, revision: &str, objects: &Arc<[Object]>, namespace: &str) {
        self.edit(|claim| {
            claim.build = Build::Done(revision.to_owned());
            claim.declared = Arc::new(Declared {
                objects: Arc::clone(objects),
                namespace: namespace.to_owned(),
                by_name: OnceLock::new(),
            });
        });
    }

    /// Has `asked` notified when another set is about to prune. That set then waits, for a while,
    /// until this one has [caught up](Self::caught_up).
    pub fn on_catch_up(&self, asked: &Arc<Notify>) {
        self.edit(|claim| claim.asked = Some(Arc::clone(asked)));
    }

    /// What the set has built, or is building, is all that its source had at `time`.
    pub fn caught_up(&self, time: Timestamp) {
        let known = self
            .claims
            .borrow()
            .0
            .get(&self.id)
            .map(|it| it.current_as_of);
        if known.is_some_and(|known| known < time) {
            self.edit(|claim| claim.current_as_of = time);
        }
    }

    fn edit(&self, edit: impl FnOnce(&mut ClaimState)) {
        self.claims.send_modify(|claims| {
            if let Some(claim) = Arc::make_mut(&mut claims.0).get_mut(&self.id) {
                edit(Arc::make_mut(claim));
            }
        });
    }
}

impl Drop for DeclaredObjects {
    fn drop(&mut self) {
        self.claims
            .send_modify(|claims| drop(Arc::make_mut(&mut claims.0).remove(&self.id)));
    }
}

/// Holds the claims on one cluster, and publishes each change.
#[derive(Clone, Default)]
pub(crate) struct ClaimRegistry {
    claims: watch::Sender<Claims>,
    next_id: Arc<AtomicU64>,
}

impl ClaimRegistry {
    pub(crate) fn open(&self, set: &SetId, label: SetLabel, source: &str) -> DeclaredObjects {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let claim = ClaimState {
            set: set.clone(),
            label,
            source: source.to_owned(),
            build: Build::Running,
            declared: Arc::default(),
            asked: None,
            current_as_of: Timestamp::MIN,
        };
        self.claims
            .send_modify(|claims| drop(Arc::make_mut(&mut claims.0).insert(id, Arc::new(claim))));
        DeclaredObjects {
            claims: self.claims.clone(),
            id,
        }
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Claims> {
        self.claims.subscribe()
    }

    /// Wakes the prunes that wait, because a set has let objects go.
    pub(crate) fn wake_waiters(&self) {
        self.claims.send_modify(|_| ());
    }
}

/// The claims at one moment.
#[derive(Debug, Clone, Default)]
pub(crate) struct Claims(Arc<BTreeMap<u64, Arc<ClaimState>>>);

#[derive(Debug, Clone)]
pub(crate) struct ClaimState {
    pub(crate) set: SetId,
    label: SetLabel,
    source: String,
    pub(crate) build: Build,
    declared: Arc<Declared>,
    /// Asks the set to poll its source.
    asked: Option<Arc<Notify>>,
    current_as_of: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Build {
    Running,
    Done(String),
    Failed,
}

#[derive(Debug, Default)]
struct Declared {
    objects: Arc<[Object]>,
    namespace: String,
    /// Built on first use: most claims are never asked.
    by_name: OnceLock<HashMap<String, Vec<Object>>>,
}

impl Claims {
    pub(crate) fn others<'a>(&'a self, own: &'a str) -> impl Iterator<Item = &'a ClaimState> {
        self.0
            .values()
            .map(Arc::as_ref)
            .filter(move |claim| &*claim.label != own)
    }

    pub(crate) fn labelled(&self, label: &str) -> Option<&ClaimState> {
        self.0
            .values()
            .rev()
            .map(Arc::as_ref)
            .find(|claim| &*claim.label == label)
    }

    /// Whether `object` has gone from the set `own` to another, by what both have last built.
    pub(crate) fn has_moved(&self, own: &str, object: &Object, namespace: &str) -> bool {
        let key = object.key();
        let keys =
            [Some(key.namespace.as_deref().unwrap_or(namespace)), None].map(|it| key.within(it));
        let declares = |claim: &ClaimState| keys.iter().any(|key| claim.declares(key));
        self.labelled(own).is_some_and(|mine| !declares(mine)) && self.others(own).any(declares)
    }

    /// The other sets that poll a source, but not that of `own`.
    pub(crate) fn on_other_source<'a>(
        &'a self,
        own: &'a str,
    ) -> impl Iterator<Item = &'a ClaimState> {
        let mine = self.labelled(own);
        self.others(own).filter(move |other| {
            other.asked.is_some() && mine.is_none_or(|mine| other.source != mine.source)
        })
    }

    /// The other sets on the same source as `own` that have not built the revision that it has.
    pub(crate) fn on_other_revision<'a>(
        &'a self,
        own: &'a str,
    ) -> impl Iterator<Item = &'a ClaimState> {
        let mine = self.labelled(own);
        self.others(own).filter(move |other| {
            mine.is_some_and(|mine| {
                other.source == mine.source
                    && (other.build != mine.build || !matches!(other.build, Build::Done(_)))
            })
        })
    }
}

impl ClaimState {
    pub(crate) fn ask_to_catch_up(&self) {
        self.asked.iter().for_each(|asked| asked.notify_one());
    }

    /// Whether what it declares is at least as new as its source was at `time`.
    pub(crate) fn has_caught_up(&self, time: Timestamp) -> bool {
        self.current_as_of >= time && matches!(self.build, Build::Done(_))
    }

    /// Whether nobody can tell what it is meant to declare.
    pub(crate) fn has_only_failed(&self) -> bool {
        self.build == Build::Failed && self.declared.objects.is_empty()
    }

    pub(crate) fn declares(&self, key: &ObjectKey) -> bool {
        let by_name = self.declared.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            for object in self.declared.objects.iter() {
                by_name
                    .entry(object.key().name.clone())
                    .or_default()
                    .push(object.clone());
            }
            by_name
        });
        by_name
            .get(&key.name)
            .into_iter()
            .flatten()
            .any(|object| object.lands_on(key, &self.declared.namespace))
    }

    /// The keys as written: without a namespace, a key may lie in [`Self::namespace`].
    pub(crate) fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.declared.objects.iter().map(Object::key)
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.declared.namespace
    }
}
