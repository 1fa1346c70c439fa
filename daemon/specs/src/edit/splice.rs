//! Changes one field in the text of a manifest.

use lockstep_render::yaml::{self, Dialect, Node, NodeValue};
use serde_json::Value;

use crate::field::Edit;

/// The text cannot be changed with certainty.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the field {field} is written in a way that only you can change; make it {value}")]
pub(super) struct UneditableField {
    field: String,
    value: Value,
}

/// Makes `edit` in the manifest that starts on `line` of `text`.
pub(super) fn edit(text: &str, line: usize, edit: &Edit) -> Result<String, UneditableField> {
    let attempt = || {
        let mut documents = yaml::parse(text.as_bytes(), Dialect::Kubectl).ok()?;
        let (field, parents) = edit.path.split_last()?;
        let fields = manifest_at(&mut documents, line)?.mapping_at(parents)?;
        match &edit.value {
            Value::Null => fields.shift_remove(field),
            value => fields.insert((*field).to_owned(), value.clone().into()),
        };
        yaml::rewrite(text, Dialect::Kubectl, &documents)
    };
    attempt().ok_or_else(|| UneditableField {
        field: edit.path.join("."),
        value: edit.value.clone(),
    })
}

fn manifest_at(nodes: &mut [Node], line: usize) -> Option<&mut Node> {
    nodes.iter_mut().find_map(|node| {
        if node.get("kind").and_then(Node::as_str) != Some("List") {
            return (node.line == line).then_some(node);
        }
        match &mut node.as_mapping_mut()?.get_mut("items")?.content {
            NodeValue::Sequence(items) => manifest_at(items, line),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_added_replaced_or_removed() {
        for (before, change, after) in [
            (
                "spec:\n  a: 1 # why\n",
                Edit::spec("paused", true),
                "spec:\n  a: 1 # why\n  paused: true\n",
            ),
            (
                "spec:\n  paused: no # why\n",
                Edit::spec("paused", true),
                "spec:\n  paused: true # why\n",
            ),
            (
                "spec: {pin: x, a: [1]}",
                Edit::spec("pin", ()),
                "spec: {a: [1]}",
            ),
            ("spec: {a: 1}", Edit::spec("pin", ()), "spec: {a: 1}"),
        ] {
            assert_eq!(edit(before, 1, &change).unwrap(), after);
        }
    }

    #[test]
    fn missing_parents_are_made_in_the_right_document() {
        let text = "metadata: {name: a}\n---\nmetadata: {name: b}\n";
        assert_eq!(
            edit(text, 3, &Edit::annotation("at", "now".into())).unwrap(),
            "metadata: {name: a}\n---\nmetadata: {name: b, annotations: {\"at\":\"now\"}}\n"
        );
    }

    #[test]
    fn a_change_that_would_reach_through_an_anchor_is_refused() {
        let text = "kind: List\nitems:\n- spec: &both\n    a: 1\n- spec: *both\n";
        assert!(edit(text, 3, &Edit::spec("paused", true)).is_err());
    }
}
