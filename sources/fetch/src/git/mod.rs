//! A git repository as a source.
//!
//! A poll lists the refs that its subscribers follow, once, and downloads what is new to any of
//! them in one shallow pack.

mod checkout;
mod credential_helper;
pub(crate) mod log;
mod origin;
mod refs;
mod resolve;
mod session;
mod store;
mod submodule;
mod transport;
mod verify;
mod working_copy;

use gix::ObjectId;

pub(crate) use self::origin::Origin;
pub use self::working_copy::WorkingCopy;
use self::{origin::OpenOrigin, resolve::ResolvedRef};
use crate::{
    GitRef, Result, Snapshot, Source, Tree,
    rejected::RejectedRevisions,
    remote::{Query, Remote},
    tree::TreeBuilder,
};

pub(crate) struct Repository {
    origin: Origin,
    submodules: bool,
    rejected: RejectedRevisions<ObjectId>,
}

impl Repository {
    pub(crate) fn new(origin: Origin, submodules: bool) -> Self {
        Self {
            origin,
            submodules,
            rejected: RejectedRevisions::new(),
        }
    }
}

impl Remote for Repository {
    fn poll(&mut self, queries: &[Query]) -> Vec<Result<Snapshot>> {
        self.rejected.begin_poll();
        let mut origin = self.origin.open();
        let refs = origin.list(
            queries
                .iter()
                .flat_map(|query| resolve::prefixes(reference(query)))
                .collect(),
        );
        let resolve = |query: &Query| {
            resolve::resolve(reference(query), query.selector.installed.as_deref(), &refs)
        };
        let targets: Vec<_> = queries
            .iter()
            .map(|query| (query, resolve(query)))
            .collect();

        // A pinned commit may not exist, and would fail the others with it.
        let moved: Vec<_> = targets
            .iter()
            .filter(|(query, _)| !matches!(reference(query), GitRef::Commit(_)))
            .filter_map(|(query, target)| {
                target
                    .as_ref()
                    .ok()
                    .filter(|target| unchanged(query, target).is_none())
            })
            .map(|target| target.tip)
            .filter(|tip| self.rejected.get(&tip.commit).is_none())
            .collect();
        if moved.len() > 1
            && let Err(error) = origin.download(&moved)
        {
            tracing::debug!(%error, "fetching the refs one by one");
        }

        let mut known: Vec<_> = queries
            .iter()
            .filter_map(|query| query.last.as_deref().cloned())
            .collect();
        let snapshot_for = |(query, target): (&Query, Result<ResolvedRef>)| {
            let target = target?;
            if let Some(snapshot) = unchanged(query, &target) {
                return Ok(snapshot);
            }
            if let Some(keys) = &query.selector.verify {
                self.rejected.check_or_load(target.tip.commit, || {
                    verify::verify(&mut origin, reference(query), &target, keys)
                })?;
            }
            let revision = target.tip.commit.to_string();
            if let Some(snapshot) = known
                .iter()
                .find(|known| known.revision.as_str() == revision)
            {
                return Ok(snapshot.clone().chosen_as(target.choice));
            }
            let similar = query
                .last
                .as_deref()
                .or(known.last())
                .map(|snapshot| &snapshot.tree);
            let snapshot = self.rejected.check_or_load(target.tip.commit, || {
                load(&mut origin, &target, similar, self.submodules)
            })?;
            known.push(snapshot.clone());
            Ok(snapshot.chosen_as(target.choice))
        };
        targets.into_iter().map(snapshot_for).collect()
    }
}

fn reference(query: &Query) -> &GitRef {
    match &query.selector.source {
        Source::Git { reference, .. } => reference,
        _ => unreachable!("a poller's key includes the kind of its source"),
    }
}

fn unchanged(query: &Query, target: &ResolvedRef) -> Option<Snapshot> {
    query.unchanged(&target.tip.commit.to_string(), &target.choice)
}

fn load(
    origin: &mut OpenOrigin<'_>,
    target: &ResolvedRef,
    similar: Option<&Tree>,
    submodules: bool,
) -> Result<Snapshot> {
    let (options, commit) = (origin.options(), target.tip.commit);
    let (mut builder, checkout) = origin.with_objects(target.tip, |store| {
        let mut builder = TreeBuilder::new(&options, similar)?;
        let checkout = checkout::checkout(store, commit, "", &mut builder)?;
        Ok((builder, checkout))
    })?;
    if submodules {
        // A submodule may be another commit of this very repository.
        let parent = origin.unlock_cache();
        submodule::add_all(parent, &checkout, "", 0, &mut builder)?;
    } else {
        submodule::mark_all_missing(&checkout, &mut builder)?;
    }
    Ok(Snapshot {
        commit: Some(checkout.commit),
        ..Snapshot::new(commit.to_string().into(), builder.finish())
    })
}
