//! The files, folders and links that a tree is made of.

use std::{
    collections::BTreeMap,
    fmt, io,
    sync::{Arc, OnceLock},
};

use super::spool::Extent;

/// The SHA-256 of a file, known without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContentId(pub [u8; 32]);

impl fmt::Display for ContentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

/// What a path leads to, once links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A regular file.
    File {
        /// Equal for equal content, in any tree.
        id: ContentId,
        /// In bytes.
        size: u64,
    },
    /// A folder.
    Directory,
}

/// What a source knows of a file or a folder without reading it. Equal keys promise equal content.
pub(crate) type ContentKey = [u8; 20];

pub(super) type Children = BTreeMap<Box<str>, Node>;

/// Revisions share the folders that are the same in both.
#[derive(Clone, Default)]
pub(crate) struct Folder {
    pub(super) children: Children,
    pub(super) key: Option<ContentKey>,
    size: OnceLock<Size>,
}

impl Folder {
    pub(super) fn edit(&mut self) -> &mut Children {
        (self.key, self.size) = (None, OnceLock::new());
        &mut self.children
    }

    fn size(&self) -> Size {
        let children = self.children.values().map(Node::size);
        *self.size.get_or_init(|| {
            children.fold(Size::LEAF, |sum, child| Size {
                entries: sum.entries + child.entries,
                bytes: sum.bytes + child.bytes,
                depth: sum.depth.max(1 + child.depth),
            })
        })
    }
}

#[derive(Clone)]
pub(crate) enum Node {
    File(Blob),
    Folder(Arc<Folder>),
    Link(Box<str>),
    /// Fails only the builds that read it.
    Unreadable(io::ErrorKind),
    /// A folder whose files are in another repository, with its path. It fails the builds that
    /// look into it.
    MissingSubmodule(Box<str>),
}

#[derive(Clone, Copy)]
pub(crate) struct Blob {
    pub(super) id: ContentId,
    pub(super) extent: Extent,
    pub(super) key: Option<ContentKey>,
}

/// What a node adds to a tree, itself included.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) entries: usize,
    pub(super) bytes: u64,
    pub(super) depth: usize,
}

impl Size {
    const LEAF: Self = Self {
        entries: 1,
        bytes: 0,
        depth: 1,
    };
}

impl Node {
    /// What it is, unless it is a link or cannot be read.
    pub(super) fn entry(&self) -> Option<Entry> {
        match self {
            Self::File(blob) => Some(Entry::File {
                id: blob.id,
                size: blob.extent.len,
            }),
            Self::Folder(_) | Self::MissingSubmodule(_) => Some(Entry::Directory),
            Self::Link(_) | Self::Unreadable(_) => None,
        }
    }

    pub(crate) fn folder() -> Self {
        Self::Folder(Arc::default())
    }

    pub(super) fn as_folder_mut(&mut self) -> Option<&mut Folder> {
        match self {
            Self::Folder(folder) => Some(Arc::make_mut(folder)),
            _ => None,
        }
    }

    pub(super) fn size(&self) -> Size {
        match self {
            Self::File(blob) => Size {
                bytes: blob.extent.len,
                ..Size::LEAF
            },
            Self::Folder(folder) => folder.size(),
            Self::Link(_) | Self::Unreadable(_) | Self::MissingSubmodule(_) => Size::LEAF,
        }
    }
}
