//! Watches the metadata of a cluster's inventories.
//!
//! It tells a target when someone has deleted or restored its inventory. It is also how two daemons
//! on one cluster hear of each other, through the [`Notices`] on their inventories.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::Notify, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{
    format::{self, CHUNK_OF, ID, Notices},
    secrets::{of_inventories, secrets},
};
use crate::{
    SetId,
    claim::{ClaimRegistry, ClaimState},
    client::{ApiError, Backoff, Client, Event, MOST_OBJECTS, Request},
    live::precedes,
    set::SetLabel,
};

/// Between two lists, where there can be no watch.
const POLL_INTERVAL: Duration = Duration::from_mins(1);

/// The one watch of a cluster. It ends with its last follower.
pub(crate) struct InventoryWatch {
    state: Arc<Mutex<State>>,
    _task: AbortOnDropHandle<()>,
}

/// One target's share in the watch.
pub(crate) struct InventoryFollower {
    watch: Arc<InventoryWatch>,
    inbox: Arc<Inbox>,
}

/// The names of a target's Secrets that have been deleted or restored.
#[derive(Default)]
struct Inbox {
    touched: Mutex<Vec<String>>,
    /// A list has come since it was last looked at, which says nothing of what came and went before it.
    was_listed: AtomicBool,
    wake: Notify,
}

#[derive(Default)]
struct State {
    secrets: HashMap<String, Seen>,
    /// Whether there has been a list. What the first one finds is no news.
    has_listed: bool,
    inboxes: HashMap<SetLabel, Weak<Inbox>>,
    claims: ClaimRegistry,
}

#[derive(PartialEq)]
struct Seen {
    label: SetLabel,
    resource_version: String,
    is_restored: bool,
    /// Of the head of a daemon's set.
    notices: Option<(SetId, Notices)>,
}

impl InventoryWatch {
    pub(crate) fn start(client: &Client, namespace: &str, claims: &ClaimRegistry) -> Arc<Self> {
        let state = Arc::new(Mutex::new(State {
            claims: claims.clone(),
            ..State::default()
        }));
        let task = tokio::spawn(run(client.clone(), secrets(namespace), Arc::clone(&state)));
        Arc::new(Self {
            state,
            _task: AbortOnDropHandle::new(task),
        })
    }

    pub(crate) fn follow(self: Arc<Self>, label: &SetLabel) -> InventoryFollower {
        let inbox = Arc::<Inbox>::default();
        let mut state = self.state.lock();
        // Only before the map grows, so that a thousand targets do not each go over it.
        if state.inboxes.len() == state.inboxes.capacity() {
            state.inboxes.retain(|_, inbox| inbox.strong_count() > 0);
        }
        state.inboxes.insert(label.clone(), Arc::downgrade(&inbox));
        drop(state);
        InventoryFollower { watch: self, inbox }
    }
}

impl InventoryFollower {
    /// The names of the target's Secrets that were deleted or restored since the last call.
    pub(crate) fn take_touched(&self) -> Vec<String> {
        std::mem::take(&mut self.inbox.touched.lock())
    }

    /// Whether a list since the last call lacks one of the Secrets of these `names`.
    pub(crate) fn has_missed(&self, mut names: impl Iterator<Item = String>) -> bool {
        self.inbox.was_listed.swap(false, Ordering::SeqCst)
            && names.any(|name| !self.watch.state.lock().secrets.contains_key(&name))
    }

    /// Returns once there is such a name, or a new list.
    pub(crate) async fn woken(&self) {
        self.inbox.wake.notified().await;
    }

    /// The sets that other daemons keep on the cluster, in order.
    pub(crate) fn foreign_sets(&self) -> Vec<(SetId, Notices)> {
        let state = self.watch.state.lock();
        let foreign = state.secrets.values().filter(|it| state.is_foreign(it));
        let mut sets: Vec<_> = foreign.filter_map(|seen| seen.notices.clone()).collect();
        sets.sort_by(|a, b| a.0.cmp(&b.0));
        sets
    }
}

async fn run(client: Client, path: String, state: Arc<Mutex<State>>) {
    let mut backoff = Backoff::new();
    loop {
        match list_and_watch(&client, &path, &state).await {
            Err(error) if error.code() == Some(403) || matches!(error, ApiError::TooMany) => {
                sleep(POLL_INTERVAL).await;
            }
            _ => backoff.pause(&client).await,
        }
    }
}

async fn list_and_watch(client: &Client, path: &str, state: &Mutex<State>) -> Result<(), ApiError> {
    let list = of_inventories(Request::list(path.to_owned())).metadata_only();
    let (listed, position) = client.list_all(list, |secret| reduce(&secret)).await?;
    state.lock().replace(listed.into_iter().collect());
    let take_in = |event| {
        let mut state = state.lock();
        match event {
            Event::Added(_) if state.secrets.len() >= MOST_OBJECTS => {
                return Err(ApiError::TooMany);
            }
            Event::Added(secret) | Event::Modified(secret) => {
                let (name, seen) = reduce(&secret);
                state.put(name, seen);
            }
            Event::Deleted(secret) => state.remove(&reduce(&secret).0),
            Event::Bookmark(_) => {}
            Event::Error(status) => return Err(ApiError::Refused(Box::new(status))),
        }
        Ok(())
    };
    let watch = of_inventories(Request::watch(path.to_owned())).metadata_only();
    client.watch_from(watch, &position, take_in).await
}

fn reduce(secret: &Value) -> (String, Seen) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (metadata, labels) = (&secret["metadata"], &secret["metadata"]["labels"]);
    let label = labels[ID].as_str().or(labels[CHUNK_OF].as_str());
    let seen = Seen {
        label: label.unwrap_or_default().into(),
        resource_version: text(&metadata["resourceVersion"]),
        is_restored: labels[CHUNK_OF].is_null() && format::is_restored(secret),
        notices: format::set_of(secret).zip(Notices::of(metadata)),
    };
    (text(&metadata["name"]), seen)
}

impl State {
    fn replace(&mut self, listed: HashMap<String, Seen>) {
        let gone = self.secrets.keys().filter(|it| !listed.contains_key(*it));
        for name in gone.cloned().collect::<Vec<_>>() {
            self.remove(&name);
        }
        for (name, seen) in listed {
            self.put(name, seen);
        }
        if std::mem::replace(&mut self.has_listed, true) {
            for inbox in self.inboxes.values().filter_map(Weak::upgrade) {
                inbox.was_listed.store(true, Ordering::SeqCst);
                inbox.wake.notify_one();
            }
        }
    }

    fn put(&mut self, name: String, seen: Seen) {
        let before = self.secrets.get(&name);
        if before == Some(&seen) {
            return;
        }
        // That is what a restored etcd looks like.
        let has_gone_back = before
            .is_some_and(|it| precedes(&seen.resource_version, &it.resource_version) == Some(true));
        if self.has_listed && (seen.is_restored || has_gone_back) {
            self.tell(&name, &seen);
        }
        if let Some((_, notices)) = seen.notices.as_ref().filter(|_| self.is_foreign(&seen)) {
            if notices.is_about_to_prune {
                let claims = self.claims.subscribe().borrow().clone();
                let sets = claims.on_other_source(&seen.label);
                sets.for_each(ClaimState::ask_to_catch_up);
            }
            self.claims.wake_waiters();
        }
        self.secrets.insert(name, seen);
    }

    fn remove(&mut self, name: &str) {
        if let Some(seen) = self.secrets.remove(name) {
            self.tell(name, &seen);
            if self.is_foreign(&seen) {
                self.claims.wake_waiters();
            }
        }
    }

    fn tell(&self, name: &str, seen: &Seen) {
        if let Some(inbox) = self.inboxes.get(&seen.label).and_then(Weak::upgrade) {
            inbox.touched.lock().push(name.to_owned());
            inbox.wake.notify_one();
        }
    }

    /// Whether it is the head of a set that another daemon keeps.
    fn is_foreign(&self, seen: &Seen) -> bool {
        let inbox = self.inboxes.get(&seen.label);
        let has_claim = || {
            self.claims
                .subscribe()
                .borrow()
                .labelled(&seen.label)
                .is_some()
        };
        seen.notices.is_some() && inbox.is_none_or(|it| it.strong_count() == 0) && !has_claim()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_secret_that_came_and_went_between_two_lists_is_missed() {
        let watch = Arc::new(InventoryWatch {
            state: Arc::default(),
            _task: AbortOnDropHandle::new(tokio::spawn(async {})),
        });
        let follower = Arc::clone(&watch).follow(&"shop".into());
        let is_missed_after = |listed: &[&str]| {
            let secret = |name: &&str| reduce(&json!({"metadata": {"name": name}}));
            watch
                .state
                .lock()
                .replace(listed.iter().map(secret).collect());
            follower.has_missed(["head".to_owned()].into_iter())
        };
        let lists: [&[&str]; 3] = [&[], &[], &["head"]];
        assert_eq!(lists.map(is_missed_after), [false, true, false]);
    }
}
