//! Where the documents of a text, and their values, are in it.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, Span, StructureStyle};

/// A document that is not empty.
pub(super) struct Document {
    /// From its `---`, if it has one, to that of the next.
    pub(super) bytes: Range<usize>,
    pub(super) root: Value,
}

pub(super) struct Value {
    /// It is empty for a null that is not written.
    pub(super) bytes: Range<usize>,
    /// Whether it is a scalar with a `|` or a `>`, which comes before its bytes.
    pub(super) is_block_scalar: bool,
    /// There is none for a scalar or an alias.
    pub(super) collection: Option<Collection>,
}

pub(super) struct Collection {
    pub(super) is_flow: bool,
    pub(super) parts: Vec<Part>,
}

/// An entry of a mapping, or an item of a sequence.
pub(super) struct Part {
    pub(super) key: Option<String>,
    /// From its key or its dash to the end of its value.
    pub(super) bytes: Range<usize>,
    pub(super) value: Value,
}

type Events<'e, 't> = &'e mut dyn Iterator<Item = (Event<'t>, Span)>;

pub(super) fn documents(text: &str) -> Option<Vec<Document>> {
    let events = Parser::new_from_str(text).map_while(Result::ok);
    let mut events = events.filter(|(event, _)| !matches!(event, Event::Comment { .. }));
    let mut documents = Vec::<Document>::new();
    while let Some((event, span)) = events.next() {
        if matches!(event, Event::DocumentStart { .. }) {
            let start = line_start(text, span.start.byte_offset()?);
            if let Some(last) = documents.last_mut() {
                last.bytes.end = start;
            }
            documents.push(Document {
                bytes: start..text.len(),
                root: value(text, events.next()?, &mut events)?,
            });
        }
    }
    documents.retain(|it| {
        it.root.collection.is_some() || !matches!(&text[it.root.bytes.clone()], "" | "~" | "null")
    });
    Some(documents)
}

/// Reads the value that an event starts.
fn value<'t>(
    text: &str,
    (event, span): (Event<'t>, Span),
    events: Events<'_, 't>,
) -> Option<Value> {
    let Range { start, end } = span.byte_range()?;
    let (is_mapping, style) = match event {
        Event::MappingStart { style, .. } => (true, style),
        Event::SequenceStart { style, .. } => (false, style),
        _ => {
            let written = text.get(start..end)?.trim_end();
            let is_unwritten = matches!(&event, Event::Scalar { value, .. } if value.is_empty())
                && !written.starts_with(['"', '\'']);
            return Some(Value {
                bytes: start..start + if is_unwritten { 0 } else { written.len() },
                is_block_scalar: matches!(
                    event,
                    Event::Scalar {
                        style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. },
                        ..
                    }
                ),
                collection: None,
            });
        }
    };
    let (is_flow, mut parts) = (style == StructureStyle::Flow, Vec::<Part>::new());
    let end = loop {
        let after = parts.last().map(|it| it.bytes.end);
        match events.next()? {
            (Event::MappingEnd { .. } | Event::SequenceEnd { .. }, closing) if is_flow => {
                break closing.start.byte_offset()? + 1;
            }
            (Event::MappingEnd { .. } | Event::SequenceEnd { .. }, _) => break after?,
            (Event::Scalar { value: key, .. }, at) if is_mapping => {
                let name = at.byte_range()?;
                let colon = name.end + text[name.end..].find(':')?;
                let value = value(text, events.next()?, events)?;
                parts.push(Part::new(
                    Some(key.into_owned()),
                    name.start..colon + 1,
                    value,
                ));
            }
            _ if is_mapping => return None,
            item => {
                let value = value(text, item, events)?;
                let lead = match after {
                    _ if is_flow => value.bytes.start..value.bytes.start,
                    Some(after) => dash(text, after)?,
                    None => dash_before(text, value.bytes.start)?,
                };
                parts.push(Part::new(None, lead, value));
            }
        }
    };
    let first = parts.first().filter(|_| !is_flow);
    Some(Value {
        bytes: first.map_or(start, |it| it.bytes.start)..end,
        is_block_scalar: false,
        collection: Some(Collection { is_flow, parts }),
    })
}

impl Part {
    fn new(key: Option<String>, lead: Range<usize>, value: Value) -> Self {
        let end = if value.bytes.is_empty() {
            lead.end
        } else {
            value.bytes.end
        };
        Self {
            key,
            bytes: lead.start..end,
            value,
        }
    }
}

/// The next dash from `start` on that is in no comment.
fn dash(text: &str, mut start: usize) -> Option<Range<usize>> {
    loop {
        start += text[start..].find(['-', '#'])?;
        if text[start..].starts_with('-') {
            return Some(start..start + 1);
        }
        start = line_end(text, start);
    }
}

fn dash_before(text: &str, end: usize) -> Option<Range<usize>> {
    let mut dashes = text[..end].rmatch_indices('-').map(|(at, _)| at..at + 1);
    let is_gap = |it: Option<char>| it.is_none_or(char::is_whitespace);
    dashes.find(|it| {
        is_gap(text[..it.start].chars().next_back()) && is_gap(text[it.end..].chars().next())
    })
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |it| it + 1)
}

/// Where the line break after `at` begins.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..]
        .find(['\r', '\n'])
        .map_or(text.len(), |it| at + it)
}
