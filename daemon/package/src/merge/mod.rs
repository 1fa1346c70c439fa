//! The three-way merge of a package: object by object, and what holds no objects line by line.
//!
//! Three versions of a thing always come as ours, the base, and theirs.

mod comments;
mod objects;
mod order;
#[cfg(test)]
mod tests;
mod values;

use std::{cmp::Reverse, collections::BTreeSet};

use lockstep_render::yaml::{self, Dialect, Node};

pub use self::values::Side;
use self::{comments::Added, values::Conflicts};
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
        let added = Added::to(versions);
        for (path, objects::Merged { nodes, origins }) in objects {
            let files = std::array::from_fn(|side| {
                versions[side]
                    .get(path)
                    .or_else(|| versions[side].get(origins[side]?))
            });
            let file = self.holding(&nodes, files, &added)?;
            let file = file.ok_or_else(|| {
                Error::Invalid(format!("{path} cannot be changed: write its aliases out"))
            })?;
            if merged.insert(path.to_owned(), file).is_some() {
                return Err(Error::Conflicts(vec![path.to_owned()]));
            }
        }
        let folders = merged
            .keys()
            .flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at]));
        let both: BTreeSet<_> = folders.filter(|it| merged.contains_key(*it)).collect();
        if let Some(path) = both.first() {
            return Err(Error::Refused(format!(
                "{path} is a file on one side and a folder on the other: rename yours"
            )));
        }
        let lost = added.missing_in(&merged);
        if self.conflicts.keep.is_none() && !lost.is_empty() {
            return Err(Error::Conflicts(lost));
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
    fn holding(
        &self,
        nodes: &[Node],
        files: [Option<&File>; 3],
        added: &Added<'_>,
    ) -> Result<Option<File>> {
        let contents = files.map(|it| it.map_or(&[][..], |it| &it.content));
        let mut starts =
            Vec::from_iter(values::unopposed(contents, PartialEq::eq).map(<[u8]>::to_vec));
        if starts.is_empty() {
            starts.extend(self.git.merge_lines(contents, Some("--ours"))?);
            starts.extend(self.git.merge_lines(contents, Some("--theirs"))?);
            starts.extend([contents[0].to_vec(), contents[2].to_vec()]);
        }
        let texts = starts.iter().filter_map(|start| {
            let text = yaml::decode(start).ok()?;
            let changed = yaml::rewrite(&text, Dialect::Kustomize, nodes)?;
            Some(if changed == text {
                start.clone()
            } else {
                changed.into()
            })
        });
        let best = texts.min_by_key(|it| Reverse(added.count_in(it)));
        Ok(best.map(|it| with_mode(it, files)))
    }
}

/// The merge of one file's objects alone, which runs no git.
#[cfg(feature = "fuzzing")]
pub(crate) fn objects_of_file(files: [&File; 3]) -> Option<Vec<Node>> {
    let [ours, base, theirs] = files.map(|it| objects::read("a.yaml", Some(it)));
    let mut conflicts = Conflicts {
        keep: None,
        found: Vec::new(),
    };
    let merged = objects::merge(&[ours?, base?, theirs?], &mut conflicts);
    let nodes = merged.into_values().flat_map(|it| it.nodes);
    conflicts.found.is_empty().then(|| nodes.collect())
}

fn with_mode(content: Vec<u8>, files: [Option<&File>; 3]) -> File {
    let modes = files.map(|it| it.is_some_and(|it| it.is_executable));
    File {
        content,
        is_executable: values::unopposed(modes, PartialEq::eq) == Some(true),
    }
}
