//! The result as YAML, in the order in which a person would write it.

use std::{collections::BTreeSet, fmt};

use lockstep_render::yaml::{self, Node, NodeValue};
use serde_json::Value;

use super::{Import, Imported};
use crate::note::Note;

/// The keys that come first, in this order, in whichever map has them. The others follow by name.
const ORDER: [&str; 45] = [
    "apiVersion",
    "type",
    "group",
    "kind",
    "metadata",
    "url",
    "name",
    "namespace",
    "spec",
    "shadow",
    "paused",
    "source",
    "folders",
    "files",
    "list",
    "pullRequests",
    "include",
    "git",
    "oci",
    "path",
    "chart",
    "releaseName",
    "helm",
    "directory",
    "interval",
    "build",
    "clusters",
    "dependsOn",
    "apply",
    "prune",
    "deletionPolicy",
    "rollout",
    "notify",
    "from",
    "target",
    "secretRef",
    "configMapRef",
    "schedule",
    "ready",
    "substitute",
    "vars",
    "varsFrom",
    "valuesFiles",
    "valuesFrom",
    "values",
];

/// The maps whose keys are the user's.
const FREE_MAPS: [&str; 6] = ["annotations", "data", "labels", "objects", "values", "vars"];

pub(super) fn of(manifest: &Value, notes: &[Note]) -> String {
    let mut node = Node::from(manifest.clone());
    order(&mut node);
    comments(notes) + &yaml::to_string(&node)
}

fn order(node: &mut Node) {
    match &mut node.content {
        NodeValue::Scalar(_) => {}
        NodeValue::Sequence(items) => items.iter_mut().for_each(order),
        NodeValue::Mapping(fields) => {
            let mut sorted: Vec<_> = std::mem::take(fields).into_iter().collect();
            // Nobody reads that.
            sorted.sort_by_key(|(key, _)| {
                (
                    key == "imported",
                    ORDER.iter().position(|it| it == key).unwrap_or(ORDER.len()),
                )
            });
            let known = sorted
                .iter_mut()
                .filter(|(key, _)| !FREE_MAPS.contains(&&**key));
            known.for_each(|(_, value)| order(value));
            fields.extend(sorted);
        }
    }
}

fn comments(notes: &[Note]) -> String {
    let line = |note: &Note| {
        format!(
            "# {}: {note}\n",
            if note.is_gap { "NOT IMPORTED" } else { "Note" }
        )
    };
    let notes: BTreeSet<_> = notes.iter().collect();
    notes.into_iter().map(line).collect()
}

impl Import {
    /// The notes that belong to no object, as comments.
    pub fn header(&self) -> String {
        comments(&self.notes)
    }
}

/// One YAML document for each object.
impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.header())?;
        self.objects
            .iter()
            .try_for_each(|Imported { manifest, notes }| write!(f, "---\n{}", of(manifest, notes)))
    }
}
