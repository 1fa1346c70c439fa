//! The merge of one value: mappings key by key, lists item by item where something names those.

use std::collections::{HashMap, HashSet};

use lockstep_render::yaml::{Node, NodeValue};

use super::order;

/// The fields that name the items of lists in Kubernetes' kinds and in a Kptfile, the likeliest first.
const ITEM_NAMES: [&str; 9] = [
    "mountPath",
    "devicePath",
    "name",
    "containerPort",
    "port",
    "ip",
    "key",
    "type",
    "image",
];

/// One side of a merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The draft, or the folder that is pulled into.
    Ours,
    /// What is merged into it.
    Theirs,
}

impl Side {
    pub(super) fn of<T>(self, [ours, _, theirs]: [T; 3]) -> T {
        if self == Self::Ours { ours } else { theirs }
    }
}

/// What both sides have changed.
pub(super) struct Conflicts {
    pub(super) keep: Option<Side>,
    pub(super) found: Vec<String>,
}

impl Conflicts {
    /// The version of the side to keep. Without one, the conflict at `place` is noted.
    pub(super) fn settle<T>(&mut self, versions: [T; 3], place: impl FnOnce() -> String) -> T {
        self.found.extend(self.keep.is_none().then(place));
        self.keep.unwrap_or(Side::Ours).of(versions)
    }
}

/// The version to take, unless the sides have changed the base in different ways.
pub(super) fn unopposed<T>(
    [ours, base, theirs]: [T; 3],
    same: impl Fn(&T, &T) -> bool,
) -> Option<T> {
    if same(&theirs, &base) || same(&theirs, &ours) {
        Some(ours)
    } else {
        same(&ours, &base).then_some(theirs)
    }
}

/// The merged value at `path` of `object`, or none if it is to go.
pub(super) fn merge(
    versions: [Option<&Node>; 3],
    (object, path): (&str, &str),
    conflicts: &mut Conflicts,
) -> Option<Node> {
    let by_value = unopposed(versions, |a, b| {
        a.map(Node::to_json) == b.map(Node::to_json)
    });
    let mut merge_parts = |parts: [Vec<(&'_ str, &Node)>; 3], step: &dyn Fn(&str) -> String| {
        let keys = order::merge(
            parts
                .each_ref()
                .map(|it| it.iter().map(|(key, _)| *key).collect()),
        );
        let parts = parts
            .each_ref()
            .map(|it| it.iter().copied().collect::<HashMap<_, _>>());
        let merged = keys.into_iter().filter_map(|key| {
            let versions = parts.each_ref().map(|it| it.get(key).copied());
            Some((
                key.to_owned(),
                merge(
                    versions,
                    (object, &format!("{path}{}", step(key))),
                    conflicts,
                )?,
            ))
        });
        merged.collect::<Vec<_>>()
    };
    let content = match versions.map(|it| it.map(|it| &it.content)) {
        [Some(NodeValue::Mapping(_)), _, Some(NodeValue::Mapping(_))] => {
            let entries = versions.map(|it| {
                it.and_then(Node::as_mapping)
                    .into_iter()
                    .flatten()
                    .map(|(key, it)| (&**key, it))
                    .collect()
            });
            NodeValue::Mapping(
                merge_parts(entries, &|key| format!(".{key}"))
                    .into_iter()
                    .collect(),
            )
        }
        [
            Some(NodeValue::Sequence(_)),
            _,
            Some(NodeValue::Sequence(_)),
        ] if let Some((field, items)) = named_items(versions) => {
            let merged = merge_parts(items, &|name| format!("[{field}={name}]"));
            NodeValue::Sequence(merged.into_iter().map(|(_, it)| it).collect())
        }
        _ if let Some(value) = by_value => value?.content.clone(),
        _ => {
            // No value is shown, as it may be a secret.
            let place = || {
                let field = path.strip_prefix('.').map(|it| format!(", {it}"));
                let how = match versions {
                    [None, ..] => " (deleted in ours)",
                    [.., None] => " (deleted in theirs)",
                    _ => "",
                };
                format!("{object}{}{how}", field.unwrap_or_default())
            };
            return conflicts.settle(versions, place).cloned();
        }
    };
    // A setter's comment is part of what a side has changed.
    let comments = versions.map(|it| it.and_then(|it| it.comment.as_ref()));
    let comment = unopposed(comments, PartialEq::eq).unwrap_or(comments[0]);
    let removal = || comments.iter().any(Option::is_some).then(Box::default);
    let comment = comment.cloned().or_else(removal);
    Some(Node {
        comment,
        ..content.into()
    })
}

type Named<'a> = [Vec<(&'a str, &'a Node)>; 3];

/// The first field that tells the items of each version apart, and the items by it.
fn named_items(versions: [Option<&Node>; 3]) -> Option<(&'static str, Named<'_>)> {
    ITEM_NAMES.into_iter().find_map(|field| {
        let [ours, base, theirs] = versions.map(|list| {
            let mut seen = HashSet::new();
            let items = list.and_then(Node::as_sequence).into_iter().flatten();
            let named = items.map(|item| {
                let name = item.get(field)?.as_scalar()?.text();
                // A function is the same one at another version.
                let name = name
                    .rsplit_once(':')
                    .filter(|_| field == "image")
                    .map_or(name, |it| it.0);
                seen.insert(name).then_some((name, item))
            });
            named.collect::<Option<_>>()
        });
        let (mut ours, base, mut theirs): (Vec<_>, Vec<_>, Vec<_>) = (ours?, base?, theirs?);
        trace_back(&mut ours, &base, field);
        trace_back(&mut theirs, &base, field);
        Some((field, [ours, base, theirs]))
    })
}

/// Gives an item whose `field` has changed its name of the `base` back: where one setter has given both, or
/// where it is the only port that has changed.
fn trace_back<'a>(items: &mut [(&'a str, &'a Node)], base: &[(&'a str, &'a Node)], field: &str) {
    let names = |items: &[(&'a str, _)]| items.iter().map(|it| it.0).collect::<HashSet<_>>();
    let (now, before) = (names(items), names(base));
    let mut gone: Vec<_> = base.iter().filter(|it| !now.contains(it.0)).collect();
    let is_only_port =
        field.to_lowercase().ends_with("port") && gone.len() == 1 && items.len() == base.len();
    for (name, item) in items.iter_mut().filter(|it| !before.contains(it.0)) {
        let was = gone
            .iter()
            .position(|(_, old)| is_only_port || share_setter(old.get(field), item.get(field)));
        if let Some(at) = was {
            *name = gone.swap_remove(at).0;
        }
    }
}

pub(super) fn share_setter(this: Option<&Node>, that: Option<&Node>) -> bool {
    let [this, that] = [this, that].map(|it| it?.comment.as_deref());
    this == that && this.is_some_and(|it| it.starts_with("kpt-set:"))
}
