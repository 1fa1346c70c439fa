//! Values to YAML that every dialect reads back unchanged.

use serde::{Serialize, Serializer};
use serde_saphyr::Commented;

use super::{Node, NodeValue};

/// One document of JSON-like data, without a `---`. Strings such as `yes` and `0644` are quoted.
pub fn to_string(value: &impl Serialize) -> String {
    let options = serde_saphyr::ser_options! {
        // A long value stays on one line, where a diff and a search can find it.
        folded_wrap_chars: usize::MAX,
    };
    let text = serde_saphyr::to_string_with_options(value, options);
    let text = text.expect("JSON-like data has a YAML form");
    // kubectl takes any line that begins so for the end of a document, a key's too.
    if text.starts_with("---") || text.contains("\n---") {
        return text
            .split_inclusive('\n')
            .flat_map(|line| [" ", line])
            .collect();
    }
    text
}

/// Like [`to_string`], with the comments of scalars.
pub fn to_string_with_comments(node: &Node) -> String {
    to_string(&View {
        node,
        comments: true,
    })
}

/// The value, with its keys in their written order.
impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        View {
            node: self,
            comments: false,
        }
        .serialize(serializer)
    }
}

#[derive(Clone, Copy)]
struct View<'a> {
    node: &'a Node,
    comments: bool,
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let view = |node| View { node, ..*self };
        match (&self.node.content, &self.node.comment) {
            (NodeValue::Scalar(_), Some(comment)) if self.comments && !comment.is_empty() => {
                Commented(self.node.to_json(), comment.to_string()).serialize(serializer)
            }
            (NodeValue::Scalar(scalar), _) => match scalar.as_str() {
                Some(text) => serializer.serialize_str(text),
                None => self.node.to_json().serialize(serializer),
            },
            (NodeValue::Sequence(items), _) => serializer.collect_seq(items.iter().map(view)),
            (NodeValue::Mapping(entries), _) => {
                serializer.collect_map(entries.iter().map(|(key, node)| (key, view(node))))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::yaml::{self, Dialect, Node};

    #[test]
    fn a_key_that_begins_like_a_separator_is_read_back() {
        for value in [
            json!({"---#a": null, "b": "one\n\n two\n"}),
            json!({"+": 1, "---b": 2}),
        ] {
            let read = yaml::parse(yaml::to_string(&value).as_bytes(), Dialect::Kubectl).unwrap();
            assert_eq!(read.iter().map(Node::to_json).collect::<Vec<_>>(), [value]);
        }
    }
}
