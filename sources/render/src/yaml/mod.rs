//! YAML and JSON, read as Kubernetes' own tools read them, with positions and within limits.
//!
//! ```
//! use lockstep_render::yaml::{self, Dialect};
//!
//! let documents = yaml::parse(b"mode: 0644\nenabled: yes\n", Dialect::Kubectl)?;
//! assert_eq!(documents[0].to_json(), serde_json::json!({"mode": 420, "enabled": true}));
//! assert_eq!(documents[0].get("enabled").map(|node| node.line), Some(2));
//! # Ok::<(), yaml::Error>(())
//! ```

mod compose;
mod emit;
mod encoding;
mod error;
mod merge;
mod node;
mod ordered_map;
mod repair;
mod rewrite;
mod scalar;
mod size;

use std::ops::ControlFlow;

use compose::Comments;
pub use emit::{to_string, to_string_with_comments};
pub use encoding::decode;
pub use error::{Error, Problem};
pub(crate) use merge::expand_merge;
pub use node::{Mapping, Node, NodeValue};
pub use ordered_map::OrderedMap;
pub use rewrite::rewrite;
pub use scalar::Scalar;
pub(crate) use size::{BYTES_PER_NODE, Size};

use crate::budget::Budget;
pub use crate::budget::MAX_ALIAS_BYTES;

/// The largest input, in bytes.
pub const MAX_BYTES: usize = 64 << 20;
/// The most scalars and collections in one object.
pub const MAX_VALUES: usize = 250_000;
/// The deepest nesting. It stays below that of `serde_json`, which reads the objects again.
pub const MAX_DEPTH: usize = 120;

/// Whose reading to follow where the tools differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// kubectl's: bare `yes`, `on` and `y` are booleans, keys are typed and then
    /// printed, and a merge key overrides the keys before it.
    Kubectl,
    /// Helm's: like kubectl's, and of a key that is set twice the last wins. Published charts
    /// rely on that, and their users cannot fix them.
    Helm,
    /// kustomize's and kpt's: only `true` and `false` are booleans, a bare date becomes a full
    /// timestamp, and a merge key overrides nothing.
    Kustomize,
    /// kustomize's for its own configuration and for JSON patches: like kubectl's, but a block that
    /// ends the text gets no line break that is not written.
    Kustomization,
}

/// Reads every document that is not empty, with aliases and merge keys expanded.
pub fn parse(bytes: &[u8], dialect: Dialect) -> Result<Vec<Node>, Error> {
    Reader::new(dialect, &Budget::default()).read_all(bytes)
}

/// Like [`parse`], and keeps the comment at the end of each line in [`Node::comment`].
pub fn parse_with_comments(bytes: &[u8], dialect: Dialect) -> Result<Vec<Node>, Error> {
    Reader::new(dialect, &Budget::default())
        .with_comments()
        .read_all(bytes)
}

/// Reads YAML on behalf of a build, whose budget pays for the values.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    dialect: Dialect,
    comments: Comments,
    budget: &'a Budget,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(dialect: Dialect, budget: &'a Budget) -> Self {
        Self {
            dialect,
            comments: Comments::Drop,
            budget,
        }
    }

    pub(crate) fn with_comments(self) -> Self {
        Self {
            comments: Comments::Keep,
            ..self
        }
    }

    pub(crate) fn read_all(self, bytes: &[u8]) -> Result<Vec<Node>, Error> {
        let mut documents = Vec::new();
        self.read_each(bytes, |document| {
            documents.push(document);
            ControlFlow::Continue(())
        })?;
        Ok(documents)
    }

    /// Calls `take` on each document before the next is parsed, until it breaks.
    pub(crate) fn read_each(
        self,
        bytes: &[u8],
        mut take: impl FnMut(Node) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let text = repair::separators(decode(bytes)?);
        let _text = self
            .budget
            .hold(text.len())
            .map_err(|_| Problem::TooMuchMemory.at(1))?;
        let mut taken = 0;
        let mut compose = |text: &str| {
            let mut seen = 0;
            compose::documents(
                text,
                self.dialect,
                self.comments,
                self.budget,
                &mut |document| {
                    // After a repair, the documents before the repaired one come a second time.
                    seen += 1;
                    if seen <= taken {
                        return ControlFlow::Continue(());
                    }
                    taken = seen;
                    take(document)
                },
            )
        };
        let is_syntax = |error: &Error| matches!(error.problem, Problem::Syntax(_));
        let mut outcome = compose(&text);
        if outcome.as_ref().is_err_and(is_syntax)
            && let Some(repaired) = repair::syntax(&text)
        {
            outcome = compose(&repaired);
        }
        if let Err(Error {
            line,
            problem: Problem::Syntax(message),
        }) = &mut outcome
            && let Some(hint) = repair::hint(&text, *line)
        {
            *message = format!("{message} ({hint})");
        }
        outcome
    }
}
