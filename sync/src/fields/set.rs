//! Operations on a set of field paths in the server's `FieldsV1` form.
//!
//! A set is a tree. A key is `f:NAME` for a field, `k:{…}` or `v:…` for a list item by its keys or
//! its value, or `.` for the node itself. An empty node stands for the whole value below it.

use serde_json::{Map, Value};

fn children(set: &Value) -> impl Iterator<Item = (&String, &Value)> {
    set.as_object().into_iter().flatten()
}

pub(super) fn is_leaf(set: &Value) -> bool {
    children(set).next().is_none()
}

/// The part of `value` that `set` covers, with list items in their live order.
pub(super) fn extract(value: &Value, set: &Value) -> Value {
    match value {
        Value::Object(map) if !is_leaf(set) => children(set)
            .filter_map(|(step, below)| {
                let (name, field) = map.get_key_value(step.strip_prefix("f:")?)?;
                Some((name.clone(), extract(field, below)))
            })
            .collect(),
        Value::Array(items) if !is_leaf(set) => {
            let steps = ItemSteps::parse(set);
            items
                .iter()
                .filter_map(|item| Some(extract(item, steps.find(item)?)))
                .collect()
        }
        _ => value.clone(),
    }
}

/// Whether `path` leads into a value that `set` holds only as a whole.
pub(super) fn ends_above(value: &Value, set: &Value, path: &[String]) -> bool {
    let Some((step, rest)) = path.split_first() else {
        return false;
    };
    if is_leaf(set) {
        return true;
    }
    descend(value, set, step).is_some_and(|(value, set)| ends_above(value, set, rest))
}

/// What `set` covers of the part of `value` at `path`.
pub(super) fn extract_at(value: &Value, set: &Value, path: &[String]) -> Option<Value> {
    let (value, set) = path
        .iter()
        .try_fold((value, set), |(value, set), step| descend(value, set, step))?;
    Some(extract(value, set))
}

/// A field or an item of `value`, with the part of `set` that is about it.
fn descend<'a>(value: &'a Value, set: &'a Value, step: &str) -> Option<(&'a Value, &'a Value)> {
    match value {
        Value::Array(items) => {
            let item = items.get(step.parse::<usize>().ok()?)?;
            Some((item, ItemSteps::parse(set).find(item)?))
        }
        _ => value.get(step).zip(set.get(format!("f:{step}"))),
    }
}

/// Adds the paths of `other` to `set`.
pub(super) fn merge(set: &mut Value, other: &Value) {
    let Some(map) = set.as_object_mut() else {
        return;
    };
    for (step, below) in children(other) {
        match map.get_mut(step) {
            None => drop(map.insert(step.clone(), below.clone())),
            Some(ours) => {
                if is_leaf(ours) != is_leaf(below) && ours.is_object() {
                    ours["."] = Value::Object(Map::new());
                }
                merge(ours, below);
            }
        }
    }
}

/// Takes the paths of `other` out of `set`.
///
/// A struct that `set` made and `other` has a part of leaves `set` as a whole. Its maker also owns
/// the defaults in it, which would keep it alive after the last field that gave it a meaning.
pub(super) fn subtract(set: &mut Value, other: &Value) {
    // The top level, with `data` and `spec`, holds independent things.
    subtract_below(set, other, 2);
}

fn subtract_below(set: &mut Value, other: &Value, collection_levels: usize) {
    let Some(map) = set.as_object_mut() else {
        return;
    };
    let leaves_whole = collection_levels == 0 && map.contains_key(".");
    map.retain(|step, below| {
        let is_collection = is_collection(step, below);
        let Some(shared) = other.get(step) else {
            return is_collection || !leaves_whole;
        };
        let levels = collection_levels
            .saturating_sub(1)
            .max(is_collection.into());
        subtract_below(below, shared, levels);
        children(below).any(|(step, _)| step != ".")
    });
}

/// Whether a node is a list, or a map whose entries have nothing to do with each other.
fn is_collection(step: &str, set: &Value) -> bool {
    const MAPS: [&str; 7] = [
        "f:annotations",
        "f:labels",
        "f:limits",
        "f:metadata",
        "f:nodeSelector",
        "f:requests",
        "f:resources",
    ];
    MAPS.contains(&step) || children(set).any(|(step, _)| step.starts_with(['k', 'v']))
}

/// The part of `set` at `path`.
pub(super) fn at<'a>(set: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(set, |set, step| set.get(step))
}

/// Whether the node is in the set itself, and not just on the way to its parts.
pub(super) fn holds_itself(set: &Value) -> bool {
    is_leaf(set) || set.get(".").is_some()
}

/// The set that has `part` at `path`, and nothing else.
pub(super) fn only(path: &[String], part: Value) -> Value {
    let wrap = |inner, step: &String| Value::Object(Map::from_iter([(step.clone(), inner)]));
    path.iter().rev().fold(part, wrap)
}

/// Takes the part at `path` out of `set`, with the nodes that only led to it.
pub(super) fn remove(set: &mut Value, path: &[String]) -> Option<Value> {
    let (step, rest) = path.split_first()?;
    let map = set.as_object_mut()?;
    if rest.is_empty() {
        return map.remove(step);
    }
    let part = remove(map.get_mut(step)?, rest)?;
    if is_leaf(&map[step]) {
        map.remove(step);
    }
    Some(part)
}

/// How many of the leaves of `set` are in `other` too, and how many it has.
pub(super) fn count_shared(set: &Value, other: &Value) -> (usize, usize) {
    if is_leaf(set) {
        return (other.is_object().into(), 1);
    }
    let counts = children(set).map(|(step, below)| count_shared(below, &other[step]));
    counts.fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1))
}

/// The step by which the set of a list names `item`.
pub(super) fn item_step<'a>(set: &'a Value, item: &Value) -> Option<&'a str> {
    let steps = ItemSteps::parse(set);
    let below = steps.find(item)?;
    let found = children(set).find(|(_, it)| std::ptr::eq(*it, below));
    found.map(|(step, _)| step.as_str())
}

/// The steps from a list to its items, parsed once for all of them.
struct ItemSteps<'a>(Vec<(bool, Value, &'a Value)>);

impl<'a> ItemSteps<'a> {
    fn parse(set: &'a Value) -> Self {
        let steps = children(set).filter_map(|(step, below)| {
            let (form, json) = step.split_once(':')?;
            Some((form == "k", serde_json::from_str(json).ok()?, below))
        });
        Self(steps.collect())
    }

    fn find(&self, item: &Value) -> Option<&'a Value> {
        let found = self.0.iter().find(|(keyed, wanted, _)| {
            // A key that the item lacks was filled in from the schema's default.
            let agrees =
                |(name, key): (&String, &Value)| item.get(name).is_none_or(|own| own == key);
            if *keyed {
                children(wanted).all(agrees)
            } else {
                wanted == item
            }
        });
        found.map(|(_, _, below)| *below)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn extracts_owned_items_in_their_live_order() {
        let live = json!({
            "env": [{"name": "b", "value": "2"}, {"name": "injected"}, {"name": "a", "value": "1"}],
            "finalizers": ["theirs", "ours"],
            "args": ["x", "y"],
            "other": true,
        });
        let set = json!({
            "f:env": {r#"k:{"name":"a"}"#: {".": {}, "f:name": {}}, r#"k:{"name":"b"}"#: {"f:value": {}}},
            "f:finalizers": {r#"v:"ours""#: {}},
            "f:args": {},
            "f:absent": {},
        });
        let owned = json!({"env": [{"value": "2"}, {"name": "a"}], "finalizers": ["ours"], "args": ["x", "y"]});
        assert_eq!(extract(&live, &set), owned);
    }

    #[test]
    fn subtracting_undoes_merging() {
        let ours = json!({"f:data": {"f:a": {}}});
        let theirs = json!({"f:data": {"f:b": {}}, "f:type": {}});
        let mut set = ours.clone();
        merge(&mut set, &theirs);
        assert_eq!(set, json!({"f:data": {"f:a": {}, "f:b": {}}, "f:type": {}}));
        subtract(&mut set, &theirs);
        assert_eq!(set, ours);
    }
}
