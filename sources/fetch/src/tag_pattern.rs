//! Chooses among tags that are no versions, such as `main-1042-9f3c21e`.

use std::{cmp::Ordering, fmt};

use regex::Regex;

use crate::{Reason, Result, SkipReason, SkippedVersion, version::ChosenVersion};

/// The tags that a regular expression matches, in the order of what its first group matches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TagPattern {
    /// The regular expression.
    pub pattern: String,
    /// Whether tags are ordered as numbers, and not as text.
    pub is_numeric: bool,
}

impl TagPattern {
    /// The last of the `offered` tags that match. That must not come before `installed`.
    pub(crate) fn choose<'a>(
        &self,
        offered: impl IntoIterator<Item = &'a str>,
        installed: Option<&'a str>,
    ) -> Result<(&'a str, ChosenVersion)> {
        let regex =
            Regex::new(&self.pattern).map_err(|error| Reason::InvalidSource.caused_by(&error))?;
        // Signatures and attestations are kept under tags that are named after a digest.
        let tags = offered
            .into_iter()
            .filter(|tag| !tag.starts_with("sha256-"));
        let last = tags
            .filter_map(|tag| Some((self.key(&regex, tag)?, tag)))
            .max();
        let (key, tag) = last.ok_or_else(|| Reason::RevisionNotFound.because("no tag matches"))?;
        let installed = installed.and_then(|tag| Some((self.key(&regex, tag)?, tag)));
        match installed.map(|(running, name)| (key.cmp(&running), name)) {
            Some((Ordering::Less, installed)) => {
                let skipped = SkippedVersion {
                    version: tag.into(),
                    installed: installed.into(),
                    refusal: SkipReason::Downgrade,
                };
                Err(Reason::UpgradeRefused.because(skipped.to_string()))
            }
            _ => Ok((tag, ChosenVersion::named(tag))),
        }
    }

    /// Of two numbers, the longer is the greater, however many digits they have.
    fn key<'a>(&self, regex: &Regex, tag: &'a str) -> Option<(usize, &'a str)> {
        let text = regex.captures(tag)?.get(1).map_or(tag, |it| it.as_str());
        if !self.is_numeric {
            return Some((0, text));
        }
        let digits = text.trim_start_matches('0');
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then_some((digits.len(), digits))
    }
}

impl fmt::Display for TagPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the last tag like {}", self.pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_tag_is_chosen_and_none_before_the_installed_one() {
        let tags =
            "latest main-9-ff main-010-aa main-x-00 pr-99-bb 2026-01-02 2025-12-31 sha256-ab.sig";
        for (pattern, is_numeric, installed, expected) in [
            (r"^main-(\w+)-", true, None, Ok("main-010-aa")),
            (r"^main-(\w+)-", false, None, Ok("main-x-00")),
            (r"^\d{4}-", false, None, Ok("2026-01-02")),
            ("", false, None, Ok("pr-99-bb")),
            (r"^main-(\d+)-", true, Some("main-10-zz"), Ok("main-010-aa")),
            (r"^main-(\d+)-", true, Some("1.2.3"), Ok("main-010-aa")),
            (
                r"^main-(\d+)-",
                true,
                Some("main-11-aa"),
                Err(Reason::UpgradeRefused),
            ),
            ("^release-", true, None, Err(Reason::RevisionNotFound)),
        ] {
            let pattern = TagPattern {
                pattern: pattern.into(),
                is_numeric,
            };
            let chosen = pattern.choose(tags.split(' '), installed);
            assert_eq!(
                chosen.map(|it| it.0).map_err(|it| it.kind()),
                expected,
                "{pattern}"
            );
        }
    }
}
