//! What another tool says that it has deployed.

use lockstep_api::Tool;
use lockstep_model::ObjectKey;
use serde_json::Value;

use super::Predecessor;
use crate::{
    argo::TRACKING_ID,
    document::{Id, items},
    error::Error,
};

impl Predecessor {
    /// The objects that it keeps, but for the tools' own. Those of a Helm release are not among them,
    /// as a comparison finds these itself.
    pub async fn inventory(&self) -> Result<Vec<ObjectKey>, Error> {
        let Id {
            kind,
            namespace,
            name,
        } = &self.name.id;
        let mut keys = match kind.as_str() {
            "RootSync" | "RepoSync" => {
                let group = self
                    .cluster
                    .get(&Id::new("ResourceGroup", namespace, name))
                    .await?
                    .unwrap_or_default();
                items(&group["spec"]["resources"])
                    .iter()
                    .filter_map(key_of)
                    .collect()
            }
            "Kustomization" | "Application" => listed_in(&self.objects[0]),
            _ => Vec::new(),
        };
        keys.retain(|key| Tool::of_kind(&key.kind.group, &key.kind.kind).is_none());
        Ok(keys)
    }

    /// Whether its inventory may be of the cluster that has objects with this `metadata`. The
    /// Applications of an ApplicationSet list the same objects, each on a cluster of its own.
    pub fn may_deploy_to<'a>(&self, mut metadata: impl Iterator<Item = &'a Value>) -> bool {
        let Id {
            kind,
            namespace,
            name,
        } = &self.name.id;
        let names = [name.clone(), format!("{namespace}_{name}")];
        let has_mark = |metadata: &Value| {
            // The label that Argo CD tracks by can have any name.
            let labels = metadata["labels"]
                .as_object()
                .into_iter()
                .flat_map(|it| it.values());
            let marks = labels.chain([&metadata["annotations"][TRACKING_ID]]);
            let mut marks = marks.filter_map(|it| it.as_str()?.split(':').next());
            marks.any(|mark| names.iter().any(|it| it == mark))
        };
        let is_generated = kind == "Application"
            && !items(&self.objects[0]["metadata"]["ownerReferences"]).is_empty();
        !is_generated || metadata.any(has_mark)
    }
}

/// The objects in the status of a Kustomization or an Application.
pub fn listed_in(object: &Value) -> Vec<ObjectKey> {
    let of_flux = items(&object["status"]["inventory"]["entries"])
        .iter()
        .filter_map(|entry| {
            let (namespace, rest) = entry["id"].as_str()?.split_once('_')?;
            let mut parts = rest.rsplitn(3, '_');
            let (kind, group, name) = (
                parts.next()?,
                parts.next()?,
                parts.next()?.replace("__", ":"),
            );
            Some(ObjectKey::new(
                (group, kind),
                Some(namespace).filter(|it| !it.is_empty()),
                &name,
            ))
        });
    let of_argo = items(&object["status"]["resources"]).iter();
    let of_argo = of_argo.filter(|it| it["hook"] != true && it["requiresPruning"] != true);
    of_flux.chain(of_argo.filter_map(key_of)).collect()
}

fn key_of(entry: &Value) -> Option<ObjectKey> {
    let kind = (
        entry["group"].as_str().unwrap_or_default(),
        entry["kind"].as_str()?,
    );
    let namespace = entry["namespace"].as_str().filter(|it| !it.is_empty());
    Some(ObjectKey::new(kind, namespace, entry["name"].as_str()?))
}
