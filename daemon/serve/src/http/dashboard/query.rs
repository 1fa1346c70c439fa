//! The filter and the page that an address asks for.

use axum::{
    extract::{FromRequestParts, Query},
    http::request::Parts,
};
use lockstep_api::Phase;
use maud::{Markup, html};
use serde::{Deserialize, de::DeserializeOwned};
use url::form_urlencoded::Serializer;

use super::frame::Refusal;

/// The query of a page's address, which is all of the page's state.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct PageQuery {
    /// The words to filter by.
    pub(super) q: String,
    pub(super) phase: Option<Phase>,
    /// The first row to show.
    pub(super) row: usize,
    /// The first column of the grid to show.
    pub(super) column: usize,
    /// The first of the concerns to show.
    pub(super) concern: usize,
}

/// The query of an address. One that does not parse is answered with a page.
pub(super) struct Parsed<T>(pub(super) T);

impl<S: Sync + Send, T: DeserializeOwned> FromRequestParts<S> for Parsed<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let query = Query::from_request_parts(parts, state).await;
        query
            .map(|Query(query)| Self(query))
            .map_err(|why| Refusal::wrong_address(why.body_text()))
    }
}

impl PageQuery {
    /// The address, on the current page, that asks for this.
    pub(super) fn address(&self) -> String {
        let mut query = Serializer::new(String::new());
        query.extend_pairs((!self.q.is_empty()).then_some(("q", &self.q)));
        query.extend_pairs(self.phase.map(|phase| ("phase", phase.as_str())));
        for (name, first) in [
            ("row", self.row),
            ("column", self.column),
            ("concern", self.concern),
        ] {
            query.extend_pairs((first > 0).then(|| (name, first.to_string())));
        }
        format!("?{}", query.finish())
    }

    pub(super) fn words(&self) -> SearchTerms {
        let words = self.q.split_whitespace().take(u32::BITS as usize);
        SearchTerms(words.map(str::to_lowercase).collect())
    }

    /// The field for the words.
    pub(super) fn filter(&self, hint: &str) -> Markup {
        html! {
            form.filter role="search" {
                input #filter type="search" name="q" value=(self.q) placeholder=(hint) aria-label=(hint) autocomplete="off" spellcheck="false";
                @if let Some(phase) = self.phase { input type="hidden" name="phase" value=(phase); }
            }
        }
    }

    /// The `size` rows that are asked for, and the links to the others.
    pub(super) fn rows<'a, T>(&self, all: &'a [T], size: usize, noun: &str) -> (&'a [T], Markup) {
        window(all, self.row, size, noun, |row| Self {
            row,
            ..self.clone()
        })
    }

    /// The `size` columns that are asked for, and the links to the others.
    pub(super) fn columns<'a, T>(
        &self,
        all: &'a [T],
        size: usize,
        noun: &str,
    ) -> (&'a [T], Markup) {
        window(all, self.column, size, noun, |column| Self {
            column,
            ..self.clone()
        })
    }

    /// The `size` concerns that are asked for, and the links to the others.
    pub(super) fn concerns<'a, T>(&self, all: &'a [T], size: usize) -> (&'a [T], Markup) {
        window(all, self.concern, size, "causes", |concern| Self {
            concern,
            ..self.clone()
        })
    }
}

fn window<'a, T>(
    all: &'a [T],
    first: usize,
    size: usize,
    noun: &str,
    starting_at: impl Fn(usize) -> PageQuery,
) -> (&'a [T], Markup) {
    // The list may have shrunk since the address was made.
    let first = first.min(all.len().saturating_sub(1)) / size * size;
    let end = (first + size).min(all.len());
    let step = |to: Option<usize>, rel: &str, mark: &str, word: &str| {
        html! {
            @if let Some(to) = to {
                a href=(starting_at(to).address()) rel=(rel) aria-label={ (word) " " (noun) } { (mark) }
            } @else {
                span.off aria-hidden="true" { (mark) }
            }
        }
    };
    let links = html! {
        @if all.len() > size {
            nav.pager aria-label={ "Pages of " (noun) } {
                span { (first + 1) "–" (end) " of " (all.len()) " " (noun) }
                (step(first.checked_sub(size), "prev", "‹", "Previous"))
                (step((end < all.len()).then_some(end), "next", "›", "Next"))
            }
        }
    };
    (&all[first..end], links)
}

/// The words of a filter, each of which must be found somewhere. One in quotes must be a whole text.
///
/// What is found is a set of bits, one for each word. A grid thus searches each set and each
/// cluster once, and joins the two for a cell with an `|`.
pub(super) struct SearchTerms(Vec<String>);

impl SearchTerms {
    pub(super) fn found_in(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> u32 {
        let mut found = 0;
        for text in texts.into_iter().take_while(|_| !self.0.is_empty()) {
            let text = text.as_ref().to_lowercase();
            found |= self.bits(|word| is_in(word, &text));
        }
        found
    }

    /// The same for a `NAMESPACE/NAME` in lower case, and for its name alone.
    pub(super) fn found_in_key(&self, key: &str) -> u32 {
        let in_name = |word: &str| {
            word.starts_with('"')
                && key
                    .split_once('/')
                    .is_some_and(|(_, name)| is_in(word, name))
        };
        self.bits(|word| is_in(word, key) || in_name(word))
    }

    fn bits(&self, is_found: impl Fn(&str) -> bool) -> u32 {
        let words = self.0.iter().enumerate();
        words.fold(0, |found, (index, word)| {
            found | u32::from(is_found(word)) << index
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn are_all(&self, found: u32) -> bool {
        found.count_ones() as usize == self.0.len()
    }

    pub(super) fn are_all_in(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        self.are_all(self.found_in(texts))
    }
}

fn is_in(word: &str, text: &str) -> bool {
    match word.strip_prefix('"') {
        Some(rest) => rest
            .strip_suffix('"')
            .map_or_else(|| text.starts_with(rest), |whole| text == whole),
        None => text.contains(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_past_the_end_shows_the_last() {
        let query = PageQuery {
            row: usize::MAX,
            ..PageQuery::default()
        };
        assert_eq!(query.rows(&[1, 2, 3, 4, 5], 2, "sets").0, [5]);
        assert!(query.rows::<u8>(&[], 2, "sets").0.is_empty());
    }

    #[test]
    fn every_word_must_be_found_in_any_case() {
        let words = PageQuery {
            q: " SHOP  env=prod ".into(),
            ..PageQuery::default()
        }
        .words();
        assert!(words.are_all_in(["default/shop", "env=Prod"]));
        assert!(!words.are_all_in(["default/shop", "env=test"]));
    }

    #[test]
    fn the_words_stay_one_value_of_the_address() {
        let query = PageQuery {
            q: "a&row=1 #".into(),
            phase: Some(Phase::Held),
            column: 40,
            ..PageQuery::default()
        };
        assert_eq!(query.address(), "?q=a%26row%3D1+%23&phase=Held&column=40");
    }
}
