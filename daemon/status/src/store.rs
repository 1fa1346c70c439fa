//! Where the controller publishes immutable views.
//!
//! HTTP, metrics, notifications and the hub's status all read them, and so cannot disagree with
//! each other or slow a sync.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use lockstep_api::{ClusterView, NamespacedName, SetGeneratorStatus, SetView};
use tokio::sync::watch;

use crate::ReviewsView;

/// The newest view of every set and cluster. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct StatusStore(watch::Sender<Views>);

#[derive(Debug, Default)]
struct Views {
    sets: BTreeMap<NamespacedName, Arc<SetView>>,
    clusters: BTreeMap<NamespacedName, Arc<ClusterView>>,
    generators: BTreeMap<NamespacedName, Arc<SetGeneratorStatus>>,
    reviews: BTreeMap<NamespacedName, Arc<ReviewsView>>,
    problems: Vec<String>,
    loaded: bool,
    knows_fleet: bool,
    silence: Option<HubSilence>,
    /// For the sets that somebody follows by name, whether they exist or not.
    followed: BTreeMap<NamespacedName, watch::Sender<Option<Arc<SetView>>>>,
}

/// A time in which the hub does not answer.
#[derive(Debug, Clone)]
pub struct HubSilence {
    /// When that was first noticed.
    pub since: Timestamp,
    /// The views as they were when it cost this replica the lead.
    pub last_known: Option<StatusStore>,
}

impl Views {
    fn tell_followers(&self, key: &NamespacedName) {
        if let Some(followers) = self.followed.get(key) {
            followers.send_replace(self.sets.get(key).cloned());
        }
    }
}

/// Tells when anything in a [`StatusStore`] has changed.
#[derive(Debug, Clone)]
pub struct StatusChanges(watch::Receiver<Views>);

impl StatusChanges {
    /// Waits for a change since the last call. Changes in between are merged. Cancel-safe.
    pub async fn next(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

impl StatusStore {
    /// Every set, in order of namespace and name. A view that has not changed keeps its `Arc`.
    pub fn sets(&self) -> Vec<Arc<SetView>> {
        self.0.borrow().sets.values().cloned().collect()
    }

    /// What `read` makes of all sets, without a copy of the list. Nothing is published meanwhile.
    pub fn read_sets<T>(
        &self,
        read: impl FnOnce(&BTreeMap<NamespacedName, Arc<SetView>>) -> T,
    ) -> T {
        read(&self.0.borrow().sets)
    }

    /// One set.
    pub fn set(&self, key: &NamespacedName) -> Option<Arc<SetView>> {
        self.0.borrow().sets.get(key).cloned()
    }

    /// Every cluster, in order of namespace and name.
    pub fn clusters(&self) -> Vec<Arc<ClusterView>> {
        self.0.borrow().clusters.values().cloned().collect()
    }

    /// One cluster.
    pub fn cluster(&self, key: &NamespacedName) -> Option<Arc<ClusterView>> {
        self.0.borrow().clusters.get(key).cloned()
    }

    /// Every generator, in order of namespace and name.
    pub fn generators(&self) -> Vec<(NamespacedName, Arc<SetGeneratorStatus>)> {
        self.0.borrow().generators.clone().into_iter().collect()
    }

    /// What each open pull request would change in one set.
    pub fn reviews(&self, set: &NamespacedName) -> Arc<ReviewsView> {
        self.0
            .borrow()
            .reviews
            .get(set)
            .cloned()
            .unwrap_or_default()
    }

    /// Why the newest configuration is not the one in use; empty when it is.
    pub fn problems(&self) -> Vec<String> {
        self.0.borrow().problems.clone()
    }

    /// Whether the controller has taken up its first configuration.
    pub fn is_loaded(&self) -> bool {
        self.0.borrow().loaded
    }

    /// Whether the views are those of a whole configuration. A standby's and a new leader's are not.
    pub fn knows_fleet(&self) -> bool {
        self.0.borrow().knows_fleet
    }

    /// A signal for all changes from now on.
    pub fn changes(&self) -> StatusChanges {
        StatusChanges(self.0.subscribe())
    }

    /// The view of one set, now and as it changes. News of other sets does not wake the receiver.
    pub fn follow_set(&self, key: &NamespacedName) -> watch::Receiver<Option<Arc<SetView>>> {
        let mut receiver = None;
        self.0.send_if_modified(|views| {
            views.followed.retain(|_, followers| !followers.is_closed());
            let current = || watch::Sender::new(views.sets.get(key).cloned());
            let followers = views.followed.entry(key.clone()).or_insert_with(current);
            receiver = Some(followers.subscribe());
            false
        });
        receiver.expect("the closure has run")
    }

    /// Replaces a set's view, unless it is the same.
    pub fn publish_set(&self, view: SetView) {
        self.0.send_if_modified(|views| {
            let key = view.key.clone();
            let differs = replace(&mut views.sets, &key, view);
            if differs {
                views.tell_followers(&key);
            }
            differs
        });
    }

    /// Replaces a cluster's view, unless it is the same.
    pub fn publish_cluster(&self, view: ClusterView) {
        self.0
            .send_if_modified(|views| replace(&mut views.clusters, &view.cluster.key(), view));
    }

    /// Replaces or removes a generator's status.
    pub fn publish_generator(&self, key: &NamespacedName, status: Option<SetGeneratorStatus>) {
        self.0.send_if_modified(|views| match status {
            Some(status) => replace(&mut views.generators, key, status),
            None => views.generators.remove(key).is_some(),
        });
    }

    /// Replaces the reviews of a set.
    pub fn publish_reviews(&self, set: &NamespacedName, reviews: ReviewsView) {
        self.0
            .send_if_modified(|views| replace(&mut views.reviews, set, reviews));
    }

    /// Notes that a configuration has been taken up, and what was wrong with a newer one.
    pub fn publish_loaded(&self, problems: Vec<String>) {
        self.0.send_modify(|views| {
            (views.loaded, views.knows_fleet, views.problems) = (true, true, problems);
        });
    }

    /// Notes that this replica stands by, and so has nothing to load.
    pub fn publish_standby(&self) {
        self.0.send_modify(|views| views.loaded = true);
    }

    /// Set while the hub does not answer.
    pub fn hub_silence(&self) -> Option<HubSilence> {
        self.0.borrow().silence.clone()
    }

    /// Notes whether the hub has answered the last request for the Lease.
    pub fn publish_hub_contact(&self, has_answered: bool) {
        self.0.send_if_modified(|views| {
            let differs = views.silence.is_some() == has_answered;
            if differs {
                views.silence = (!has_answered).then(|| HubSilence {
                    since: Timestamp::now(),
                    last_known: None,
                });
            }
            differs
        });
    }

    /// Removes a set's view.
    pub fn remove_set(&self, key: &NamespacedName) {
        self.0.send_if_modified(|views| {
            let removed = views.sets.remove(key);
            views.reviews.remove(key);
            views.tell_followers(key);
            removed.is_some()
        });
    }

    /// Removes a cluster's view.
    pub fn remove_cluster(&self, key: &NamespacedName) {
        self.0
            .send_if_modified(|views| views.clusters.remove(key).is_some());
    }

    /// Removes every view, as a replica that no longer leads knows nothing. While the hub is silent
    /// nobody knows better, so they are put aside for people to look at.
    pub fn clear(&self) {
        self.0.send_modify(|views| {
            let mut old = std::mem::take(views);
            old.followed.clear();
            views.loaded = old.loaded;
            views.silence = old.silence.take().map(|silence| HubSilence {
                last_known: Some(Self(watch::Sender::new(old))),
                ..silence
            });
        });
    }
}

fn replace<V: PartialEq>(
    views: &mut BTreeMap<NamespacedName, Arc<V>>,
    key: &NamespacedName,
    view: V,
) -> bool {
    let differs = views.get(key).is_none_or(|published| **published != view);
    if differs {
        views.insert(key.clone(), Arc::new(view));
    }
    differs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_hears_of_its_set_alone() {
        let (store, key) = (StatusStore::default(), |name| {
            NamespacedName::new("default", name)
        });
        let mut base = store.follow_set(&key("base"));

        store.publish_set(SetView::new(key("shop"), 1));
        assert!(!base.has_changed().unwrap());

        store.publish_set(SetView::new(key("base"), 1));
        assert!(base.borrow_and_update().is_some());
        store.publish_set(SetView::new(key("base"), 1));
        assert!(!base.has_changed().unwrap());

        store.remove_set(&key("base"));
        assert!(base.has_changed().unwrap() && base.borrow().is_none());
    }
}
