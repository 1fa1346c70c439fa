//! The order of a set's releases, and which of them are withdrawn.

use std::{collections::VecDeque, ops::RangeInclusive};

use jiff::{SignedDuration, Timestamp};

/// How many releases a commit can return to, although no cluster has had them.
const REMEMBERED: usize = 200;
const WITHDRAWALS: usize = 32;
const STEP: SignedDuration = SignedDuration::from_nanos(1);

/// A release, with its place in the order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Placed {
    pub(super) id: String,
    pub(super) order: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct ReleaseOrder {
    /// Its id is empty if nothing could be built.
    newest: Option<Placed>,
    /// The releases that were the newest before it, the latest first.
    earlier: VecDeque<Placed>,
    /// Those that a later commit has undone.
    undone: VecDeque<RangeInclusive<Timestamp>>,
    /// Those that have failed or were left for a pin. Later releases still carry their changes.
    given_up: VecDeque<RangeInclusive<Timestamp>>,
}

impl ReleaseOrder {
    pub(super) fn newest(&self) -> Option<&Placed> {
        self.newest.as_ref()
    }

    /// Makes `id` the newest release. It comes after all that are `stored`, even if the clock has been
    /// set back. `remembers` is whether any wave may be at an earlier one.
    pub(super) fn push<'a>(
        &mut self,
        (id, seen_at): (&str, Timestamp),
        stored: impl Iterator<Item = (Timestamp, &'a str)>,
        remembers: bool,
    ) {
        let replaced = self.newest.take_if(|it| it.id != id);
        if let Some(replaced) = replaced.filter(|it| !it.id.is_empty()) {
            self.earlier.push_front(replaced);
            self.earlier
                .truncate(if remembers { REMEMBERED } else { 1 });
        }
        let (mut own, mut other) = (Vec::new(), None);
        let mut add = |order, it: &str| {
            if it == id {
                own.push(order);
            } else {
                other = other.max(Some(order));
            }
        };
        stored.for_each(|(order, it)| add(order, it));
        self.earlier.iter().for_each(|it| add(it.order, &it.id));

        // An id is a hash of content, so one that comes again undoes all that came between.
        own.retain(|it| Some(*it) < other);
        if let (Some(&first), Some(&last), Some(other)) =
            (own.iter().min(), own.iter().max(), other)
        {
            remember(&mut self.undone, after(last)..=other);
            // It goes through the waves anew.
            self.give_up(first..=last);
        }
        let ends = self.given_up.iter().map(|it| *it.end());
        let floor = ends.chain(other).max().map(after);
        let before = self.newest.as_ref().map(|it| it.order);
        self.newest = Some(Placed {
            id: id.to_owned(),
            order: [before, floor]
                .into_iter()
                .flatten()
                .fold(seen_at, Ord::max),
        });
    }

    /// The place of the release `id`, if it has been the newest of late.
    pub(super) fn of(&self, id: &str) -> Option<Timestamp> {
        let mut all = self.newest.iter().chain(&self.earlier);
        all.find(|it| it.id == id).map(|it| it.order)
    }

    pub(super) fn give_up(&mut self, orders: RangeInclusive<Timestamp>) {
        remember(&mut self.given_up, orders);
    }

    pub(super) fn is_undone(&self, order: Timestamp) -> bool {
        self.undone.iter().any(|it| it.contains(&order))
    }

    /// Whether the release in this place may enter no further wave.
    pub(super) fn is_withdrawn(&self, order: Timestamp) -> bool {
        self.is_undone(order) || self.given_up.iter().any(|it| it.contains(&order))
    }
}

fn after(order: Timestamp) -> Timestamp {
    order.checked_add(STEP).unwrap_or(order)
}

fn remember(ranges: &mut VecDeque<RangeInclusive<Timestamp>>, range: RangeInclusive<Timestamp>) {
    if !ranges.contains(&range) {
        ranges.push_front(range);
        ranges.truncate(WITHDRAWALS);
    }
}
