//! The little that the fleet page needs of every set and target, side by side in memory. A page then
//! reads in full only the views that it shows, and those that have changed since the last.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use lockstep_api::{ConditionType, NamespacedName, Phase, SetView, WaveState};
use lockstep_status::{StatusStore, explain::Tone};
use maud::Markup;
use parking_lot::Mutex;

use super::parts;

/// The index as the last page has left it. It is empty until somebody looks.
#[derive(Clone, Default)]
pub(super) struct SharedIndex(Arc<Mutex<Arc<Index>>>);

#[derive(Clone, Default)]
pub(super) struct Index {
    /// In the order of their keys.
    pub(super) sets: Vec<Entry>,
    /// By their numbers. Some may have gone.
    pub(super) clusters: Vec<NamespacedName>,
    numbers: HashMap<NamespacedName, usize>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) view: Arc<SetView>,
    /// `NAMESPACE/NAME`, in lower case.
    pub(super) name: Box<str>,
    /// One for each target, in their order.
    pub(super) cells: Box<[Cell]>,
    pub(super) is_stalled: bool,
    /// Whether it may need attention for more than the phases of its targets.
    pub(super) has_own_concern: bool,
    /// The sum of its targets, once it has been shown.
    pub(super) totals: OnceLock<Markup>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// Its number in [`Index::clusters`].
    pub(super) cluster: usize,
    pub(super) phase: Phase,
    pub(super) tone: Tone,
}

impl SharedIndex {
    /// The index of what `store` has now.
    pub(super) fn current(&self, store: &StatusStore) -> Arc<Index> {
        let mut index = self.0.lock();
        store.read_sets(|views| Arc::make_mut(&mut index).update(views));
        Arc::clone(&index)
    }
}

impl Index {
    fn update(&mut self, views: &BTreeMap<NamespacedName, Arc<SetView>>) {
        if self.sets.len() != views.len() {
            return self.realign(views);
        }
        for (position, (key, view)) in views.iter().enumerate() {
            match &self.sets[position].view {
                known if Arc::ptr_eq(known, view) => {}
                known if known.key == *key => self.sets[position] = self.entry(view),
                _ => return self.realign(views),
            }
        }
    }

    /// For when sets have come or gone.
    fn realign(&mut self, views: &BTreeMap<NamespacedName, Arc<SetView>>) {
        // Clusters that come and go must not pile up.
        if self.clusters.len() > 2 * self.sets.iter().map(|it| it.cells.len()).sum::<usize>() {
            *self = Self::default();
        }
        let mut old = std::mem::replace(&mut self.sets, Vec::with_capacity(views.len()))
            .into_iter()
            .peekable();
        for (key, view) in views {
            let is_current = |it: &Entry| Arc::ptr_eq(&it.view, view);
            while old
                .next_if(|it| !is_current(it) && it.view.key <= *key)
                .is_some()
            {}
            let entry = old.next_if(is_current).unwrap_or_else(|| self.entry(view));
            self.sets.push(entry);
        }
    }

    fn entry(&mut self, view: &Arc<SetView>) -> Entry {
        let cells = view.targets.iter().map(|target| Cell {
            cluster: self.number(&target.cluster),
            phase: target.phase,
            tone: parts::tone(target),
        });
        let is_stalled = view.is(ConditionType::Stalled);
        let is_flagged = view
            .targets
            .iter()
            .any(|it| it.hold.is_some() || !it.drift.is_empty());
        let has_dependencies = view.set.iter().any(|it| !it.spec.depends_on.is_empty());
        let awaits_approval = view
            .rollout
            .waves
            .iter()
            .any(|it| it.state == WaveState::NeedsApproval);
        Entry {
            view: Arc::clone(view),
            name: view.key.to_string().to_lowercase().into(),
            cells: cells.collect(),
            is_stalled,
            has_own_concern: is_stalled || is_flagged || has_dependencies || awaits_approval,
            totals: OnceLock::new(),
        }
    }

    fn number(&mut self, cluster: &NamespacedName) -> usize {
        if let Some(known) = self.numbers.get(cluster) {
            return *known;
        }
        self.numbers.insert(cluster.clone(), self.clusters.len());
        self.clusters.push(cluster.clone());
        self.clusters.len() - 1
    }
}

impl Entry {
    pub(super) fn namespace(&self) -> &str {
        self.name.split_once('/').unwrap_or_default().0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_sets_that_come_change_and_go() {
        let (store, shared) = (StatusStore::default(), SharedIndex::default());
        let key = |name| NamespacedName::new("shop", name);
        let seen = || {
            let index = shared.current(&store);
            index
                .sets
                .iter()
                .map(|it| format!("{}@{}", it.name, it.view.generation))
                .collect::<Vec<_>>()
        };
        for name in ["b", "c", "d"] {
            store.publish_set(SetView::new(key(name), 1));
        }
        assert_eq!(seen(), ["shop/b@1", "shop/c@1", "shop/d@1"]);

        store.publish_set(SetView::new(key("a"), 1));
        store.remove_set(&key("b"));
        store.publish_set(SetView::new(key("d"), 2));

        assert_eq!(seen(), ["shop/a@1", "shop/c@1", "shop/d@2"]);
        store.publish_set(SetView::new(key("c"), 2));
        assert_eq!(seen(), ["shop/a@1", "shop/c@2", "shop/d@2"]);
    }
}
