//! Choosing objects by type, name, namespace, labels and annotations.

use regex::Regex;
use serde::Deserialize;

use super::{
    id::Id,
    label_selector::LabelSelector,
    metadata_index::{ANNOTATIONS, LABELS},
    refuse,
    resources::{Resource, ResourceIndex, Resources},
};
use crate::Result;

/// A `target` or a `select`, as written. The first five are regular expressions.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Selector {
    group: String,
    version: String,
    kind: String,
    pub(super) name: String,
    namespace: String,
    #[serde(rename = "labelSelector")]
    labels: String,
    #[serde(rename = "annotationSelector")]
    annotations: String,
}

/// A [`Selector`] that is ready for use.
pub(super) struct Matcher<'a> {
    group: Pattern<'a>,
    version: Pattern<'a>,
    kind: Pattern<'a>,
    name: Pattern<'a>,
    namespace: Pattern<'a>,
    labels: LabelSelector,
    annotations: LabelSelector,
}

enum Pattern<'a> {
    Any,
    /// Nearly all patterns, and the only ones that an index can answer.
    Literal(&'a str),
    /// Literal but for dots, as a CRD's name is. Compiling it would take longer than the patch.
    Dotted(&'a str),
    Regex(Regex),
}

impl Selector {
    pub(super) fn compile(&self) -> Result<Matcher<'_>> {
        Ok(Matcher {
            group: Pattern::new(&self.group)?,
            version: Pattern::new(&self.version)?,
            kind: Pattern::new(&self.kind)?,
            name: Pattern::new(&self.name)?,
            namespace: Pattern::new(&self.namespace)?,
            labels: LabelSelector::parse(&self.labels)?,
            annotations: LabelSelector::parse(&self.annotations)?,
        })
    }

    /// The targets of a patch. Name and namespace may be the original or the present ones.
    pub(super) fn select(&self, resources: &mut Resources) -> Result<Vec<ResourceIndex>> {
        let matcher = self.compile()?;
        Ok(matcher.find(resources, |resource| {
            let ids = [&resource.id, resource.original()];
            matcher.matches_type(&resource.id)
                && ids.iter().any(|id| matcher.name.matches(&id.name))
                && ids.iter().any(|id| matcher.namespace.matches(id.scope()))
                && matcher.matches_metadata(resource)
        }))
    }
}

impl Matcher<'_> {
    /// The objects that pass `test`, of those that the name, the labels and the annotations allow.
    pub(super) fn find(
        &self,
        resources: &mut Resources,
        test: impl Fn(&Resource) -> bool,
    ) -> Vec<ResourceIndex> {
        let name = match self.name {
            Pattern::Literal(name) => Some(name),
            Pattern::Any | Pattern::Dotted(_) | Pattern::Regex(_) => None,
        };
        let labels = self.labels.required(LABELS);
        let required: Vec<_> = labels
            .chain(self.annotations.required(ANNOTATIONS))
            .collect();
        resources.find_with(name, &required, test)
    }

    /// Whether any identity that the object has had fits, and its labels and annotations do.
    pub(super) fn selects(&self, resource: &Resource) -> bool {
        self.matches_any_id(resource) && self.matches_metadata(resource)
    }

    /// In a `reject`, the identity alone is enough, and so are the labels and annotations alone.
    pub(super) fn rejects(&self, resource: &Resource) -> bool {
        let parts = [
            &self.group,
            &self.version,
            &self.kind,
            &self.name,
            &self.namespace,
        ];
        let names_id = parts.iter().any(|part| !matches!(part, Pattern::Any));
        let names_metadata = !self.labels.is_empty() || !self.annotations.is_empty();
        (names_id && self.matches_any_id(resource))
            || (names_metadata && self.matches_metadata(resource))
    }

    fn matches_any_id(&self, resource: &Resource) -> bool {
        resource.ids().any(|id| {
            self.matches_type(id)
                && self.name.matches(&id.name)
                && self.namespace.matches(id.scope())
        })
    }

    fn matches_type(&self, id: &Id) -> bool {
        self.kind.matches(&id.kind)
            && self.group.matches(&id.group)
            && self.version.matches(&id.version)
    }

    fn matches_metadata(&self, resource: &Resource) -> bool {
        let field = |name| resource.document.field(&["metadata", name]);
        self.labels.matches(field(LABELS)) && self.annotations.matches(field(ANNOTATIONS))
    }
}

impl<'a> Pattern<'a> {
    fn new(text: &'a str) -> Result<Self> {
        if text.is_empty() {
            Ok(Self::Any)
        } else if is_literal(text) {
            Ok(Self::Literal(text))
        } else if text.split('.').all(is_literal) {
            Ok(Self::Dotted(text))
        } else {
            regex(&format!("^(?:{text})$"), text).map(Self::Regex)
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(literal) => *literal == text,
            Self::Dotted(pattern) => {
                let fits = |(wanted, found)| wanted == found || (wanted == '.' && found != '\n');
                pattern.chars().count() == text.chars().count()
                    && pattern.chars().zip(text.chars()).all(fits)
            }
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

/// Whether `pattern`, as a regular expression, means only itself.
pub(super) fn is_literal(pattern: &str) -> bool {
    !pattern.contains([
        '\\', '.', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$',
    ])
}

/// Compiles `pattern`, of which the user wrote the part `written`.
pub(super) fn regex(pattern: &str, written: &str) -> Result<Regex> {
    // Go takes a brace that starts no repetition for itself, as in the placeholder `${IMAGE}`.
    let with_plain_braces = || Regex::new(&pattern.replace('{', r"\x7b").replace('}', r"\x7d"));
    Regex::new(pattern)
        .or_else(|_| with_plain_braces())
        .map_err(|_| refuse(format!("{written:?} is not a valid regular expression")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_matches_as_in_a_regular_expression() {
        let (pattern, regex) = (Pattern::new("a.b").unwrap(), Regex::new("^a.b$").unwrap());
        for text in [
            "a.b", "a-b", "aéb", "a\rb", "a\nb", "ab", "a.bc", "a.", "b.a",
        ] {
            assert_eq!(pattern.matches(text), regex.is_match(text), "{text:?}");
        }
    }
}
