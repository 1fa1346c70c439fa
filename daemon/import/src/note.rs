//! What an import has to tell.

use std::fmt;

/// Something that a person has to know, or to do.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    /// Whether something has no equivalent, and was left out.
    pub is_gap: bool,
    /// The file and the line, or the object on the cluster.
    pub place: String,
    /// What is the matter.
    pub text: String,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // It ends up in a comment, and in a terminal.
        let line = format!("{}: {}", self.place, self.text);
        f.write_str(&line.replace(
            |it: char| it.is_control() || "\u{2028}\u{2029}".contains(it),
            " ",
        ))
    }
}
