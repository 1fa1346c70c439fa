//! The three-way merge of a package: object by object, and what holds no objects line by line.
//!
//! Three versions of a thing always come as ours, the base, and theirs.

mod objects;
mod order;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeSet;

use lockstep_render::yaml::{self, Dialect, Node};

use self::values::Conflicts;
pub use self::values::Side;
use crate::{
    Error, Result,
    files::{File, Files},
    git::Git,
};

pub(crate) struct Merge<'a> {
    git: &'a Git,
    conflicts: Conflicts,
}

impl<'a> Merge<'a> {
    /// `keep` is the side that wins where both have made a change.
    pub(crate) fn new(git: &'a Git, keep: Option<Side>) -> Self {
        let conflicts = Conflicts {
            keep,
            found: Vec::new(),
        };
        Self { git, conflicts }
    }

    pub(crate) fn packages(mut self, versions: [&Files; 3]) -> Result<Files> {
        let paths: BTreeSet<_> = versions.iter().flat_map(|it| it.keys()).collect();
        let (mut merged, mut parsed) = (Files::new(), [const { Vec::new() }; 3]);
        for path in paths {
            let files = versions.map(|it| it.get(path));
            if let [Some(ours), Some(base), Some(theirs)] = files.map(|it| objects::read(path, it))
            {
                parsed
                    .iter_mut()
                    .zip([ours, base, theirs])
                    .for_each(|(all, more)| all.extend(more));
            } else {
                merged.extend(self.lines(path, files)?.map(|it| (path.clone(), it)));
            }
        }
        let objects = objects::merge(&parsed, &mut self.conflicts);
        if !self.conflicts.found.is_empty() {
            return Err(Error::Conflicts(self.conflicts.found));
        }
        for (path, nodes) in objects {
            let file = self.holding(&nodes, versions.map(|it| it.get(path)))?;
            let file = file.ok_or_else(|| {
                Error::Invalid(format!("{path} cannot be changed: write its aliases out"))
            })?;
            if merged.insert(path.to_owned(), file).is_some() {
                return Err(Error::Conflicts(vec![path.to_owned()]));
            }
        }
        Ok(merged)
    }

    fn lines(&mut self, path: &str, files: [Option<&File>; 3]) -> Result<Option<File>> {
        if let Some(file) = values::unopposed(files, PartialEq::eq) {
            return Ok(file.cloned());
        }
        let preference = self
            .conflicts
            .keep
            .map(|side| side.of(["--ours", "", "--theirs"]));
        if let [Some(ours), Some(base), Some(theirs)] = files
            && !ours.is_encrypted()
            && !theirs.is_encrypted()
            && let Some(content) = self
                .git
                .merge_lines([ours, base, theirs].map(|it| &*it.content), preference)?
        {
            return Ok(Some(with_mode(content, files)));
        }
        Ok(self.conflicts.settle(files, || path.to_owned()).cloned())
    }

    /// A file that holds `nodes`, with the comments and the layout of both sides as far as they go together.
    fn holding(&self, nodes: &[Node], files: [Option<&File>; 3]) -> Result<Option<File>> {
        let contents = files.map(|it| it.map_or(&[][..], |it| &it.content));
        let merged = match values::unopposed(contents, PartialEq::eq) {
            Some(content) => Some(content.to_vec()),
            None => self.git.merge_lines(contents, Some("--ours"))?,
        };
        let mut starts = merged
            .iter()
            .map(Vec::as_slice)
            .chain([contents[0], contents[2]]);
        Ok(starts.find_map(|start| {
            let text = yaml::decode(start).ok()?;
            let changed = yaml::rewrite(&text, Dialect::Kustomize, nodes)?;
            Some(with_mode(
                if changed == text {
                    start.to_vec()
                } else {
                    changed.into()
                },
                files,
            ))
        }))
    }
}

fn with_mode(content: Vec<u8>, files: [Option<&File>; 3]) -> File {
    let modes = files.map(|it| it.is_some_and(|it| it.is_executable));
    File {
        content,
        is_executable: values::unopposed(modes, PartialEq::eq) == Some(true),
    }
}
