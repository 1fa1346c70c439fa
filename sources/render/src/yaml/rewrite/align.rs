//! Which of the old entries, items or documents each of the new ones is a later state of.

use std::collections::HashMap;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::layout::Part;
use crate::yaml::{Mapping, Node};

/// A value that is wanted.
pub(super) struct Wanted<'a> {
    pub(super) key: Option<&'a str>,
    pub(super) node: &'a Node,
    /// The position of the part that stays for it, and the value of that.
    pub(super) was: Option<(usize, &'a Node)>,
}

/// An entry that comes through a merge key has no part, and needs none while it is the same.
pub(super) fn entries<'a>(parts: &[Part], old: &'a Mapping, new: &'a Mapping) -> Vec<Wanted<'a>> {
    let keys = parts.iter().enumerate();
    let positions: HashMap<_, _> = keys
        .filter_map(|(at, it)| Some((it.key.as_deref()?, at)))
        .collect();
    let wanted = new.iter().map(|(key, node)| Wanted {
        key: Some(key),
        node,
        was: positions.get(&**key).copied().zip(old.get(key)),
    });
    let is_inherited = |it: &Wanted| {
        it.was.is_none()
            && it
                .key
                .and_then(|key| old.get(key))
                .is_some_and(|old| old.has_value_of(it.node))
    };
    wanted.filter(|it| !is_inherited(it)).collect()
}

/// Items go by their name. Those without one go by their value, and else by their place.
pub(super) fn items<'a>(old: &'a [Node], new: &'a [Node]) -> Vec<Wanted<'a>> {
    let identities = |nodes: &[Node]| -> Vec<_> {
        nodes
            .iter()
            .map(|it| name(it).unwrap_or_else(|| it.to_json().to_string()))
            .collect()
    };
    let mut wanted = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, &identities(old), &identities(new)) {
        let (tag, mut places, added) = change.as_tag_tuple();
        for node in &new[added] {
            let was = places.next().map(|at| (at, &old[at]));
            // A comment such as a setter's must not pass to another item.
            let was = was.filter(|(_, old)| tag == DiffTag::Equal || succeeds(old, node));
            wanted.push(Wanted {
                key: None,
                node,
                was,
            });
        }
    }
    wanted
}

/// Whether `new` takes over from `old` for standing in its place: neither has a name, one setter
/// gives both theirs, or both are objects of one kind.
fn succeeds(old: &Node, new: &Node) -> bool {
    let kind = |it: &Node| it.get("metadata").and(it.get("kind")).map(Node::to_json);
    let setter = |it: &Node| it.get("name")?.comment.clone();
    name(old).or(name(new)).is_none()
        || setter(old).is_some_and(|it| Some(it) == setter(new))
        || kind(old).is_some_and(|it| Some(it) == kind(new))
}

fn name(node: &Node) -> Option<String> {
    let name = node.get("metadata").unwrap_or(node).get("name")?.as_str()?;
    let kind = node.get("kind").and_then(Node::as_str);
    Some(format!("{}/{name}", kind.unwrap_or_default()))
}
