//! The other tool's side of a take-over.

use std::collections::{BTreeMap, btree_map::Entry};

use lockstep_api::{NamespacedName, RootSyncSet};
use lockstep_import::{Live, OldName, Predecessor};

use super::target::Target;
use crate::cli::{Error, fleet::Fleet, output};

pub(super) struct OldTool {
    /// The objects whose place the set takes, each before those that it has made.
    pub(super) names: Vec<OldName>,
    /// Those of them that are still there.
    remaining: Vec<Predecessor>,
    /// The objects of which any set in its namespace was made.
    imported: Vec<OldName>,
}

impl OldTool {
    pub(super) async fn find(fleet: &Fleet, set: &RootSyncSet) -> Result<Self, Error> {
        let (mut names, mut remaining) = (OldName::of(set).map_err(Error::bad_input)?, Vec::new());
        let (mut clusters, mut next) = (BTreeMap::new(), 0);
        while let Some(name) = names.get(next).cloned() {
            next += 1;
            let cluster = match clusters.entry(name.cluster.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(entry) => entry.insert(connect(fleet, set, &name).await?),
            };
            if let Some(found) = Predecessor::find(cluster, &name).await? {
                let mut children = found.children().await?;
                children.retain(|it| !names.contains(it));
                names.extend(children);
                remaining.push(found);
            }
        }
        let neighbours = fleet.sets_in_namespace().await?;
        let imported = neighbours
            .iter()
            .flat_map(|it| OldName::of(it).unwrap_or_default());
        Ok(Self {
            names,
            remaining,
            imported: imported.collect(),
        })
    }

    pub(super) async fn obstacles(&self) -> Result<Vec<String>, Error> {
        let mut all = Vec::new();
        for predecessor in &self.remaining {
            all.extend(predecessor.obstacles(&self.names, &self.imported).await?);
        }
        Ok(all)
    }

    /// A line for each object that it keeps, and that nobody would keep after it.
    pub(super) async fn lacking(&self, targets: &[Target]) -> Result<Vec<String>, Error> {
        let mut all = Vec::new();
        for predecessor in &self.remaining {
            let own = targets
                .iter()
                .filter(|it| predecessor.may_deploy_to(it.members()));
            let own: Vec<_> = own.collect();
            let keys = predecessor.inventory().await?.into_iter();
            let keys = keys.filter(|key| !own.iter().any(|it| it.declares(key)));
            all.extend(
                keys.map(|key| format!("{} has {key}, and the set does not", predecessor.name)),
            );
        }
        Ok(all)
    }

    /// Lets go of those that deploy, or else of those that are only `records`.
    pub(super) async fn let_go(&self, records: bool) -> Result<(), Error> {
        for predecessor in self
            .remaining
            .iter()
            .filter(|it| it.is_only_a_record() == records)
        {
            predecessor.let_go().await?;
            output::print_line(format_args!("{} has let go", predecessor.name))?;
        }
        Ok(())
    }
}

async fn connect(fleet: &Fleet, set: &RootSyncSet, name: &OldName) -> Result<Live, Error> {
    let key = NamespacedName::new(set.clusters_namespace(), &name.cluster);
    let missing = || Error::bad_input(format!("there is no TargetCluster {key}, which has {name}"));
    fleet
        .live(fleet.specs.clusters.get(&key).ok_or_else(missing)?)
        .await
}
