//! Changes values in a text, and leaves every other byte as its author wrote it.

mod align;
mod layout;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde_json::json;

use self::{
    align::Wanted,
    layout::{Collection, Part, Value, line_end, line_start},
};
use super::{
    Dialect, Mapping, Node, NodeValue, parse, parse_with_comments, to_string,
    to_string_with_comments,
};

/// `text`, changed so that it holds the `wanted` documents. Comments, the order of keys and the style stay,
/// but for the comments that `wanted` gives to the ends of lines. An empty one removes what is there.
///
/// Anchors and merge keys can give a change a wider meaning than it seems to have, so the result is read
/// again. There is none if it does not hold just what is wanted.
pub fn rewrite(text: &str, dialect: Dialect, wanted: &[Node]) -> Option<String> {
    // A new list or mapping can take its comment only once it has a line.
    edit(&edit(text, dialect, wanted)?, dialect, wanted)
}

fn edit(text: &str, dialect: Dialect, wanted: &[Node]) -> Option<String> {
    let old = parse_with_comments(text.as_bytes(), dialect).ok()?;
    let holds = |nodes: &[Node]| {
        nodes
            .iter()
            .map(Node::to_json)
            .eq(wanted.iter().map(Node::to_json))
    };
    if old.len() == wanted.len()
        && old
            .iter()
            .zip(wanted)
            .all(|(old, new)| is_as_wanted(old, new))
    {
        return Some(text.to_owned());
    }
    let body = text.trim_start_matches('\u{feff}');
    let mut editor = Editor {
        text: body,
        line_break: if body.contains("\r\n") { "\r\n" } else { "\n" },
        changes: Vec::new(),
    };
    editor.documents(&old, wanted)?;
    let changed = text[..text.len() - body.len()].to_owned() + &editor.finish()?;
    holds(&parse(changed.as_bytes(), dialect).ok()?).then_some(changed)
}

struct Editor<'t> {
    text: &'t str,
    line_break: &'static str,
    /// Of those that start at one place, the earlier comes first in the result.
    changes: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    fn finish(mut self) -> Option<String> {
        self.changes
            .sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        let (mut result, mut copied) = (String::new(), 0);
        for (bytes, new) in &self.changes {
            result += self.text.get(copied..bytes.start)?;
            result += &new.replace('\n', self.line_break);
            copied = bytes.end;
        }
        Some(result + &self.text[copied..])
    }

    fn insert(&mut self, at: usize, new: String) {
        self.changes.push((at..at, new));
    }

    fn documents(&mut self, old: &[Node], new: &[Node]) -> Option<()> {
        let places = layout::documents(self.text).filter(|it| it.len() == old.len())?;
        let (mut stays, mut end) = (vec![false; old.len()], None);
        for Wanted { node, was, .. } in align::items(old, new) {
            if let Some((at, _)) =
                was.filter(|(at, old)| self.change(&places[*at].root, old, node, false))
            {
                (stays[at], end) = (true, Some(places[at].bytes.end));
                continue;
            }
            let at = end
                .or(places.first().map(|it| it.bytes.start))
                .unwrap_or(self.text.len());
            let gap = if line_start(self.text, at) == at {
                ""
            } else {
                "\n"
            };
            let body = to_string_with_comments(node);
            self.insert(at, format!("{gap}---\n{body}"));
            if end.is_none() && at < self.text.len() && !self.text[at..].starts_with("---") {
                self.insert(at, "---\n".into());
            }
        }
        let gone = places.into_iter().zip(stays).filter(|(_, stays)| !stays);
        self.changes
            .extend(gone.map(|(it, _)| (it.bytes, String::new())));
        Some(())
    }

    /// Changes a value where it stands. Returns false, having done nothing, if it has to be written anew.
    fn change(&mut self, place: &Value, old: &Node, new: &Node, in_flow: bool) -> bool {
        if is_as_wanted(old, new) {
            return true;
        }
        let (collection, wanted) = match (&place.collection, &old.content, &new.content) {
            (None, ..) if old.has_value_of(new) => return true,
            (Some(it), NodeValue::Mapping(old), NodeValue::Mapping(new)) => {
                (it, align::entries(&it.parts, old, new))
            }
            (Some(it), NodeValue::Sequence(old), NodeValue::Sequence(new)) => {
                (it, align::items(old, new))
            }
            (None, NodeValue::Scalar(_), NodeValue::Scalar(scalar)) => {
                let written = &self.text[place.bytes.clone()];
                let needs_block = !in_flow && scalar.text().contains('\n');
                if written.is_empty() || place.is_block_scalar || needs_block {
                    return false;
                }
                let text = match scalar.as_str() {
                    Some(text) if written.starts_with('\'') && !text.contains(char::is_control) => {
                        format!("'{}'", text.replace('\'', "''"))
                    }
                    _ if written.starts_with('"') => to_json(new),
                    _ if in_flow => flow(new),
                    _ => to_string(new).trim_end().to_owned(),
                };
                self.changes.push((place.bytes.clone(), text));
                return true;
            }
            _ => return false,
        };
        let Some(first) = wanted.iter().filter_map(|it| Some(it.was?.0)).min() else {
            return false;
        };
        self.parts(collection, &wanted, first);
        true
    }

    /// `first` is the first part that stays.
    fn parts(&mut self, collection: &Collection, wanted: &[Wanted], first: usize) {
        let Collection { is_flow, parts } = collection;
        let start = parts[first].bytes.start;
        let lead = &self.text[line_start(self.text, start)..start];
        let indent = " ".repeat(lead.chars().count());
        let separator = match is_flow {
            true if lead.trim().is_empty() => format!(",\n{indent}"),
            true => ", ".to_owned(),
            false => format!("\n{indent}"),
        };
        let is_json = self.text[start..].starts_with('"');
        let written = |it: &Wanted| match (is_flow, it.key) {
            (false, _) => block(it).replace('\n', &separator),
            (true, None) if is_json => to_json(it.node),
            (true, None) => flow(it.node),
            (true, Some(key)) if is_json => format!("{}: {}", json!(key), to_json(it.node)),
            (true, Some(key)) => format!("{}: {}", flow(&json!(key).into()), flow(it.node)),
        };
        let text = self.text;
        let end = |part: &Part| {
            if *is_flow {
                part.bytes.end
            } else {
                line_end(text, part.bytes.end)
            }
        };
        let mut stays: Vec<_> = parts
            .iter()
            .map(|it| it.key.as_deref() == Some("<<"))
            .collect();
        let (mut before, mut added) = (None, Vec::new());
        for it in wanted {
            if let Some((at, old)) = it.was {
                let part = &parts[at];
                (stays[at], before) = (true, Some(part));
                if !self.change(&part.value, old, it.node, *is_flow) {
                    self.changes
                        .push((part.bytes.start..end(part), written(it)));
                } else if !is_flow {
                    self.comment(part, old, it.node);
                }
            } else if let Some(part) = before {
                added.push((end(part), format!("{separator}{}", written(it))));
            } else {
                added.push((start, written(it) + &separator));
            }
        }
        self.changes
            .extend(added.into_iter().map(|(at, new)| (at..at, new)));
        for (at, part) in parts.iter().enumerate().filter(|(at, _)| !stays[*at]) {
            let bytes = if at < first {
                part.bytes.start..self.next_text(end(part), *is_flow)
            } else if *is_flow {
                parts[at - 1].bytes.end..part.bytes.end
            } else {
                line_start(text, part.bytes.start) - self.line_break.len()..end(part)
            };
            self.changes.push((bytes, String::new()));
        }
    }

    /// Gives the first line of `part` the comment of `new`, unless a value goes on from there.
    fn comment(&mut self, part: &Part, old: &Node, new: &Node) {
        let end = line_end(self.text, part.bytes.start);
        let has_room = part.bytes.end <= end || part.value.bytes.start > end;
        if has_room && !has_comment_of(old, new) {
            let line = self.text[..end].trim_end();
            let rest = old
                .comment
                .as_deref()
                .and_then(|it| line.strip_suffix(it)?.trim_end().strip_suffix('#'));
            self.changes.push((
                rest.unwrap_or(line).trim_end().len()..end,
                line_ending(new.comment.as_deref()),
            ));
        }
    }

    /// Where the next part or comment after `at` begins.
    fn next_text(&self, at: usize, in_flow: bool) -> usize {
        let rest = self.text[at..]
            .trim_start_matches(|c: char| c.is_whitespace() || (in_flow && c == ','));
        self.text.len() - rest.len()
    }
}

fn has_comment_of(old: &Node, new: &Node) -> bool {
    let old = old.comment.as_deref().unwrap_or_default();
    new.comment.as_deref().is_none_or(|it| it == old)
}

fn line_ending(comment: Option<&str>) -> String {
    comment
        .filter(|it| !it.is_empty())
        .map(|it| format!(" # {it}"))
        .unwrap_or_default()
}

fn is_as_wanted(old: &Node, new: &Node) -> bool {
    let is_part = |old, new| has_comment_of(old, new) && is_as_wanted(old, new);
    match (&old.content, &new.content) {
        (NodeValue::Mapping(old), NodeValue::Mapping(new)) => {
            old.len() == new.len()
                && new
                    .iter()
                    .all(|(key, new)| old.get(key).is_some_and(|old| is_part(old, new)))
        }
        (NodeValue::Sequence(old), NodeValue::Sequence(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_part(old, new))
        }
        _ => old.has_value_of(new),
    }
}

/// An entry or an item in block style, with the comment that its first line has had.
fn block(wanted: &Wanted) -> String {
    let old = wanted.was.and_then(|(_, old)| old.comment.as_deref());
    let comment = line_ending(wanted.node.comment.as_deref().or(old));
    let node = Node::from(wanted.node.content.clone());
    let text = to_string_with_comments(&Node::from(match wanted.key {
        Some(key) => NodeValue::Mapping(Mapping::from_iter([(key.to_owned(), node)])),
        None => NodeValue::Sequence(vec![node]),
    }));
    let (first, rest) = text.split_at(line_end(&text, 0));
    format!(
        "{first}{comment}{}",
        rest.strip_suffix('\n').unwrap_or(rest)
    )
}

/// A value on one line. JSON is YAML too, and fits in any style of file.
fn flow(node: &Node) -> String {
    let bare = to_string(node).trim_end().to_owned();
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    if bare.chars().all(is_word) {
        bare
    } else {
        to_json(node)
    }
}

/// With the keys in their order.
fn to_json(node: &Node) -> String {
    serde_json::to_string(node).expect("a node is JSON-like data")
}
