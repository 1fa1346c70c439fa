//! Version ranges in Helm's syntax.

use std::{fmt, str::FromStr};

use semver::{Prerelease, Version};

use crate::parse;

/// Text that is no range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a version range such as 1.2.3, ^1.2 or \">=1, <3\"")]
pub struct InvalidRange(String);

/// A set of semantic versions, such as `^1.2`, `1.x || 2.1 - 2.4` or `>=1.0.0-0, !=1.3.0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VersionRange {
    text: String,
    /// A version must satisfy every term of one alternative.
    alternatives: Vec<Vec<Term>>,
}

impl VersionRange {
    /// Whether `version` is in the range. A prerelease is only in one that names a prerelease.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|terms| {
            let asks_for_prereleases = || terms.iter().any(|term| !term.base.pre.is_empty());
            (version.pre.is_empty() || asks_for_prereleases())
                && terms.iter().all(|term| term.admits(version))
        })
    }

    /// Whether this names one version, which no upgrade policy overrules.
    pub fn is_exact(&self) -> bool {
        matches!(self.alternatives.as_slice(), [terms]
            if matches!(terms.as_slice(), [Term { operator: Operator::Equal, given: 3, .. }]))
    }

    /// The text, if a version could be spelled so: `1.2.3`, and also `1.4`, which is a range too.
    pub fn as_literal(&self) -> Option<&str> {
        if self.is_exact() {
            return Some(self.text.trim_start_matches('=').trim_start());
        }
        parse::lenient(&self.text).map(|_| self.text.as_str())
    }
}

impl Default for VersionRange {
    /// `*`: every version but prereleases.
    fn default() -> Self {
        let any = Term {
            operator: Operator::Equal,
            base: Version::new(0, 0, 0),
            given: 0,
        };
        Self {
            text: "*".into(),
            alternatives: vec![vec![any]],
        }
    }
}

impl FromStr for VersionRange {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        let alternatives = text
            .split("||")
            .map(parse_terms)
            .collect::<Option<_>>()
            .ok_or_else(|| InvalidRange(text.to_owned()))?;
        Ok(Self {
            text: text.trim().into(),
            alternatives,
        })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before their own prefixes.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Term {
    operator: Operator,
    /// With zero for each number that was left out or written as `x`.
    base: Version,
    /// How many of the three numbers were given.
    given: usize,
}

impl Term {
    fn parse(operator: Operator, text: &str) -> Option<Self> {
        let (parts, suffix) = parse::split(text);
        let is_wild = |part: &&str| matches!(*part, "x" | "X" | "*");
        let given = parts.iter().position(is_wild).unwrap_or(parts.len());
        if parts.len() > 3 || !parts[given..].iter().all(is_wild) {
            return None;
        }
        let base = parse::join(&parts[..given], suffix)?;
        Some(Self {
            operator,
            base,
            given,
        })
    }

    fn admits(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.base);
        let shares = |count: usize| numbers(version)[..count] == numbers(&self.base)[..count];
        let equal = if self.given == 3 {
            order.is_eq() && (self.base.build.is_empty() || self.base.build == version.build)
        } else {
            shares(self.given) && (self.base.pre == Prerelease::EMPTY || order.is_ge())
        };
        match self.operator {
            Operator::Equal => equal,
            Operator::NotEqual => !equal,
            Operator::Above => order.is_gt() && !equal,
            Operator::AtLeast => order.is_ge(),
            Operator::Below => order.is_lt(),
            Operator::AtMost => order.is_le() || equal,
            Operator::Tilde => order.is_ge() && shares(self.given.min(2)),
            Operator::Caret => {
                let first_nonzero = numbers(&self.base).iter().position(|&number| number != 0);
                order.is_ge() && shares(first_nonzero.map_or(self.given, |index| index + 1))
            }
        }
    }
}

fn numbers(version: &Version) -> [u64; 3] {
    [version.major, version.minor, version.patch]
}

/// Parses terms that commas or spaces separate. A space may also follow an operator.
fn parse_terms(text: &str) -> Option<Vec<Term>> {
    let mut terms = Vec::new();
    for part in text.split(',') {
        let mut words = part.split_whitespace().peekable();
        words.peek()?;
        while let Some(word) = words.next() {
            let prefixed = OPERATORS
                .iter()
                .find_map(|&(spelling, operator)| Some((operator, word.strip_prefix(spelling)?)));
            match prefixed {
                Some((operator, "")) => terms.push(Term::parse(operator, words.next()?)?),
                Some((operator, version)) => terms.push(Term::parse(operator, version)?),
                None if words.next_if_eq(&"-").is_some() => {
                    terms.push(Term::parse(Operator::AtLeast, word)?);
                    terms.push(Term::parse(Operator::AtMost, words.next()?)?);
                }
                None => terms.push(Term::parse(Operator::Equal, word)?),
            }
        }
    }
    Some(terms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_as_in_helm() {
        for (range, inside, outside) in [
            ("1.2.3", "1.2.3 1.2.3+build", "1.2.4 1.2.3-rc.1"),
            ("v1.2.3+a", "1.2.3+a", "1.2.3+b 1.2.3"),
            ("1.2", "1.2.0 1.2.9", "1.3.0 1.1.9"),
            (">=2024.01.15", "2024.1.15 2024.2.1", "2024.1.14"),
            ("1.x", "1.0.0 1.9.9", "2.0.0 1.5.0-rc.1"),
            ("*", "0.0.1 9.0.0", "9.1.0-beta"),
            ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
            ("^0.2.3", "0.2.3 0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0.0", "0.0.9", "0.1.0"),
            ("^0", "0.9.0", "1.0.0"),
            ("~1.2.3", "1.2.9", "1.3.0 1.2.2"),
            ("~> 1", "1.9.0", "2.0.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<=1.2", "1.2.9", "1.3.0"),
            ("<1.2", "1.1.9", "1.2.0"),
            (">= 1.0, < 2, != 1.3.0", "1.0.0 1.3.1", "1.3.0 2.0.0"),
            (">=1 <2 !=1.3.x", "1.4.0", "1.3.1"),
            ("1.2 - 1.4.5", "1.2.0 1.4.5", "1.1.0 1.4.6"),
            ("1.2.3 - 2", "2.9.0", "3.0.0"),
            ("^1 || ^3", "1.1.0 3.1.0", "2.0.0"),
            (">=1.0.0-0", "1.0.0-rc.1 2.0.0-beta 2.0.0", "0.9.0"),
            ("^1.0.0-0", "1.5.0-rc.1", "2.0.0-rc.1"),
            (">=1.0.0-0 <2", "1.5.0-rc.1", "2.0.0"),
            ("1.x-0 || 2.x", "1.5.0-rc.1", "2.5.0-rc.1"),
        ] {
            let parsed: VersionRange = range.parse().unwrap();
            for (versions, expected) in [(inside, true), (outside, false)] {
                for version in versions.split(' ') {
                    let found = parsed.contains(&version.parse().unwrap());
                    assert_eq!(found, expected, "{version} in {range}");
                }
            }
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for range in [
            "", "latest", ">=", "1.2.3.4", "1 ||", "1,,2", "1.x.3", "1 -", ">>1", "1..2",
        ] {
            assert!(range.parse::<VersionRange>().is_err(), "{range:?}");
        }
    }

    #[test]
    fn only_one_whole_version_is_exact() {
        let exact = |range: &str| range.parse::<VersionRange>().unwrap().is_exact();
        assert!(exact("1.2.3") && exact("=v1.2.3-rc.1"));
        assert!(!exact("1.2") && !exact("^1.2.3") && !exact("1.2.3 || 1.2.4"));
    }
}
