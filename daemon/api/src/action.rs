//! Who did what to a set, and when. The record is an annotation, written together with the change.

use jiff::Timestamp;
use lockstep_model::one_line;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The annotation of a set that lists the last actions, newest first. Each line has a time, a user and
/// an action, with tabs between them.
pub const ACTIONS: &str = "lockstep.dev/actions";

/// Someone whom a hub or an OpenID provider has vouched for.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Person {
    /// Their user name.
    pub name: String,
    /// Their groups.
    pub groups: Vec<String>,
}

impl Person {
    /// Whether they belong to one of `groups`.
    pub fn is_in(&self, groups: &[impl AsRef<str>]) -> bool {
        let is_own = |group: &str| self.groups.iter().any(|own| own == group);
        groups.iter().any(|group| is_own(group.as_ref()))
    }
}

/// Something that a command or the dashboard has done to a set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PastAction {
    /// When.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// Who.
    pub user: String,
    /// What.
    pub action: String,
}

impl PastAction {
    const KEPT: usize = 10;

    /// Those in a value of [`ACTIONS`].
    pub fn all_in(annotation: &str) -> Vec<Self> {
        let parse = |line: &str| {
            let mut fields = line.splitn(3, '\t');
            Some(Self {
                time: fields.next()?.parse().ok()?,
                user: one_line(fields.next()?),
                action: one_line(fields.next()?),
            })
        };
        let lines = annotation.lines().take(Self::KEPT);
        lines.filter_map(parse).collect()
    }

    /// The value of [`ACTIONS`] that has this before the `earlier` ones.
    pub fn before(&self, earlier: &str) -> String {
        let (user, action) = (self.user.replace(['\t', '\n'], " "), one_line(&self.action));
        let line = format!("{:.3}\t{user}\t{action}", self.time);
        let lines = [&*line].into_iter().chain(earlier.lines());
        lines.take(Self::KEPT).collect::<Vec<_>>().join("\n")
    }

    /// Those of `now` that were not there `before`, oldest first.
    pub fn news<'a>(before: &[Self], now: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        now.iter().rev().filter(|it| !before.contains(it))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_ten_are_kept_and_no_name_can_add_a_line() {
        let action = |number: i64| PastAction {
            time: Timestamp::from_second(number).unwrap(),
            user: "a\n1970-01-01T00:00:00Z\tb".into(),
            action: format!("step {number}"),
        };
        let annotation = (0..12).fold(String::new(), |earlier, it| action(it).before(&earlier));
        let kept = PastAction::all_in(&annotation);
        assert_eq!(
            (kept.len(), &*kept[0].action, &*kept[9].action),
            (10, "step 11", "step 2")
        );
        assert_eq!(kept[0].user, "a 1970-01-01T00:00:00Z b");
    }
}
