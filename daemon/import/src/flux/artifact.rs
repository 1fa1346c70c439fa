//! An ArtifactGenerator that only selects folders, whose artifacts can be read from the source itself.

use std::collections::BTreeSet;

use crate::{
    catalog::Catalog,
    document::Id,
    draft::{Draft, tidy_path},
    fields::Fields,
};

/// The source that `artifact` is made from, and where `path` of the artifact is in that.
pub(super) fn resolve(
    catalog: &Catalog,
    artifact: &Id,
    path: &str,
    draft: &mut Draft,
) -> Option<(Id, String)> {
    let generators = catalog
        .of_kind("ArtifactGenerator")
        .filter(|it| it.id.namespace == artifact.namespace);
    let (mut fields, at) = generators.map(Fields::new).find_map(|fields| {
        let mut items = fields.items("spec.artifacts").into_iter();
        let at = items.find(|item| *fields.peek(&format!("{item}.name")) == *artifact.name)?;
        Some((fields, at))
    })?;
    let (mut origins, mut folders) = (BTreeSet::new(), Vec::new());
    for copy in fields.items(&format!("{at}.copy")) {
        let [from, to] = ["from", "to"].map(|it| fields.text(&format!("{copy}.{it}")));
        let (alias, from) = from.as_deref()?.strip_prefix('@')?.split_once('/')?;
        let (from, mut to) = (
            from.to_owned(),
            tidy_path(to.as_deref()?.strip_prefix("@artifact")?),
        );
        let folder = if let Some(folder) = from.strip_suffix("**") {
            tidy_path(folder)
        } else {
            // As for `cp -r`, the folder itself goes there.
            let folder = tidy_path(from.strip_suffix('/')?);
            to = tidy_path(&format!("{to}/{}", folder.rsplit('/').next()?));
            folder
        };
        fields.skip_if(&copy, &["strategy"], "Overwrite");
        origins.insert((alias.to_owned(), folder.clone(), to));
        folders.push(folder);
    }
    let (alias, source_path) = locate(&origins, path)?;
    let mut sources = fields.items("spec.sources").into_iter();
    let source = sources.find(|item| *fields.peek(&format!("{item}.alias")) == *alias)?;
    let source = fields.reference(&source, "")?;
    // A path above the folders has them alone.
    if !folders
        .iter()
        .any(|folder| below(&source_path, folder).is_some())
    {
        draft.push("build.ignore", "/*");
        for it in &folders {
            draft.push("build.ignore", format!("!/{it}/"));
        }
    }
    fields.skip("spec", &["sources"]);
    fields.skip(&at, &["name", "revision", "originRevision"]);
    for other in fields
        .items("spec.artifacts")
        .iter()
        .filter(|it| **it != at)
    {
        fields.take(other);
    }
    draft.notes.extend(fields.finish());
    Some((source, source_path))
}

/// The alias and the path in its source. Each of `copies` is an alias, a folder and where that goes.
/// Several must keep their places towards each other, or the paths between them would break.
fn locate(copies: &BTreeSet<(String, String, String)>, path: &str) -> Option<(String, String)> {
    let (alias, from, to) = copies.first()?;
    let is_literal = copies
        .iter()
        .all(|(_, from, _)| !from.contains(['*', '?', '[', '{']));
    let path = if let (1, Some(rest)) = (copies.len(), below(path, to)) {
        format!("{from}/{rest}")
    } else {
        let base = from.strip_suffix(to.as_str())?;
        let keeps_place = |(other, from, to): &(_, String, String)| {
            other == alias && *from == tidy_path(&format!("{base}/{to}"))
        };
        copies
            .iter()
            .all(keeps_place)
            .then(|| format!("{base}/{path}"))?
    };
    is_literal.then(|| (alias.clone(), tidy_path(&path)))
}

fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    (folder.is_empty() || rest.is_empty() || rest.starts_with('/')).then_some(rest)
}
