//! The objects whose place a set takes, and how their tools are made to let go without deleting.

pub(crate) mod inventory;
mod parents;

use std::time::Duration;

use kube::api::{DeleteParams, ListParams, Patch, Preconditions, PropagationPolicy};
use lockstep_specs::hub::{patch_params, request};
use serde_json::{Value, json};

pub use self::parents::trackers;
use crate::{
    document::{Id, items},
    error::Error,
    live::Live,
    old_name::{HELM, OldName},
};

/// How often a controller may change the object between our change and its deletion.
const ATTEMPTS: usize = 20;

/// How long other people's finalizers may take.
const DELETION_TIMEOUT: Duration = Duration::from_mins(1);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The finalizers by which the tools delete what they have deployed, each by a part of its name.
const FINALIZERS: [&str; 3] = [
    "finalizers.fluxcd.io",
    "finalizer.argocd.argoproj.io",
    "configsync.gke.io/reconciler",
];

/// An object of another tool that still exists, or a release that Helm still knows.
#[derive(Debug)]
pub struct Predecessor {
    /// Which it is.
    pub name: OldName,
    cluster: Live,
    /// The object, or the Secrets of the release.
    objects: Vec<Value>,
}

impl Predecessor {
    /// There is none once the tool has let go.
    pub async fn find(cluster: &Live, name: &OldName) -> Result<Option<Self>, Error> {
        let objects = match name.id.kind.as_str() {
            HELM => cluster.helm_secrets(&name.id).await?,
            _ => Vec::from_iter(cluster.get(&name.id).await?),
        };
        Ok((!objects.is_empty()).then(|| Self {
            name: name.clone(),
            cluster: cluster.clone(),
            objects,
        }))
    }

    /// The Applications that it has made, if it is an ApplicationSet.
    pub async fn children(&self) -> Result<Vec<OldName>, Error> {
        let Id {
            kind, namespace, ..
        } = &self.name.id;
        if kind != "ApplicationSet" {
            return Ok(Vec::new());
        }
        let mut all = self
            .cluster
            .list("Application", Some(namespace), &ListParams::default())
            .await?;
        all.retain(|it| {
            items(&it["metadata"]["ownerReferences"])
                .iter()
                .any(|owner| owner["uid"] == self.objects[0]["metadata"]["uid"])
        });
        let name_of = |it: &Value| {
            let id = Id::new("Application", namespace, it["metadata"]["name"].as_str()?);
            Some(OldName {
                id,
                ..self.name.clone()
            })
        };
        Ok(all.iter().filter_map(name_of).collect())
    }

    /// Why it cannot be let go now. `together` are those that are let go with it, and
    /// `imported` all of which sets were made.
    pub async fn obstacles(
        &self,
        together: &[OldName],
        imported: &[OldName],
    ) -> Result<Vec<String>, Error> {
        let mut obstacles =
            Vec::from_iter(self.objects.iter().find_map(is_busy).map(str::to_owned));
        if !self.is_only_a_record() {
            let parents =
                parents::of(&self.cluster, &self.name, &self.objects[0], together).await?;
            obstacles.extend(parents.iter().map(|it| format!("is kept by {it}, which could put it back or delete through it: take that over first")));
            if parents.is_empty() {
                let strangers = parents::unaccounted(&self.objects[0], imported);
                obstacles.extend(strangers.iter().map(|Id { kind, name, .. }| format!("has the mark of the {kind} {name}, which may be on another cluster: stop that, and remove the mark")));
            }
            let dependents = parents::dependents(&self.cluster, &self.name.id).await?;
            obstacles.extend(dependents.iter().map(|it| {
                format!("is waited for by {it}, which would stop without it: take that over first")
            }));
        }
        Ok(obstacles
            .iter()
            .map(|why| format!("{} {why}", self.name))
            .collect())
    }

    /// Whether it is Helm's record, which deploys nothing by itself, and which an adoption reads.
    pub fn is_only_a_record(&self) -> bool {
        self.name.id.kind == HELM
    }

    /// Makes the tool forget it. What it has deployed stays.
    pub async fn let_go(&self) -> Result<(), Error> {
        if self.is_only_a_record() {
            return self.hide_from_helm().await;
        }
        self.disown_children().await?;
        for _ in 0..ATTEMPTS {
            match self.disarm_and_delete().await {
                Err(Error::Cluster(error)) if error.is_outdated() => {}
                outcome => return outcome,
            }
        }
        Err(Error::Obstacle(format!("{} keeps changing", self.name)))
    }

    /// The garbage collector orphans only the dependents that it has seen, and deletes the others.
    async fn disown_children(&self) -> Result<(), Error> {
        let patch = Patch::Merge(json!({"metadata": {"ownerReferences": null}}));
        for OldName { id, .. } in self.children().await? {
            if let Some(api) = self.cluster.api(&id.kind, Some(&id.namespace)) {
                request(
                    format!("change {id}"),
                    api.patch(&id.name, &patch_params(), &patch),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// The deletion holds only for the object as it was disarmed.
    async fn disarm_and_delete(&self) -> Result<(), Error> {
        let id = &self.name.id;
        let (Some(api), Some(object)) = (
            self.cluster.api(&id.kind, Some(&id.namespace)),
            self.cluster.get(id).await?,
        ) else {
            return Ok(());
        };
        if let Some(why) = is_busy(&object) {
            return Err(Error::Obstacle(format!("{id} {why}")));
        }
        let patch = Patch::Merge(disarming(&id.kind, &object));
        let disarmed = request(
            format!("change {id}"),
            api.patch(&id.name, &patch_params(), &patch),
        )
        .await?;
        let params = DeleteParams {
            // Its controller may have claimed an Application again, whose finalizer is still armed.
            propagation_policy: (id.kind == "ApplicationSet").then_some(PropagationPolicy::Orphan),
            preconditions: Some(Preconditions {
                resource_version: disarmed.metadata.resource_version,
                uid: disarmed.metadata.uid,
            }),
            ..DeleteParams::default()
        };
        request(format!("delete {id}"), api.delete(&id.name, &params)).await?;
        let gone = async {
            while self.cluster.get(id).await?.is_some() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            Ok(())
        };
        let stays = |_| {
            Error::Obstacle(format!(
                "{id} is still being deleted: look at its finalizers, and repeat the command"
            ))
        };
        tokio::time::timeout(DELETION_TIMEOUT, gone)
            .await
            .map_err(stays)?
    }

    /// Nobody can uninstall the release then, and labelling the Secrets `owner=helm` brings it back.
    async fn hide_from_helm(&self) -> Result<(), Error> {
        let Some(api) = self.cluster.api("Secret", Some(&self.name.id.namespace)) else {
            return Ok(());
        };
        let (params, patch) = (
            patch_params(),
            Patch::Merge(json!({"metadata": {"labels": {"owner": "lockstep"}}})),
        );
        for name in self
            .objects
            .iter()
            .filter_map(|it| it["metadata"]["name"].as_str())
        {
            request(
                format!("change Secret {name}"),
                api.patch_metadata(name, &params, &patch),
            )
            .await?;
        }
        Ok(())
    }
}

fn is_tools_finalizer(finalizer: &Value) -> bool {
    finalizer.as_str().is_some_and(|name| {
        FINALIZERS.iter().any(|it| name.contains(it)) && !name.ends_with("-manager")
    })
}

fn is_busy(object: &Value) -> Option<&'static str> {
    let metadata = &object["metadata"];
    let is_pending = metadata["labels"]["status"]
        .as_str()
        .is_some_and(|it| it.starts_with("pending-"));
    if !object["operation"].is_null() || (object["kind"] == "Secret" && is_pending) {
        Some("is in the middle of a sync: wait for its end")
    } else if !metadata["deletionTimestamp"].is_null()
        && items(&metadata["finalizers"])
            .iter()
            .any(is_tools_finalizer)
    {
        Some("is being deleted, with what it has deployed")
    } else {
        None
    }
}

/// The merge patch after which deleting `object` deletes nothing else, even if its controller gives it
/// a finalizer again.
fn disarming(kind: &str, object: &Value) -> Value {
    let mut patch = match kind {
        "Kustomization" | "HelmRelease" => json!({"spec": {"suspend": true}}),
        "Application" => {
            json!({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}})
        }
        "RootSync" | "RepoSync" => {
            json!({"metadata": {"annotations": {"configsync.gke.io/deletion-propagation-policy": "Orphan"}}})
        }
        _ => json!({}),
    };
    let finalizers = items(&object["metadata"]["finalizers"])
        .iter()
        .filter(|it| !is_tools_finalizer(it));
    patch["metadata"]["finalizers"] = finalizers.cloned().collect();
    patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
    patch
}
