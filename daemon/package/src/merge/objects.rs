//! Finds each object in the three versions, wherever it has moved, and merges it.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use lockstep_render::yaml::{self, Dialect, Node};

use super::{
    order,
    values::{self, Conflicts},
};
use crate::{files::File, kptfile::KPTFILE};

pub(super) struct Object<'a> {
    file: &'a str,
    node: Node,
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

/// The objects of a file, which need not exist. There is no answer if it holds anything else.
pub(super) fn read<'a>(path: &'a str, file: Option<&File>) -> Option<Vec<Object<'a>>> {
    let Some(file) = file else {
        return Some(Vec::new());
    };
    let extension = Path::new(path).extension().and_then(|it| it.to_str());
    if file.is_encrypted()
        || !(Path::new(path).ends_with(KPTFILE)
            || matches!(extension, Some("yaml" | "yml" | "json")))
    {
        return None;
    }
    let object = |node: Node| {
        let text = |parent: &Node, field| Some(parent.get(field)?.as_str()?.to_owned());
        let (version, metadata) = (text(&node, "apiVersion")?, node.get("metadata")?);
        Some(Object {
            file: path,
            group: version.rsplit_once('/').unwrap_or_default().0.to_owned(),
            kind: text(&node, "kind")?,
            namespace: text(metadata, "namespace").unwrap_or_default(),
            name: text(metadata, "name")?,
            node,
        })
    };
    let nodes = yaml::parse_with_comments(&file.content, Dialect::Kustomize).ok();
    nodes
        .filter(|it| !it.is_empty())?
        .into_iter()
        .map(object)
        .collect()
}

/// What a file is to hold.
#[derive(Default)]
pub(super) struct Merged<'a> {
    pub(super) nodes: Vec<Node>,
    /// In each version, the file of the first of these objects that it has.
    pub(super) origins: [Option<&'a str>; 3],
}

/// The merged objects of each file.
pub(super) fn merge<'a>(
    versions: &[Vec<Object<'a>>; 3],
    conflicts: &mut Conflicts,
) -> BTreeMap<&'a str, Merged<'a>> {
    let [ours, base, theirs] = versions
        .each_ref()
        .map(|it| it.iter().enumerate().collect::<Vec<_>>());
    // An object is known by its position in the base, or else among ours, or else among theirs.
    let (our_bases, their_bases) = (
        pair(&ours, &base, ALL_CLUES),
        pair(&theirs, &base, ALL_CLUES),
    );
    let is_new = |bases: &HashMap<_, _>, all: &[_]| -> Vec<(usize, &Object<'a>)> {
        all.iter()
            .copied()
            .filter(|(at, _): &(usize, _)| !bases.contains_key(at))
            .collect()
    };
    let twins = pair(
        &is_new(&their_bases, &theirs),
        &is_new(&our_bases, &ours),
        2,
    );
    let of_ours = |at| our_bases.get(&at).map_or((0, at), |it| (1, *it));
    let of_theirs = |at| match (their_bases.get(&at), twins.get(&at)) {
        (Some(it), _) => (1, *it),
        (_, Some(it)) => (0, *it),
        _ => (2, at),
    };
    let keys: [Vec<_>; 3] = [
        (0..ours.len()).map(of_ours).collect(),
        (0..base.len()).map(|at| (1, at)).collect(),
        (0..theirs.len()).map(of_theirs).collect(),
    ];
    let by_key: [HashMap<_, _>; 3] =
        std::array::from_fn(|side| keys[side].iter().copied().zip(&versions[side]).collect());
    let mut files = BTreeMap::<_, Merged<'a>>::new();
    for key in order::merge(keys) {
        let objects = by_key.each_ref().map(|it| it.get(&key).copied());
        let Some(object) = objects[0].or(objects[2]) else {
            continue;
        };
        let places = objects.map(|it| it.map(|it| it.file));
        let file = values::unopposed(places, PartialEq::eq)
            .flatten()
            .unwrap_or(object.file);
        let name = format!("{}: {} {}", object.file, object.kind, object.name);
        if let Some(node) = values::merge(
            objects.map(|it| it.map(|it| &it.node)),
            (&name, ""),
            conflicts,
        ) {
            let merged = files.entry(file).or_default();
            merged.nodes.push(node);
            merged.origins = std::array::from_fn(|side| merged.origins[side].or(places[side]));
        }
    }
    files
}

/// What else than its kind an object is recognised by, the surest first. Functions and people change namespaces
/// and names, and subpackages have objects of one name.
const CLUES: [for<'o> fn(&'o Object<'_>) -> [&'o str; 3]; ALL_CLUES] = [
    |it| [it.file, &it.namespace, &it.name],
    |it| ["", &it.namespace, &it.name],
    |it| [it.file, "", &it.name],
    |it| ["", "", &it.name],
    |it| [it.file, "", ""],
];
const ALL_CLUES: usize = 5;
/// The others fit an object that has replaced an unrelated one as well.
const SURE_CLUES: usize = 3;

impl Object<'_> {
    /// Whether only the metadata differs, or the name comes from the other's by a setter, a prefix or a suffix.
    fn resembles(&self, other: &Self) -> bool {
        let [this, that] = [self, other].map(|it| {
            let mut value = it.node.to_json();
            value["metadata"].take();
            value
        });
        let [own, others] = [self, other].map(|it| it.node.get("metadata")?.get("name"));
        let extends = |long: &str, short: &str| {
            long != short && (long.starts_with(short) || long.ends_with(short))
        };
        this == that || values::share_setter(own, others) || extends(&self.name, &other.name)
    }
}

/// For the position of each of `these`, that of the one of `others` which has a clue in common with it.
fn pair(
    these: &[(usize, &Object<'_>)],
    others: &[(usize, &Object<'_>)],
    clues: usize,
) -> HashMap<usize, usize> {
    let (mut pairs, mut left) = (HashMap::new(), [these.to_vec(), others.to_vec()]);
    for (rank, clue) in CLUES[..clues].iter().enumerate() {
        let mut groups = HashMap::<_, [Vec<_>; 2]>::new();
        for (side, objects) in std::mem::take(&mut left).into_iter().enumerate() {
            for (at, it) in objects {
                groups.entry((&it.group, &it.kind, clue(it))).or_default()[side].push((at, it));
            }
        }
        for ((.., [file, ..]), mut group) in groups {
            let is_sure = rank < SURE_CLUES;
            if is_sure && group.iter().any(|it| it.len() > 1) {
                pairs.extend(take_equals(&mut group));
            }
            let [these, others] = group.map(|mut side| {
                side.sort_by_key(|(at, _)| *at);
                side
            });
            let do_match = match (&these[..], &others[..]) {
                ([(_, new)], [(_, old)]) => is_sure || new.resembles(old),
                // A file may have one object several times, for different clusters.
                _ => is_sure && !file.is_empty() && these.len() == others.len(),
            };
            if do_match {
                pairs.extend(
                    these
                        .iter()
                        .zip(others)
                        .map(|(this, that)| (this.0, that.0)),
                );
            } else {
                left[0].extend(these);
                left[1].extend(others);
            }
        }
    }
    pairs
}

/// Takes out the objects that are the same on both sides, and gives their positions.
fn take_equals([these, others]: &mut [Vec<(usize, &Object<'_>)>; 2]) -> Vec<(usize, usize)> {
    let content = |it: &Object<'_>| it.node.to_json().to_string();
    let mut by_content = HashMap::<_, Vec<_>>::new();
    for (at, it) in others.drain(..).rev() {
        by_content.entry(content(it)).or_default().push((at, it));
    }
    let mut pairs = Vec::new();
    these.retain(|(at, it)| {
        let equal = by_content.get_mut(&content(it)).and_then(Vec::pop);
        pairs.extend(equal.map(|(other, _)| (*at, other)));
        equal.is_none()
    });
    others.extend(by_content.into_values().flatten());
    pairs
}
