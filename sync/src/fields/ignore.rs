//! Leaves a field of a live object as it is.
//!
//! Dropping the field from the apply would not do: while we are its only owner, the server would
//! reset it. So we send what we own of it at its live value, until someone else takes it over.

use serde_json::{Value, json};

use super::{
    managers,
    node::{Node, pointer_token},
    set,
};

/// The pointer to everything.
pub(crate) const WHOLE_OBJECT: &str = "";

/// Tells a manager from a path, among what an object leaves to others.
const MANAGER_PREFIX: &str = "manager:";

/// Stands for all the fields of a manager.
pub(crate) fn of_manager(name: &str) -> String {
    format!("{MANAGER_PREFIX}{name}")
}

/// One field that is left to others. An item may have another place in a live list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct IgnoredField {
    /// The JSON pointer into the live object.
    pub(crate) live: String,
    /// That into the manifest, unless it lacks an item on the way.
    declared: Option<String>,
}

impl IgnoredField {
    /// The fields that one path or manager of an ignore rule comes to.
    pub(crate) fn find(ignored: &str, manifest: &Value, live: &Value) -> Vec<Self> {
        if let Some(manager) = ignored.strip_prefix(MANAGER_PREFIX) {
            return Self::taken_by(manager, manifest, live);
        }
        let root = Self {
            declared: Some(String::new()),
            ..Self::default()
        };
        steps(ignored).iter().fold(vec![root], |fields, step| {
            let each = fields.iter();
            each.flat_map(|it| it.below(step, manifest, live)).collect()
        })
    }

    /// A field that has its declared value needs no protection, and may be a list's key.
    fn taken_by(manager: &str, manifest: &Value, live: &Value) -> Vec<Self> {
        let all = managers::union(managers::entries(live));
        let theirs = managers::entries(live).filter(|entry| managers::name(entry) == manager);
        let theirs = managers::union(theirs);
        let leaves = Node::root(live, manifest, &all)
            .declared_leaves()
            .into_iter();
        let taken = leaves.filter(|node| {
            node.declared != Some(node.live) && set::at(&theirs, &node.path).is_some()
        });
        let field = |node: Node<'_>| Self {
            live: node.pointer,
            declared: Some(node.declared_at),
        };
        taken.map(field).collect()
    }

    /// An item that the live list lacks gives no field, so it is created as declared.
    fn below(&self, step: &str, manifest: &Value, live: &Value) -> Vec<Self> {
        let declared = self.declared.as_ref().and_then(|it| manifest.pointer(it));
        let found = live.pointer(&self.live);
        let is_list = declared.or(found).is_some_and(Value::is_array);
        let Some(picker) = ItemPicker::parse(step).filter(|_| is_list) else {
            let token = pointer_token(step);
            return vec![self.with(&token, Some(&token))];
        };
        let items = found.and_then(Value::as_array).into_iter().flatten();
        let chosen = items.enumerate().filter(|(_, item)| picker.picks(item));
        let field = |(index, item): (usize, &Value)| {
            let declared = declared.and_then(Value::as_array);
            let position = declared.and_then(|all| picker.counterpart(all, item, index));
            self.with(
                &index.to_string(),
                position.map(|it| it.to_string()).as_deref(),
            )
        };
        chosen.map(field).collect()
    }

    fn with(&self, live: &str, declared: Option<&str>) -> Self {
        let declared = self.declared.as_ref().zip(declared);
        Self {
            live: format!("{}/{live}", self.live),
            declared: declared.map(|(pointer, token)| format!("{pointer}/{token}")),
        }
    }

    /// Edits `manifest` so that applying it changes nothing at this field.
    pub(crate) fn keep_live_value(&self, manifest: &mut Value, live: &Value) {
        let (path, ours) = (steps(&self.live), managers::our_fields(live));
        let owned = ours.and_then(|ours| set::extract_at(live, ours, &path));
        match self.declared.as_deref() {
            None => {}
            Some(WHOLE_OBJECT) => {
                let mut owned = owned.unwrap_or_else(|| json!({}));
                for identity in [
                    "/apiVersion",
                    "/kind",
                    "/metadata/name",
                    "/metadata/namespace",
                ] {
                    put(&mut owned, &steps(identity), manifest.pointer(identity));
                }
                *manifest = owned;
            }
            Some(pointer) => {
                // Nobody can own a part of an atomic value, so that part has to be sent along.
                let mut sets = managers::entries(live).map(|entry| &entry["fieldsV1"]);
                let is_atomic = sets.any(|fields| set::ends_above(live, fields, &path));
                let value = if is_atomic {
                    live.pointer(&self.live)
                } else {
                    owned.as_ref()
                };
                put(manifest, &steps(pointer), value);
            }
        }
    }
}

/// A step of a path that picks items of a list.
enum ItemPicker<'a> {
    /// `*`
    All,
    /// `[key=value]`
    Keyed(&'a str, &'a str),
}

impl<'a> ItemPicker<'a> {
    fn parse(step: &'a str) -> Option<Self> {
        if step == "*" {
            return Some(Self::All);
        }
        let (key, value) = step.strip_prefix('[')?.strip_suffix(']')?.split_once('=')?;
        Some(Self::Keyed(key, value))
    }

    fn picks(&self, item: &Value) -> bool {
        let Self::Keyed(key, value) = *self else {
            return true;
        };
        match &item[key] {
            Value::String(text) => text == value,
            other => value.parse::<Value>().is_ok_and(|it| it == *other),
        }
    }

    /// The place among the `declared` items of the live one at `index`.
    fn counterpart(&self, declared: &[Value], item: &Value, index: usize) -> Option<usize> {
        let mut declared = declared.iter().enumerate();
        let is_unique = declared.clone().filter(|(_, it)| self.picks(it)).count() == 1;
        let found = declared.find(|(position, it)| match (self, item.get("name")) {
            _ if !self.picks(it) => false,
            (_, Some(name)) => it["name"] == *name,
            (Self::Keyed(..), None) if is_unique => true,
            _ => *position == index,
        });
        found.map(|(position, _)| position)
    }
}

fn steps(pointer: &str) -> Vec<String> {
    pointer
        .split('/')
        .skip(1)
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect()
}

/// Sets or removes the value at `path`. It makes missing maps, but no list items.
fn put(target: &mut Value, path: &[String], value: Option<&Value>) {
    let Some((step, rest)) = path.split_first() else {
        return;
    };
    let is_index = |step: &String| step.parse::<usize>().is_ok();
    let next = match target {
        Value::Object(map) if value.is_none() && rest.is_empty() => return drop(map.remove(step)),
        Value::Object(map) if value.is_some() && !rest.iter().any(is_index) => {
            Some(map.entry(step).or_insert_with(|| json!({})))
        }
        Value::Object(map) => map.get_mut(step),
        Value::Array(items) => step
            .parse()
            .ok()
            .and_then(|index: usize| items.get_mut(index)),
        _ => None,
    };
    match (next, value) {
        (Some(next), Some(value)) if rest.is_empty() => next.clone_from(value),
        (Some(next), _) => put(next, rest, value),
        (None, _) => {}
    }
}
