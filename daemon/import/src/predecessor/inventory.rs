//! What another tool says that it has deployed.

use lockstep_api::Tool;
use lockstep_model::ObjectKey;
use serde_json::Value;

use super::Predecessor;
use crate::{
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
}

/// The objects in the status of a Kustomization or an Application.
pub(super) fn listed_in(object: &Value) -> Vec<ObjectKey> {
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
