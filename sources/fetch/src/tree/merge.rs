//! The three-way merge of trees: file by file, and within a file line by line. It follows no renames.

use std::collections::BTreeSet;

use super::{Tree, TreeBuilder, node::Node};
use crate::{Error, Reason, Result, error::printable};

/// Puts the merge of ours, their common base and theirs into `builder`.
pub(crate) fn merge(trees: [&Tree; 3], mut builder: TreeBuilder) -> Result<Tree> {
    merge_at("", trees.map(|it| Some(&it.0.root)), trees, &mut builder)?;
    Ok(builder.finish())
}

fn merge_at(
    path: &str,
    nodes: [Option<&Node>; 3],
    trees: [&Tree; 3],
    builder: &mut TreeBuilder,
) -> Result<()> {
    let folders = nodes.map(|it| match it {
        Some(Node::Folder(folder)) => Some(&folder.children),
        _ => None,
    });
    let [ours, base, theirs] = nodes.map(|it| it.filter(|it| !matches!(it, Node::Folder(_))));
    let conflict =
        || Reason::InvalidContent.because(format!("both sides have changed {}", printable(path)));
    let read = |side: usize, node: Option<&Node>| match node {
        Some(Node::File(blob)) => trees[side]
            .0
            .spool
            .read(blob.extent)
            .map_err(|it| Error::from_io(&it, Reason::LocalFailure)),
        _ => Err(conflict()),
    };
    let unopposed = if is_same(theirs, base) || is_same(theirs, ours) {
        Some((0, ours))
    } else {
        is_same(ours, base).then_some((2, theirs))
    };
    let leaf = match unopposed {
        Some((side, file @ Some(Node::File(_)))) => Some(builder.store(&*read(side, file)?, None)?),
        Some((_, other)) => other.cloned(),
        None => {
            let merged = diffy::merge_bytes(&read(1, base)?, &read(0, ours)?, &read(2, theirs)?);
            Some(builder.store(&*merged.map_err(|_| conflict())?, None)?)
        }
    };
    if let Some(leaf) = leaf {
        builder.insert(path, leaf)?;
    }
    for name in folders
        .iter()
        .flatten()
        .flat_map(|it| it.keys())
        .collect::<BTreeSet<_>>()
    {
        let below = format!("{path}/{name}");
        merge_at(
            below.trim_start_matches('/'),
            folders.map(|it| it?.get(name)),
            trees,
            builder,
        )?;
    }
    Ok(())
}

fn is_same(one: Option<&Node>, other: Option<&Node>) -> bool {
    match (one, other) {
        (Some(Node::File(one)), Some(Node::File(other))) => one.id == other.id,
        (Some(Node::Link(one)), Some(Node::Link(other))) => one == other,
        _ => one.map(std::mem::discriminant) == other.map(std::mem::discriminant),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Limits;

    fn merged(files: [&[(&str, &str)]; 3]) -> Result<Tree> {
        let trees = files.map(|it| Tree::from_files(it.iter().copied()).expect("they fit"));
        merge(trees.each_ref(), TreeBuilder::in_memory(Limits::default()))
    }

    #[test]
    fn the_changes_of_both_sides_are_kept() {
        let tree = merged([
            &[("a", "ours\n2\n3\n"), ("gone/b", ""), ("new/ours", "")],
            &[("a", "1\n2\n3\n"), ("gone/b", "")],
            &[("a", "1\n2\ntheirs\n"), ("new/theirs", "")],
        ]);
        let expected = Tree::from_files([
            ("a", "ours\n2\ntheirs\n"),
            ("new/ours", ""),
            ("new/theirs", ""),
        ]);
        assert_eq!(tree.unwrap().content_id(), expected.unwrap().content_id());
    }

    #[test]
    fn a_conflict_is_named() {
        for theirs in [&[("d/a", "3")][..], &[]] {
            let error = merged([&[("d/a", "2")], &[("d/a", "1")], theirs]).unwrap_err();
            assert_eq!(error.to_string(), "both sides have changed d/a");
        }
    }
}
