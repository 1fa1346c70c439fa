//! What a sync would change, as text for people. No Secret's value is in it.

mod mask;
mod sides;

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use similar::TextDiff;

use crate::{
    Action, Desired, Object, ObjectOutcome, Prediction, Report, ShortDigest, Target,
    object::{marks, well_known::SECRET},
};

/// After this long, the diff of two huge objects stops looking for the shortest form.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// What a sync would change on one cluster.
#[derive(Debug, Default)]
pub struct Diff {
    /// The report that the sync would give. Its outcomes list the prunes too.
    pub report: Report,
    /// The objects that it would write, in the order of their keys.
    pub patches: Vec<ObjectDiff>,
}

/// The change to one object.
#[derive(Debug, Clone)]
pub struct ObjectDiff {
    /// The object, and what would happen to it.
    pub outcome: ObjectOutcome,
    /// The hunks of a unified diff of its YAML. Empty if only its membership would change.
    pub hunks: String,
    /// Equal for two patches that give the same fields the same old and new values, whatever else
    /// their objects hold.
    pub digest: ShortDigest,
    /// The paths that change, but for the marks by which tools track an object.
    pub fields: Vec<String>,
}

impl Target {
    /// Compares the live objects with the server's dry runs of `desired`. Writes nothing.
    ///
    /// `conceal` hides, in any text, the secrets that the build put into objects of other kinds.
    pub async fn diff(
        &mut self,
        desired: &Desired,
        conceal: impl Fn(&str) -> String + Sync,
    ) -> Diff {
        let compare = |prediction| ObjectDiff::new(prediction, &conceal);
        let (report, mut patches) = self.preview_with(desired, &compare).await;
        patches.sort_by(|a, b| a.outcome.key.cmp(&b.outcome.key));
        Diff { report, patches }
    }
}

impl Diff {
    /// What differs between two lists of manifests. No server is asked, so no default is in it.
    pub fn between(old: &[Object], new: &[Object], conceal: impl Fn(&str) -> String) -> Self {
        let mut old: BTreeMap<_, _> = old.iter().map(|it| (it.key(), it)).collect();
        let mut diff = Self::default();
        for object in new {
            let before = old.remove(object.key());
            let action = match before {
                None => Action::Created,
                Some(before) if before.text() != object.text() => Action::Configured,
                Some(_) => continue,
            };
            let prediction = Prediction {
                outcome: ObjectOutcome::new(object.key(), action),
                before: before.map(|it| it.manifest(None)),
                after: object.manifest(None),
                risks: None,
            };
            diff.patches.push(ObjectDiff::new(prediction, &conceal));
        }
        diff.patches
            .sort_by(|a, b| a.outcome.key.cmp(&b.outcome.key));
        let gone = old
            .into_keys()
            .map(|key| ObjectOutcome::new(key, Action::Pruned));
        diff.report.outcomes.extend(gone);
        diff
    }

    /// Whether the cluster is not as desired: a sync would change it, or would hold a prune.
    pub fn differs(&self) -> bool {
        self.report.changes().next().is_some() || self.report.hold.is_some()
    }
}

impl ObjectDiff {
    fn new(prediction: Prediction, conceal: &impl Fn(&str) -> String) -> Self {
        let mut outcome = prediction.outcome.clone();
        let (mut before, mut after) = sides::of(prediction);
        // Before the masks, which may make two values look alike.
        let fields = untracked_changes(&before, &after);
        if outcome.key.kind.as_pair() == SECRET {
            mask::secret(&mut before, &mut after);
        }
        mask::embedded(&mut before, &mut after, conceal);
        let mut changes = Vec::new();
        compare(&before, &after, &mut Vec::new(), &mut changes);
        if changes.is_empty() && outcome.action == Action::Configured {
            outcome
                .note
                .get_or_insert_with(|| "only its owner changes".to_owned());
        }
        let (old, new) = (yaml(&before), yaml(&after));
        let lines = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_lines(&old, &new);
        Self {
            outcome,
            hunks: lines.unified_diff().to_string(),
            digest: ShortDigest::of_json(&changes),
            fields,
        }
    }
}

fn untracked_changes(before: &Value, after: &Value) -> Vec<String> {
    let [before, after] = [before, after].map(|object| {
        let mut object = object.clone();
        for map in ["labels", "annotations"] {
            let marks = object["metadata"][map].as_object().into_iter().flatten();
            let rest = marks.filter(|(name, _)| !marks::is_for_tracking(name));
            object["metadata"][map] = rest.map(|(name, value)| (name, value.clone())).collect();
        }
        object
    });
    let mut changes = Vec::new();
    compare(&before, &after, &mut Vec::new(), &mut changes);
    let paths = changes.into_iter().map(|(path, ..)| path.join("/"));
    paths.map(|path| format!("/{path}")).collect()
}

fn yaml(object: &Value) -> String {
    if object.is_null() {
        return String::new();
    }
    serde_saphyr::to_string(object).unwrap_or_else(|_| format!("{object:#}\n"))
}

/// A path, with its old and its new value.
type Change<'a> = (Vec<String>, &'a Value, &'a Value);

fn compare<'a>(old: &'a Value, new: &'a Value, path: &mut Vec<String>, all: &mut Vec<Change<'a>>) {
    let children: Vec<_> = match (old, new) {
        _ if old == new => return,
        (Value::Object(before), Value::Object(after)) => {
            let added = after.keys().filter(|name| !before.contains_key(*name));
            let names = before.keys().chain(added);
            names
                .map(|name| (name.clone(), &old[name], &new[name]))
                .collect()
        }
        (Value::Array(before), Value::Array(after)) => (0..before.len().max(after.len()))
            .map(|index| (index.to_string(), &old[index], &new[index]))
            .collect(),
        _ => return all.push((path.clone(), old, new)),
    };
    for (step, old, new) in children {
        path.push(step);
        compare(old, new, path, all);
        path.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ObjectKey;

    fn patch(kind: &str, mut before: Value, mut after: Value) -> ObjectDiff {
        for object in [&mut before, &mut after] {
            (object["apiVersion"], object["kind"]) = ("v1".into(), kind.into());
            (object["metadata"]["name"], object["metadata"]["uid"]) = ("a".into(), "1".into());
        }
        let prediction = Prediction {
            risks: None,
            outcome: ObjectOutcome::new(&ObjectKey::new(("", kind), None, "a"), Action::Configured),
            before: Some(before),
            after,
        };
        ObjectDiff::new(prediction, &|text| text.replace("hunter2", "***"))
    }

    #[test]
    fn the_same_change_has_the_same_digest_whatever_lies_around_it() {
        let change = |address, field: &str, port| {
            let side = |port| json!({"spec": {"clusterIP": address, field: [{"port": port}]}});
            patch("Service", side(80), side(port)).digest
        };
        assert_eq!(
            change("10.0.0.1", "ports", 81),
            change("10.0.0.2", "ports", 81)
        );
        assert_ne!(
            change("10.0.0.1", "ports", 81),
            change("10.0.0.1", "ports", 82)
        );
        assert_ne!(
            change("10.0.0.1", "ports", 81),
            change("10.0.0.1", "other", 81)
        );
    }

    #[test]
    fn a_text_of_many_lines_is_compared_by_line() {
        let side = |text| json!({"data": {"file": text}});
        let hunks = patch("ConfigMap", side("one\ntwo\n"), side("one\n2\n")).hunks;
        assert!(hunks.contains("\n     one\n-    two\n+    2\n"), "{hunks}");
    }

    #[test]
    fn a_secret_in_another_kind_is_hidden_and_so_is_the_one_that_it_replaces() {
        let before = json!({"data": {"rotated": "db://old-word@a", "moved": "db://hunter2@a"}});
        let after = json!({"data": {"rotated": "db://hunter2@a", "moved": "db://hunter2@b", "new": "hunter2"}});
        let hunks = patch("ConfigMap", before, after)
            .hunks
            .replace(['"', '\''], "");
        assert!(
            !hunks.contains("old-word") && !hunks.contains("hunter2"),
            "{hunks}"
        );
        for line in [
            "-  rotated: *** (before)",
            "-  moved: db://***@a",
            "+  moved: db://***@b",
        ] {
            assert!(hunks.contains(line), "{hunks}");
        }
    }

    #[test]
    fn a_secrets_value_under_a_misspelt_or_misplaced_field_is_hidden() {
        let values = json!({"password": "open-sesame"});
        let after = json!({"stringdata": values, "metadata": {"stringData": values}});
        let hunks = patch("Secret", json!({}), after).hunks;
        assert!(
            hunks.contains("stringdata") && !hunks.contains("open-sesame"),
            "{hunks}"
        );
    }

    #[test]
    fn between_two_releases_neither_side_of_a_secret_is_shown() {
        let secret = |name, field: &str, value| {
            let manifest = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, field: {"key": value}});
            Object::new(&manifest, "").unwrap()
        };
        let old = [
            secret("a", "stringdata", "old-value"),
            secret("b", "stringData", "1"),
            secret("c", "stringData", "1"),
        ];
        let new = [
            secret("a", "stringData", "new-value"),
            secret("b", "stringData", "1"),
        ];

        let Diff { report, patches } = Diff::between(&old, &new, str::to_owned);

        let [ObjectDiff { hunks, .. }] = &patches[..] else {
            panic!("{patches:?}");
        };
        assert!(
            hunks.contains("+  key:") && !hunks.contains("-value") && !hunks.contains("bmV3"),
            "{hunks}"
        );
        assert_eq!(
            report.outcomes,
            [ObjectOutcome::new(old[2].key(), Action::Pruned)]
        );
    }

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let before = json!({
            "data": {"same": "c2FtZS12YWx1ZQ==", "changed": "b2xkLXZhbHVl", "removed": "Z29uZQ=="},
            "metadata": {"annotations": {
                "copy": r#"{"stringData":{"earlier":"ancient-value"}}"#,
                "hint": "it is old-value",
                "team": "shop",
            }},
        });
        let mut after = before.clone();
        after["data"] =
            json!({"same": "c2FtZS12YWx1ZQ==", "changed": "bmV3LXZhbHVl", "added": "bmV3"});
        after["metadata"]["annotations"] = json!({"team": "web"});

        let hunks = patch("Secret", before, after)
            .hunks
            .replace(['"', '\''], "");

        let changed = hunks.lines().filter(|line| line.starts_with(['+', '-']));
        let mut changed: Vec<_> = changed.map(|line| line.replace("  ", "")).collect();
        changed.sort();
        let expected = [
            "+added: ***",
            "+changed: *** (after)",
            "+team: web",
            "-changed: *** (before)",
            "-copy: ***",
            "-hint: ***",
            "-removed: ***",
            "-team: shop",
        ];
        assert_eq!(changed, expected);
        assert!(hunks.contains("   same: ***\n"), "{hunks}");
    }
}
