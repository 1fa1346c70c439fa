//! Selectors on labels and annotations, such as `app=web,tier notin (db)`.

use std::sync::LazyLock;

use regex::Regex;

use super::{metadata_index::Required, nodes, refuse};
use crate::{Result, yaml::Node};

/// Requirements that must all hold.
pub(super) struct LabelSelector(Vec<(String, Test)>);

enum Test {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let form = r"(?x-u) ^ \s* (?:
          ! \s* (?<absent> [\w./-]+)
        | (?<key> [\w./-]+) (?:
              \s* (?<sign> ==|!=|=|<|>) \s* (?<value> [\w.-]*)
            | \s+ (?<word> in|notin) \s* \( (?<values> [\w.,\s-]*) \)
          )?
        ) \s* (?: , | $ )";
    Regex::new(form).expect("the pattern is valid")
});

impl LabelSelector {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let invalid = || {
            refuse(format!(
                "{text:?} is not a selector such as app=web,tier!=db"
            ))
        };
        let mut requirements = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let parts = REQUIREMENT.captures(rest).ok_or_else(invalid)?;
            let part = |name| parts.name(name).map(|found| found.as_str());
            let value = part("value").or(part("values")).unwrap_or_default();
            let values = || {
                value
                    .split(',')
                    .map(|value| value.trim().to_owned())
                    .collect()
            };
            let number = || value.parse().map_err(|_| invalid());
            let condition = match part("sign").or(part("word")) {
                Some("!=" | "notin") => Test::NotIn(values()),
                Some(">") => Test::Above(number()?),
                Some("<") => Test::Below(number()?),
                Some(_) => Test::In(values()),
                None if part("absent").is_some() => Test::Absent,
                None => Test::Present,
            };
            requirements.push((
                part("key")
                    .or(part("absent"))
                    .unwrap_or_default()
                    .to_owned(),
                condition,
            ));
            rest = &rest[parts[0].len()..];
        }
        Ok(Self(requirements))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What an object must have in the `field` of its metadata to match.
    pub(super) fn required(&self, field: &'static str) -> impl Iterator<Item = Required<'_>> {
        self.0.iter().filter_map(move |(key, test)| {
            let values = match test {
                Test::In(values) => Some(values.as_slice()),
                Test::Present | Test::Above(_) | Test::Below(_) => None,
                Test::Absent | Test::NotIn(_) => return None,
            };
            Some(Required { field, key, values })
        })
    }

    pub(super) fn matches(&self, labels: Option<&Node>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels.and_then(|labels| labels.get(key)).map(nodes::text);
            let is_among = |values: &[String]| values.iter().any(|listed| Some(&**listed) == value);
            let number = || value?.parse::<i64>().ok();
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => is_among(values),
                Test::NotIn(values) => !is_among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}
