//! The folders or files of a source that a generator's patterns match.

use globset::{GlobBuilder, GlobSet};
use lockstep_api::{Item, MAX_ITEMS, Patterns, Problem, Reason, Text};
use lockstep_fetch::{Entry, Tree, TreeError};
use lockstep_render::yaml::{self, Dialect};
use serde_json::Value;

/// An item, or why there is none, with what people call it.
pub(crate) type Found = (String, Result<Item, String>);

pub(crate) fn folders(tree: &Tree, patterns: &Patterns) -> Result<Vec<Found>, Problem> {
    let paths = matching(tree, patterns, true)?.into_iter();
    Ok(paths
        .map(|path| (path.clone(), Ok(Item::of_folder(&path))))
        .collect())
}

pub(crate) fn files(tree: &Tree, patterns: &Patterns) -> Result<Vec<Found>, Problem> {
    let read = |path: &str| {
        let bytes = tree.read(path).map_err(|it| it.to_string())?;
        let documents = yaml::parse(&bytes, Dialect::Kubectl)
            .map_err(|it| format!("line {}: {}", it.line, it.problem))?;
        match &documents
            .iter()
            .map(yaml::Node::to_json)
            .collect::<Vec<_>>()[..]
        {
            [Value::Object(fields)] => Ok(Item::of_file(path, fields)),
            [] => Ok(Item::of_file(path, &serde_json::Map::new())),
            _ => Err("it must hold one map of fields".to_owned()),
        }
    };
    let paths = matching(tree, patterns, false)?.into_iter();
    Ok(paths.map(|path| (path.clone(), read(&path))).collect())
}

pub(crate) fn too_many() -> Problem {
    Problem::new(
        Reason::TooManyItems,
        format!("there are more than {MAX_ITEMS} items"),
    )
}

/// The matching folders, or else files. As in a shell, only a pattern with the dot finds a name that starts with one.
fn matching(tree: &Tree, patterns: &Patterns, wants_folders: bool) -> Result<Vec<String>, Problem> {
    let (include, exclude): (Vec<_>, Vec<_>) = (tidy(&patterns.include), tidy(&patterns.exclude));
    let (wanted, unwanted) = (globs(include.iter().copied())?, globs(exclude.into_iter())?);
    let above = include
        .iter()
        .flat_map(|it| it.match_indices('/').map(|(at, _)| &it[..at]));
    let leads_on = globs(above.chain(include.iter().copied().filter(|it| it.ends_with("**"))))?;
    let is_named = |name: &str| {
        include
            .iter()
            .any(|it| it.split('/').any(|step| step == name))
    };
    let unreadable = |error: TreeError| Problem::caused_by(Reason::InvalidPath, &error);
    let (mut found, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for (name, entry) in tree.entries(&folder).map_err(unreadable)? {
            let path = format!("{folder}{name}");
            let (is_wanted, may_lead_on) = (wanted.is_match(&path), leads_on.is_match(&path));
            let is_unknown = matches!(entry, Err(TreeError::MissingSubmodule(_)));
            if unwanted.is_match(&path)
                || (name.starts_with('.') && !is_named(name))
                || !(is_wanted || may_lead_on || is_unknown)
            {
                continue;
            }
            let is_folder = entry.map_err(unreadable)? == Entry::Directory;
            if is_folder && may_lead_on {
                folders.push(format!("{path}/"));
            }
            found.extend((is_wanted && is_folder == wants_folders).then_some(path));
        }
        if found.len() > MAX_ITEMS {
            return Err(too_many());
        }
    }
    found.sort();
    Ok(found)
}

fn tidy(patterns: &[Text]) -> Vec<&str> {
    patterns
        .iter()
        .map(|it| it.trim_start_matches("./").trim_matches('/'))
        .collect()
}

fn globs<'a>(patterns: impl Iterator<Item = &'a str>) -> Result<GlobSet, Problem> {
    let each = patterns.map(|it| GlobBuilder::new(it).literal_separator(true).build());
    let set = each.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
    set.map_err(|error| Problem::caused_by(Reason::InvalidSpec, &error))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(
        paths: impl IntoIterator<Item = String>,
        patterns: Value,
        wants_folders: bool,
    ) -> Result<Vec<String>, Problem> {
        let tree = Tree::from_files(paths.into_iter().map(|it| (it, ""))).expect("they fit");
        matching(
            &tree,
            &serde_json::from_value(patterns).expect("they are patterns"),
            wants_folders,
        )
    }

    #[test]
    fn patterns_match_as_in_a_shell() {
        let paths = [
            "apps/a/x.yaml",
            "apps/a/deep/x.yaml",
            "apps/old/x.yaml",
            "apps/.git/x.yaml",
            "apps/x.yaml",
        ];
        for (include, wants_folders, expected) in [
            ("apps/*", true, &["apps/a"][..]),
            ("./apps/*/", true, &["apps/a"]),
            ("apps/**", true, &["apps/a", "apps/a/deep"]),
            ("apps/.git", true, &["apps/.git"]),
            ("apps/*/x.{yaml,json}", false, &["apps/a/x.yaml"]),
            (
                "**/x.yaml",
                false,
                &["apps/a/deep/x.yaml", "apps/a/x.yaml", "apps/x.yaml"],
            ),
        ] {
            let patterns = json!({"include": [include], "exclude": ["apps/old"]});
            assert_eq!(
                found(paths.map(String::from), patterns, wants_folders).unwrap(),
                expected,
                "{include}"
            );
        }
    }

    #[test]
    fn more_items_than_the_limit_are_refused() {
        let count = |items| {
            found(
                (0..items).map(|it| format!("{it}/x")),
                json!({"include": ["*"]}),
                true,
            )
        };
        assert_eq!(count(MAX_ITEMS).unwrap().len(), MAX_ITEMS);
        assert_eq!(
            count(MAX_ITEMS + 1).unwrap_err().reason,
            Reason::TooManyItems
        );
    }
}
