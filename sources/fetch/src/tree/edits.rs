//! How a tree differs from the one before it, where only the content of files does.

use std::sync::{Arc, Weak};

use super::{ContentId, Inner, Tree, node::Node};

/// Stands for a tree and its clones, and keeps none of their files alive.
#[derive(Clone, Debug)]
pub struct TreeId(Weak<Inner>);

impl PartialEq for TreeId {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

pub(super) struct Edits {
    since: TreeId,
    /// In order.
    replaced: Box<[ContentId]>,
}

impl Tree {
    /// What tells it from every other tree.
    pub fn id(&self) -> TreeId {
        TreeId(Arc::downgrade(&self.0))
    }

    /// The same files as the revision after `earlier`, for [`Self::replaced_since`]. No folder that
    /// the two share is entered.
    pub fn after(&self, earlier: &Self) -> Self {
        let mut replaced = Vec::new();
        let edits = has_same_shape(&earlier.0.root, &self.0.root, &mut replaced).then(|| {
            replaced.sort_unstable();
            Edits {
                since: earlier.id(),
                replaced: replaced.into(),
            }
        });
        Self(Arc::new(Inner {
            root: self.0.root.clone(),
            spool: Arc::clone(&self.0.spool),
            bytes: self.0.bytes,
            edits,
        }))
    }

    /// The contents that the edited files had in `earlier`, in order. There are none unless that is the
    /// revision before, and has the same files, folders and links.
    pub fn replaced_since(&self, earlier: &TreeId) -> Option<&[ContentId]> {
        let edits = self.0.edits.as_ref()?;
        (edits.since == *earlier).then_some(&edits.replaced)
    }
}

fn has_same_shape(old: &Node, new: &Node, replaced: &mut Vec<ContentId>) -> bool {
    match (old, new) {
        (Node::Folder(old), Node::Folder(new)) if Arc::ptr_eq(old, new) => true,
        (Node::Folder(old), Node::Folder(new)) => {
            let mut pairs = old.children.iter().zip(&new.children);
            old.children.len() == new.children.len()
                && pairs.all(|(old, new)| old.0 == new.0 && has_same_shape(old.1, new.1, replaced))
        }
        (Node::File(old), Node::File(new)) => {
            replaced.extend((old.id != new.id).then_some(old.id));
            true
        }
        (Node::Link(old), Node::Link(new))
        | (Node::MissingSubmodule(old), Node::MissingSubmodule(new)) => old == new,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest as _, Sha256};

    use super::*;
    use crate::{Limits, tree::TreeBuilder};

    fn tree(files: &[(&str, &str)], link: &str) -> Tree {
        let mut builder = TreeBuilder::in_memory(Limits::default());
        for (path, content) in files {
            let file = builder.store(content.as_bytes(), None).unwrap();
            builder.insert(path, file).unwrap();
        }
        builder.insert("link", Node::Link(link.into())).unwrap();
        builder.finish()
    }

    #[test]
    fn only_other_content_in_the_same_files_is_an_edit() {
        let old = tree(&[("a", "1"), ("d/b", "2")], "a");
        let replaced = |files: &[(&str, &str)], link| {
            let new = tree(files, link).after(&old);
            assert_eq!(new.replaced_since(&new.id()), None);
            new.replaced_since(&old.id()).map(<[_]>::to_vec)
        };
        let two = ContentId(Sha256::digest("2").into());
        assert_eq!(replaced(&[("a", "1"), ("d/b", "3")], "a"), Some(vec![two]));
        assert_eq!(replaced(&[("a", "1"), ("d/b", "2")], "d"), None);
        for files in [
            &[("a", "1"), ("d/c", "2")][..],
            &[("a", "1"), ("d/b", "2"), ("d/c", "2")],
            &[("a", "1"), ("d/b/c", "2")],
            &[("d/b", "2")],
        ] {
            assert_eq!(replaced(files, "a"), None, "{files:?}");
        }
    }
}
