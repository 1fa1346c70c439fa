//! Comments on lines of their own. They belong to no value, so the merge of values could lose them.

use std::collections::{BTreeMap, HashSet};

use crate::files::Files;

/// Those that a side has added, each with its file and line.
pub(super) struct Added<'a>(BTreeMap<&'a [u8], (&'a str, usize)>);

impl<'a> Added<'a> {
    pub(super) fn to([ours, base, theirs]: [&'a Files; 3]) -> Self {
        let known = all(base);
        let found = ours.iter().chain(theirs).flat_map(|(path, file)| {
            comments(&file.content).map(|(line, text)| (text, (path.as_str(), line)))
        });
        Self(found.filter(|(text, _)| !known.contains(text)).collect())
    }

    pub(super) fn count_in(&self, content: &[u8]) -> usize {
        let kept = comments(content)
            .map(|it| it.1)
            .filter(|it| self.0.contains_key(it));
        kept.collect::<HashSet<_>>().len()
    }

    /// Where those are that `merged` lacks.
    pub(super) fn missing_in(&self, merged: &Files) -> Vec<String> {
        let kept = all(merged);
        let lost = self.0.iter().filter(|(text, _)| !kept.contains(*text));
        lost.map(|(_, (path, line))| format!("{path}: the comment in line {line}"))
            .collect()
    }
}

fn all(files: &Files) -> HashSet<&[u8]> {
    files
        .values()
        .flat_map(|it| comments(&it.content))
        .map(|it| it.1)
        .collect()
}

fn comments(content: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = content.split(|it| *it == b'\n').map(<[u8]>::trim_ascii);
    (1..).zip(lines).filter(|(_, it)| it.starts_with(b"#"))
}
