//! The order of merged keys, items and objects.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
};

/// All that either side has. The order is ours, unless only theirs differs from the base's. What just the
/// other side has follows what it follows there.
pub(super) fn merge<K: Copy + Eq + Hash>([ours, base, theirs]: [Vec<K>; 3]) -> Vec<K> {
    let set = |keys: &[K]| keys.iter().copied().collect::<HashSet<_>>();
    let (in_ours, in_base) = (set(&ours), set(&base));
    let is_as_before = ours
        .iter()
        .filter(|it| in_base.contains(it))
        .eq(base.iter().filter(|it| in_ours.contains(it)));
    let (leading, other) = if is_as_before {
        (theirs, ours)
    } else {
        (ours, theirs)
    };
    let (known, mut followers, mut last) = (set(&leading), HashMap::<_, Vec<_>>::new(), None);
    for key in other {
        if known.contains(&key) {
            last = Some(key);
        } else {
            followers.entry(last).or_default().push(key);
        }
    }
    let places = [None].into_iter().chain(leading.into_iter().map(Some));
    places
        .flat_map(|key| {
            key.into_iter()
                .chain(followers.remove(&key).unwrap_or_default())
        })
        .collect()
}
