//! The cached objects of one repository: packs, and a list of the commits last fetched.
//!
//! Snapshots do not depend on it. So it needs no garbage collection and no repair: when it grows
//! too large or proves damaged, it is emptied, and the next fetch is a first one.

use std::{
    fmt::Display,
    fs,
    io::{self, BufRead, ErrorKind},
    path::PathBuf,
    sync::atomic::AtomicBool,
};

use gix::{
    ObjectId,
    hash::Kind::Sha1,
    objs::{CommitRefIter, Exists, Find, Kind},
    odb::{
        self, pack,
        store::init::{Options, Slots},
    },
    progress::Discard,
};

use super::refs::Tip;
use crate::{
    Error, Limits, Reason, Result,
    cache::{self, LockedFolder},
};

const MAX_PACKS: u16 = 48;
/// How much the later packs may hold beyond the size of the largest.
const GROWTH_SLACK: u64 = 8 << 20;
const MAX_RECENT: usize = 16;
const NO_ROOM: [ErrorKind; 3] = [
    ErrorKind::StorageFull,
    ErrorKind::QuotaExceeded,
    ErrorKind::FileTooLarge,
];

pub(super) struct Store {
    folder: LockedFolder,
    limits: Limits,
    objects: odb::Handle,
    /// Whether it may hold anything that an earlier poll wrote.
    has_earlier_packs: bool,
}

impl Store {
    pub(super) fn open(folder: LockedFolder, limits: Limits) -> Result<Self> {
        let path = folder.path.join("objects");
        let objects = open_objects(path.clone(), limits).or_else(|_| emptied(path, limits))?;
        let mut store = Self {
            folder,
            limits,
            objects,
            has_earlier_packs: false,
        };
        store.has_earlier_packs = !store.file_sizes().is_empty();
        Ok(store)
    }

    /// Empties it, and says whether that can cure a failure.
    pub(super) fn clear(&mut self) -> Result<bool> {
        self.objects = emptied(self.path(), self.limits)?;
        Ok(std::mem::take(&mut self.has_earlier_packs))
    }

    /// Empties it if history has piled up.
    pub(super) fn clear_if_oversized(&mut self) -> Result<()> {
        let sizes = self.file_sizes();
        let largest = sizes.iter().copied().max().unwrap_or(0);
        // Each pack has an index.
        if sizes.len() >= usize::from(2 * MAX_PACKS)
            || sizes.iter().sum::<u64>() > 2 * largest + GROWTH_SLACK
        {
            self.clear()?;
        }
        Ok(())
    }

    /// A pack arrives whole or not at all, so a commit that is here has all its files here.
    pub(super) fn has(&self, tip: Tip) -> bool {
        self.objects.exists(&tip.commit) && self.objects.exists(&tip.object())
    }

    /// Commits that a server may send differences from, newest first.
    pub(super) fn recent_commits(&self) -> Vec<ObjectId> {
        let list = fs::read_to_string(self.path().join("recent")).unwrap_or_default();
        let ids = list
            .lines()
            .filter_map(|line| ObjectId::from_hex(line.as_bytes()).ok());
        ids.filter(|id| self.read(*id, Kind::Commit).is_ok())
            .collect()
    }

    pub(super) fn receive(&mut self, pack: &mut dyn BufRead, tips: &[Tip]) -> Result<()> {
        let options = pack::bundle::write::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: self.limits.bytes.try_into().ok(),
            ..Default::default()
        };
        let (directory, never) = (self.path().join("pack"), AtomicBool::new(false));
        let bases = Some(self.objects.clone());
        let written = pack::Bundle::write_to_directory(
            pack,
            Some(&directory),
            &mut Discard,
            &never,
            bases,
            Sha1,
            options,
        )
        .map_err(|error| self.classify(&error, "the pack is truncated or damaged"))?;
        if let Some(keep) = written.keep_path {
            fs::remove_file(keep).map_err(Error::local("write to the cache"))?;
        }
        self.objects = open_objects(self.path(), self.limits)?;
        // A server walks the tree of each commit that it is told of, and a child has the better bases.
        let parents: Vec<_> = tips
            .iter()
            .flat_map(|tip| self.parents(tip.commit))
            .collect();
        let earlier = self.recent_commits().into_iter();
        let earlier = earlier.filter(|it| !parents.contains(it));
        let recent = tips.iter().map(|tip| tip.commit).chain(earlier);
        let recent: Vec<_> = recent.take(MAX_RECENT).map(|id| id.to_string()).collect();
        fs::write(self.path().join("recent"), recent.join("\n"))
            .map_err(Error::local("write to the cache"))
    }

    fn parents(&self, commit: ObjectId) -> Vec<ObjectId> {
        let raw = self.read(commit, Kind::Commit).unwrap_or_default();
        CommitRefIter::from_bytes(&raw, Sha1).parent_ids().collect()
    }

    /// The content of an object, checked against its name.
    pub(super) fn read(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        let found = self
            .objects
            .try_find(&id, &mut buffer)
            .map_err(|error| self.classify(&error, format_args!("read {kind} {id}")))?;
        let object = found
            .ok_or_else(|| Reason::DigestMismatch.because(format!("{kind} {id} is missing")))?;
        object
            .verify_checksum(&id)
            .map_err(|error| Reason::DigestMismatch.caused_by(&error))?;
        if object.kind != kind {
            return Err(
                Reason::InvalidContent.because(format!("{id} is a {}, not a {kind}", object.kind))
            );
        }
        Ok(object.data.to_vec())
    }

    /// Damage can make an object seem absent or huge. So such an `error` counts as damage, until it
    /// happens again on a store that was empty.
    pub(super) fn unless_damaged(&self, error: Error) -> Error {
        if self.has_earlier_packs {
            Reason::DigestMismatch.caused_by(&error)
        } else {
            error
        }
    }

    fn classify(&self, error: &gix::Error, otherwise: impl Display) -> Error {
        let mut causes = error
            .iter_errors()
            .filter_map(|cause| cause.downcast_ref::<io::Error>());
        if let Some(cause) = causes.find(|cause| NO_ROOM.contains(&cause.kind())) {
            return Reason::LocalFailure
                .caused_by(cause)
                .during("write to the cache");
        }
        if error.is_resource_exhausted() {
            return self.unless_damaged(Limits::too_large(self.limits.bytes));
        }
        Reason::DigestMismatch.caused_by(error).during(otherwise)
    }

    fn path(&self) -> PathBuf {
        self.folder.path.join("objects")
    }

    fn file_sizes(&self) -> Vec<u64> {
        let files = fs::read_dir(self.path().join("pack"))
            .into_iter()
            .flatten()
            .flatten();
        files
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .collect()
    }
}

fn open_objects(path: PathBuf, limits: Limits) -> Result<odb::Handle> {
    cache::private_dir(path.join("pack"))?;
    let options = Options {
        slots: Slots::Given(2 * MAX_PACKS),
        alloc_limit_bytes: limits.bytes.try_into().ok(),
        ..Options::default()
    };
    odb::at_opts(path, Sha1, None, options).map_err(Error::local("open the cache"))
}

fn emptied(path: PathBuf, limits: Limits) -> Result<odb::Handle> {
    cache::remove(&path).map_err(Error::local("empty the cache"))?;
    open_objects(path, limits)
}
