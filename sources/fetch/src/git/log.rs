//! The commits between two revisions.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use gix::{
    ObjectId,
    hash::Kind::Sha1,
    objs::{CommitRef, Kind},
};

use super::{checkout::describe, origin::Origin, refs::Tip, store::Store};
use crate::{Commit, CommitLog, Reason, Result, Revision};

/// How far back from each of the two revisions history is downloaded.
const DEPTH: usize = 100;
/// A server may send all of it.
const FURTHEST: usize = 10 * DEPTH;

/// Some of the history of one commit.
#[derive(Default)]
struct Ancestry {
    /// Each with its distance from the start, which orders commits of the same second.
    commits: BTreeMap<ObjectId, (usize, Commit)>,
    /// The parents that have not been downloaded, each with its child.
    cut: Vec<(ObjectId, ObjectId)>,
}

/// What `to` has and `from` lacks, and the reverse. Blocks.
pub(crate) fn between(origin: &mut Origin, from: &str, to: &str) -> Result<CommitLog> {
    let tip = |revision: &str| -> Result<Tip> {
        let commit = ObjectId::from_hex(revision.as_bytes());
        let commit = commit.map_err(|error| Reason::InvalidSource.caused_by(&error))?;
        Ok(Tip { commit, tag: None })
    };
    let tips = [tip(from)?, tip(to)?];
    let mut store = origin.download_commits(&tips, DEPTH)?;
    let (old, new) = (
        Ancestry::of(&store, tips[0])?,
        Ancestry::of(&store, tips[1])?,
    );
    store.clear()?;
    let is_complete = new.ends_in(&old) && old.ends_in(&new);
    let mut log = CommitLog {
        is_complete,
        added: new.without(&old),
        undone: old.without(&new),
    };
    if !is_complete {
        // What is older than the other revision may be in the part of its history that is missing.
        let [from, to] =
            [(&old, tips[0]), (&new, tips[1])].map(|(it, tip)| it.commits[&tip.commit].1.time);
        log.added.retain(|(_, commit)| commit.time > from);
        log.undone.retain(|(_, commit)| commit.time > to);
    }
    Ok(log)
}

impl Ancestry {
    /// All of it that `store` has, which may be more than was asked for: the other revision has brought some.
    fn of(store: &Store, tip: Tip) -> Result<Self> {
        let (mut ancestry, mut next) = (Self::default(), BTreeSet::from([tip.commit]));
        for distance in 0..=FURTHEST {
            for id in std::mem::take(&mut next) {
                let raw = store.read(id, Kind::Commit)?;
                let commit = CommitRef::from_bytes(&raw, Sha1);
                let commit = commit.map_err(|error| Reason::InvalidContent.caused_by(&error))?;
                ancestry.commits.insert(id, (distance, describe(&commit)));
                for parent in commit.parents() {
                    if distance < FURTHEST
                        && store.has(Tip {
                            commit: parent,
                            tag: None,
                        })
                    {
                        next.insert(parent);
                    } else {
                        ancestry.cut.push((parent, id));
                    }
                }
            }
            next.retain(|id| !ancestry.commits.contains_key(id));
        }
        Ok(ancestry)
    }

    /// Whether all that has been cut off is history that `other` has too.
    fn ends_in(&self, other: &Self) -> bool {
        let is_shared = |id| other.commits.contains_key(id);
        self.cut
            .iter()
            .all(|(parent, child)| is_shared(parent) || is_shared(child))
    }

    fn without(&self, other: &Self) -> Vec<(Revision, Commit)> {
        let own = self
            .commits
            .iter()
            .filter(|(id, _)| !other.commits.contains_key(*id));
        let mut own: Vec<_> = own.collect();
        own.sort_by_key(|(_, (distance, commit))| (Reverse(commit.time), *distance));
        let own = own.into_iter();
        own.map(|(id, (_, commit))| (id.to_string().into(), commit.clone()))
            .collect()
    }
}
