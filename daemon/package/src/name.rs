//! The names of packages and workspaces, and the refs that they give.

use std::{fmt, str::FromStr};

use serde::Serialize;

use crate::Error;

pub(crate) const TAGS: &str = "refs/tags/";

/// A package's folder in its repository. It can neither leave that, nor pass for an option of git.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PackageName(String);

/// One line of work on a package, which becomes at most one published revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workspace {
    /// The package.
    pub package: PackageName,
    pub(crate) name: String,
}

/// How far a revision is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    /// It has a number, and never changes.
    Published,
    /// It waits for review.
    Proposed,
    /// It is being edited.
    Draft,
}

impl FromStr for PackageName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.strip_suffix('/').unwrap_or(text);
        name.split('/').try_for_each(check_word)?;
        Ok(Self(name.to_owned()))
    }
}

fn check_word(word: &str) -> Result<(), Error> {
    let is_plain = word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let is_reserved =
        word.contains("..") || word.strip_suffix("lock").unwrap_or(word).ends_with('.');
    if is_plain && !is_reserved && word.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{word:?} must start with a letter or a digit, have only those and . _ -, and be a name that git takes"
    )))
}

impl PackageName {
    /// The last part, which is the name in its Kptfile.
    pub(crate) fn base(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn tag(&self, number: u64) -> String {
        format!("{TAGS}{self}/v{number}")
    }

    /// The package and the number of a published revision's ref.
    pub(crate) fn of_tag(reference: &str) -> Option<(Self, u64)> {
        let (package, number) = reference.strip_prefix(TAGS)?.rsplit_once("/v")?;
        let (package, number) = (package.parse::<Self>().ok()?, number.parse().ok()?);
        (package.tag(number) == reference).then_some((package, number))
    }
}

impl Workspace {
    /// The workspace `name` of `package`.
    pub fn new(package: PackageName, name: &str) -> Result<Self, Error> {
        check_word(name)?;
        let name = name.to_owned();
        Ok(Self { package, name })
    }

    pub(crate) fn draft(&self) -> String {
        format!("refs/heads/drafts/{self}")
    }

    pub(crate) fn proposal(&self) -> String {
        format!("refs/heads/proposed/{self}")
    }

    /// The workspace and the state of a draft's or a proposal's ref.
    pub(crate) fn of_branch(reference: &str) -> Option<(Self, State)> {
        let (state, rest) = reference.strip_prefix("refs/heads/")?.split_once('/')?;
        let (package, name) = rest.rsplit_once('/')?;
        let state = match state {
            "drafts" => State::Draft,
            "proposed" => State::Proposed,
            _ => return None,
        };
        Some((Self::new(package.parse().ok()?, name).ok()?, state))
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.package, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_a_folder_and_a_ref() {
        for good in ["shop", "team/shop/", "v1.2_a-b", "unlock"] {
            assert!(good.parse::<PackageName>().is_ok(), "{good}");
        }
        for bad in [
            "",
            "..",
            "a/../b",
            "/etc",
            "a//b",
            "-x",
            "a/--force",
            ".git",
            "a.lock",
            "a.",
            "a b",
            "a*",
            "a:b",
            "a\\b",
        ] {
            assert!(bad.parse::<PackageName>().is_err(), "{bad}");
        }
    }
}
