//! Why an input could not be read, and on which line.

use super::{MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH, MAX_VALUES};
use crate::{Origin, Reason, budget::MAX_MEMORY};

/// A problem and its position. The caller knows the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Error {
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub problem: Problem,
}

/// What is wrong with an input. Only [`Problem::Field`] can quote a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The bytes are not text.
    #[error("the text is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8")]
    Encoding,
    /// The text is not YAML.
    #[error("{0}")]
    Syntax(String),
    /// A mapping has one key twice.
    #[error("the key {key:?} is already set on line {first}")]
    DuplicateKey {
        /// The key.
        key: String,
        /// The line of its first use.
        first: usize,
    },
    /// A key has no spelling in JSON.
    #[error("a key must be text, a number or a boolean (is this an unrendered template?)")]
    UnusableKey,
    /// The value of `<<` is no mapping.
    #[error("the merge key `<<` needs a mapping or a list of mappings")]
    UnusableMerge,
    /// An alias is inside its own anchor.
    #[error("an alias refers to the value that contains it")]
    RecursiveAlias,
    /// A scalar does not have the type that its tag claims.
    #[error("the value is not a valid !!{0}")]
    WrongTag(String),
    /// Infinity or not-a-number.
    #[error("JSON has no infinity and no NaN; quote the value if it is text")]
    NotFinite,
    /// Over [`MAX_BYTES`].
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// Over [`MAX_VALUES`].
    #[error("the object has more than the limit of {MAX_VALUES} values")]
    TooManyValues,
    /// The parsed values do not fit, with all else that the build holds.
    #[error("the build needs more than the limit of {} MiB of memory", MAX_MEMORY >> 20)]
    TooMuchMemory,
    /// Over [`MAX_DEPTH`].
    #[error("values are nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    /// Over [`MAX_ALIAS_BYTES`].
    #[error("the aliases of the build expand to more than the limit of {} MiB", MAX_ALIAS_BYTES >> 20)]
    TooManyAliases,
    /// A document does not fit the type that it is read into.
    #[error("{}{message}", if path.is_empty() { String::new() } else { format!("{path}: ") })]
    Field {
        /// The field, such as `spec.waves[0].name`; empty for the document itself.
        path: String,
        /// What is wrong with it.
        message: String,
    },
}

impl Error {
    /// The error of a build that read this in `file`.
    pub fn in_file(&self, file: &Origin) -> crate::Error {
        crate::Error::new(Reason::InvalidManifest, self.problem.to_string()).at(&file.at(self.line))
    }
}

impl Problem {
    pub(crate) fn at(self, line: usize) -> Error {
        Error {
            line,
            problem: self,
        }
    }
}
