//! The other tools' objects on a cluster.

use std::fmt;

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
    discovery,
};
use lockstep_api::Tool;
use lockstep_release::HelmRelease;
use lockstep_render::ReleaseName;
use lockstep_specs::hub::request;
use serde_json::{Value, json};

use crate::{
    argo::{SECRET_TYPE, SETTINGS},
    document::{Document, Id},
    error::Error,
};

/// The API groups of the tools, and of those that install them.
const GROUPS: [&str; 10] = [
    "argoproj.io",
    "configsync.gke.io",
    "fluxcd.controlplane.io",
    "helm.toolkit.fluxcd.io",
    "image.toolkit.fluxcd.io",
    "kpt.dev",
    "kustomize.toolkit.fluxcd.io",
    "notification.toolkit.fluxcd.io",
    "source.extensions.fluxcd.io",
    "source.toolkit.fluxcd.io",
];

/// A cluster on which another tool runs.
#[derive(Clone)]
pub struct Live {
    client: Client,
    /// The kinds of the tools that it serves.
    resources: Vec<ApiResource>,
}

impl Live {
    /// Finds out which tools the cluster has.
    pub async fn connect(client: Client) -> Result<Self, Error> {
        let served = request("list the API groups", client.list_api_groups()).await?;
        let core = |kind| ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", kind));
        let mut resources = vec![core("Secret"), core("ConfigMap")];
        for group in served
            .groups
            .iter()
            .filter(|it| GROUPS.contains(&&*it.name))
        {
            let group = request(
                format!("list the kinds of {}", group.name),
                discovery::group(&client, &group.name),
            )
            .await?;
            resources.extend(
                group
                    .resources_by_stability()
                    .into_iter()
                    .map(|(resource, _)| resource),
            );
        }
        Ok(Self { client, resources })
    }

    /// There is none for a kind that the cluster does not serve.
    pub(crate) fn api(&self, kind: &str, namespace: Option<&str>) -> Option<Api<DynamicObject>> {
        let resource = self.resources.iter().find(|it| it.kind == kind)?;
        Some(match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        })
    }

    pub(crate) async fn get(&self, id: &Id) -> Result<Option<Value>, Error> {
        let Some(api) = self.api(&id.kind, Some(&id.namespace)) else {
            return Ok(None);
        };
        Ok(request(format!("read {id}"), api.get_opt(&id.name))
            .await?
            .map(|it| json!(it)))
    }

    pub(crate) async fn list(
        &self,
        kind: &str,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Vec<Value>, Error> {
        let (Some(api), Some(resource)) = (
            self.api(kind, namespace),
            self.resources.iter().find(|it| it.kind == kind),
        ) else {
            return Ok(Vec::new());
        };
        let list = request(format!("list {kind}s"), api.list(params)).await?;
        // The items of a list of built-in objects come without their kind.
        let whole = |item| {
            let mut item = json!(item);
            (item["apiVersion"], item["kind"]) = (json!(resource.api_version), json!(kind));
            item
        };
        Ok(list.into_iter().map(whole).collect())
    }

    /// The tools' own objects, and the Secrets and the settings of Argo CD.
    pub(crate) async fn documents(&self) -> Result<Vec<Document>, Error> {
        let (mut all, everything) = (Vec::new(), ListParams::default());
        for resource in self
            .resources
            .iter()
            .filter(|it| Tool::of_kind(&it.group, &it.kind).is_some())
        {
            all.extend(self.list(&resource.kind, None, &everything).await?);
        }
        if all.iter().any(|it| {
            it["apiVersion"]
                .as_str()
                .is_some_and(|it| it.starts_with("argoproj.io/"))
        }) {
            all.extend(
                self.list("Secret", None, &everything.clone().labels(SECRET_TYPE))
                    .await?,
            );
            all.extend(
                self.list(
                    "ConfigMap",
                    None,
                    &everything.fields(&format!("metadata.name={SETTINGS}")),
                )
                .await?,
            );
        }
        Ok(all.into_iter().filter_map(Document::new).collect())
    }

    /// The Secrets in which Helm keeps the release `id`.
    pub(crate) async fn helm_secrets(&self, id: &Id) -> Result<Vec<Value>, Error> {
        let params = ListParams::default().labels(&format!("owner=helm,name={}", id.name));
        self.list("Secret", Some(&id.namespace), &params).await
    }

    pub(crate) async fn helm_release(&self, id: &Id) -> Result<Option<HelmRelease>, Error> {
        let name = ReleaseName {
            namespace: id.namespace.clone(),
            name: id.name.clone(),
        };
        Ok(HelmRelease::read(&self.helm_secrets(id).await?, &name)?)
    }
}

impl fmt::Debug for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live").finish_non_exhaustive()
    }
}
