//! Gets an object to a state that an apply alone does not reach.
//!
//! An apply removes only fields that are ours. So a remedy first makes ours what has to go, and
//! then applies: the content still changes in one write. Before either, the server judges the
//! predicted result in a dry run.

use serde_json::{Value, json};

use super::failure::{blamed_fields, blames_old_version, is_immutable};
use crate::{
    client::{ApiError, Client, Request},
    fields::{self, IgnoredField, MANAGER, Obstacle, Ownership},
};

/// Each field that might be in the way costs a dry run.
const MOST_OBSTACLES: usize = 64;

/// A change of ownership after which the server takes the manifest.
pub(super) struct Remedy {
    pub(super) ownership: Ownership,
    /// The object as it will be.
    pub(super) after: Value,
    /// The change to the content, where an apply would get it wrong.
    pub(super) patch: Option<Value>,
    pub(super) warnings: Vec<String>,
}

/// Looks for a remedy by dry runs.
pub(super) struct RemedySearch<'a> {
    pub(super) client: &'a Client,
    pub(super) path: String,
    pub(super) live: &'a Value,
    pub(super) manifest: &'a Value,
    /// The fields that keep their live values, whatever they exclude.
    pub(super) ignored: &'a [IgnoredField],
    /// What the server said to a plain apply, unless it took it.
    pub(super) rejection: Option<&'a ApiError>,
}

impl RemedySearch<'_> {
    /// Starts from `ownership`, and takes as few more fields as will do.
    pub(super) async fn find(&self, mut ownership: Ownership) -> Result<Remedy, ApiError> {
        let names_old_version = self.rejection.is_some_and(blames_old_version);
        if names_old_version {
            ownership.move_to_current_version();
        }
        let remedy = match self.dry_run(ownership.clone()).await {
            Err(error) if !blamed_fields(&error).is_empty() && !is_immutable(&error) => {
                self.clear_the_way(&ownership, error).await?
            }
            result => result?,
        };
        let changes_nothing =
            remedy.patch.is_none() && remedy.ownership == Ownership::of(self.live);
        match self.rejection {
            Some(rejection) if changes_nothing => Err(rejection.clone()),
            _ => Ok(remedy),
        }
    }

    /// Removes undeclared fields, ever farther from the rejected ones, until the server agrees.
    async fn clear_the_way(
        &self,
        ownership: &Ownership,
        error: ApiError,
    ) -> Result<Remedy, ApiError> {
        let blamed = blamed_fields(&error);
        let rejected = fields::predict(self.live, ownership, self.manifest).object;
        let mut obstacles = fields::obstacles(&rejected, ownership, self.manifest, &blamed);
        obstacles.retain(|obstacle| !self.ignored.iter().any(|it| obstacle.overlaps(&it.live)));
        let mut taken = Vec::new();
        for nearest in obstacles.chunk_by(|a, b| a.distance == b.distance) {
            taken.extend(nearest);
            if taken.len() > MOST_OBSTACLES {
                break;
            }
            match self.dry_run(taking(ownership, &taken)).await {
                Ok(remedy) => return self.put_back(ownership, taken, remedy).await,
                // An objection that the removal itself caused must not lead to a recreation.
                Err(rest)
                    if is_immutable(&rest)
                        && blamed_fields(&rest).iter().all(|it| blamed.contains(it)) =>
                {
                    return Err(rest);
                }
                Err(other) if is_verdict(&other) => {}
                Err(other) => return Err(other),
            }
        }
        Err(error)
    }

    /// Leaves each of the `taken` fields alone that turns out not to be in the way.
    async fn put_back(
        &self,
        ownership: &Ownership,
        mut taken: Vec<&Obstacle>,
        mut remedy: Remedy,
    ) -> Result<Remedy, ApiError> {
        for index in (0..taken.len()).rev() {
            let mut fewer = taken.clone();
            fewer.remove(index);
            if fewer.is_empty() {
                break;
            }
            match self.dry_run(taking(ownership, &fewer)).await {
                Ok(milder) => (taken, remedy) = (fewer, milder),
                Err(error) if is_verdict(&error) => {}
                Err(error) => return Err(error),
            }
        }
        for obstacle in taken {
            let owners: Vec<_> = ownership.others_at(&obstacle.path).collect();
            let (pointer, owners) = (&obstacle.pointer, owners.join(" and "));
            if !owners.is_empty() {
                let warning = format!(
                    "{pointer}, set by {owners}, is removed: it excludes what the manifest declares"
                );
                remedy.warnings.push(warning);
            }
        }
        Ok(remedy)
    }

    async fn dry_run(&self, ownership: Ownership) -> Result<Remedy, ApiError> {
        let predicted = fields::predict(self.live, &ownership, self.manifest);
        let mut patch = fields::merge_patch(self.live, &predicted.object);
        patch["metadata"]["uid"] = self.live["metadata"]["uid"].clone();
        if !ownership.is_untracked() {
            patch["metadata"]["managedFields"] = ownership.to_json();
        }
        let request = Request::merge_patch(self.path.clone(), &patch).dry_run();
        let mut after: Value = self.client.send(&request).await?.json()?;
        after["metadata"]["managedFields"] = with_patch_as_apply(&after).to_json();
        // With no record of managers, there is nobody to take a field from.
        let needs_patch = (predicted.empties && may_be_custom(self.live))
            || (self.rejection.is_some() && Ownership::of(self.live).is_untracked());
        Ok(Remedy {
            ownership,
            after,
            patch: needs_patch.then_some(patch),
            warnings: Vec::new(),
        })
    }
}

impl Remedy {
    /// Readies `live` for its apply, provided that it has not changed, and returns it.
    pub(super) async fn prepare(
        &self,
        client: &Client,
        uri: &str,
        live: &Value,
    ) -> Result<Value, ApiError> {
        let Some(mut patch) = self.patch.clone() else {
            return set_ownership(client, uri, live, &self.ownership).await;
        };
        patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        let request = Request::merge_patch(uri.to_owned(), &patch);
        let patched: Value = client.send(&request).await?.json()?;
        set_ownership(client, uri, &patched, &with_patch_as_apply(&patched)).await
    }
}

/// Writes the `managedFields` of `object`, unless it has changed, and returns it.
pub(super) async fn set_ownership(
    client: &Client,
    uri: &str,
    object: &Value,
    ownership: &Ownership,
) -> Result<Value, ApiError> {
    if *ownership == Ownership::of(object) {
        return Ok(object.clone());
    }
    let version = &object["metadata"]["resourceVersion"];
    let patch =
        json!({"metadata": {"resourceVersion": version, "managedFields": ownership.to_json()}});
    client
        .send(&Request::merge_patch(uri.to_owned(), &patch))
        .await?
        .json()
}

/// Whether the object can be a custom resource. The group of a CRD has a dot.
pub(super) fn may_be_custom(object: &Value) -> bool {
    object["apiVersion"]
        .as_str()
        .is_some_and(|it| it.contains('.'))
}

/// The server records our patch as another manager than our applies.
fn with_patch_as_apply(patched: &Value) -> Ownership {
    let mut ownership = Ownership::of(patched);
    ownership.inherit(|manager| manager == MANAGER);
    ownership
}

fn taking(ownership: &Ownership, obstacles: &[&Obstacle]) -> Ownership {
    let mut ownership = ownership.clone();
    for obstacle in obstacles {
        ownership.take(&obstacle.path);
    }
    ownership
}

/// Whether the server judged the content, and did not merely fail.
pub(super) fn is_verdict(error: &ApiError) -> bool {
    matches!(error.code(), Some(400 | 403 | 422)) && !error.is_stale()
}
