//! Reads a cluster on behalf of a set's charts: as the set's account, and within its scope.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures::future::join_all;
use serde_json::Value;

use crate::{
    Cluster, Error, Inherited, Object, ObjectKey, Policy, Reason, Result,
    client::{ApiError, Client, Request, WINDOW},
    cluster::discovery::Served,
    live::owner_of,
    object::{
        marks,
        resource::{Resource, split},
        well_known::{CRD, NAMESPACE},
    },
    plan::scope_violation,
    set::SetLabel,
};

/// One set's view of one cluster. It cannot write.
#[derive(Clone)]
pub struct Reader {
    cluster: Cluster,
    client: Client,
    label: SetLabel,
    policy: Policy,
}

impl Reader {
    pub(crate) fn new(cluster: &Cluster, label: &SetLabel, policy: &Policy) -> Self {
        Self {
            cluster: cluster.clone(),
            client: cluster.client().acting_as(policy.account.clone()),
            label: label.clone(),
            policy: policy.clone(),
        }
    }

    /// Makes `namespace` the set's own, as it is for one release.
    pub fn set_namespace(&mut self, namespace: &str) {
        namespace.clone_into(&mut self.policy.namespace);
    }

    /// The cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The JSON of an object, or without a `name` of a list. Only "not found" gives `None`.
    pub async fn read(
        &self,
        (api_version, kind): (&str, &str),
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Option<Bytes>> {
        let (kind, version) = split(api_version, kind);
        let key = ObjectKey::new(kind.as_pair(), namespace, name.unwrap_or_default());
        let Some((resource, key)) = self.locate(&key, &version).await? else {
            return Ok(None);
        };
        let request = match name {
            Some(_) if resource.namespaced && namespace.is_none() => return Ok(None),
            Some(_) => Request::get(resource.path(&key)),
            None => Request::list(resource.collection(key.namespace.as_deref())),
        };
        self.send(&resource, &key, &request).await
    }

    /// The Secrets that `selector` matches, in one namespace or in all, as far as the set may list them.
    pub async fn secrets(&self, namespace: Option<&str>, selector: &str) -> Result<Vec<Value>> {
        let key = ObjectKey::new(("", "Secret"), namespace, "");
        let Some((resource, key)) = self.locate(&key, "v1").await? else {
            return Ok(Vec::new());
        };
        let request =
            Request::list(resource.collection(namespace)).query("labelSelector", selector);
        let mut list = match self.send(&resource, &key, &request).await {
            Err(error) if is_refusal(&error) => Value::Null,
            answer => parse(answer?)?.unwrap_or_default(),
        };
        Ok(list["items"]
            .as_array_mut()
            .map(std::mem::take)
            .unwrap_or_default())
    }

    /// What the cluster has in the place of `object`.
    pub async fn live(&self, object: &Object) -> Result<Option<Value>> {
        Ok(self
            .find(object, &self.policy.namespace)
            .await?
            .map(|it| it.1))
    }

    /// Whether one of `objects` shows that their chart is deployed. What an uninstall leaves behind
    /// or what comes before an install does not, unless the set has applied it.
    pub async fn any_deployed(&self, objects: &[Object]) -> Result<bool> {
        let is_deployed = |(key, live): (ObjectKey, Value)| {
            let metadata = &live["metadata"];
            let is_left_over = matches!(key.kind.as_pair(), CRD | NAMESPACE)
                || marks::keep_mark(&live).is_some()
                || metadata["annotations"]["helm.sh/hook"].is_string();
            metadata["deletionTimestamp"].is_null()
                && (!is_left_over || owner_of(&live) == Some(&self.label))
        };
        for some in objects.chunks(WINDOW) {
            let found = self.find_all(some, &self.policy.namespace).await?;
            if found.into_iter().any(is_deployed) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What is left to inherit of the Helm release `name` in `namespace`, if any of its `objects` still
    /// shows it. That is nothing once a set has taken it over: the rest may have found another use since.
    pub async fn of_helm_release(
        &self,
        objects: &[Object],
        namespace: &str,
        name: &str,
    ) -> Result<Option<Vec<Inherited>>> {
        let mut inherited = Vec::new();
        for some in objects.chunks(WINDOW) {
            for (key, live) in self.find_all(some, namespace).await? {
                let (metadata, api_version) = (&live["metadata"], live["apiVersion"].as_str());
                let annotations = &metadata["annotations"];
                if owner_of(&live).is_some() && !matches!(key.kind.as_pair(), CRD | NAMESPACE) {
                    return Ok(Some(Vec::new()));
                }
                if annotations["meta.helm.sh/release-name"] == name
                    && annotations["meta.helm.sh/release-namespace"] == namespace
                    && owner_of(&live).is_none()
                    && !marks::is_tracked_beside_helm(&live)
                    && let Some((uid, api_version)) = metadata["uid"].as_str().zip(api_version)
                {
                    let (uid, (_, version)) = (uid.to_owned(), split(api_version, ""));
                    inherited.push(Inherited { key, version, uid });
                }
            }
        }
        Ok((!inherited.is_empty()).then_some(inherited))
    }

    /// An object that the set may not read is none of its business, and a sync would say so.
    async fn find_all(
        &self,
        objects: &[Object],
        namespace: &str,
    ) -> Result<Vec<(ObjectKey, Value)>> {
        let reads: Vec<_> = objects.iter().map(|it| self.find(it, namespace)).collect();
        let found = join_all(reads).await.into_iter();
        let found = found.filter(|it| !it.as_ref().is_err_and(is_refusal));
        found.filter_map(Result::transpose).collect()
    }

    async fn find(&self, object: &Object, namespace: &str) -> Result<Option<(ObjectKey, Value)>> {
        let own = object.key();
        let key = own.within(own.namespace.as_deref().or(Some(namespace)));
        let Some((resource, key)) = self.locate(&key, object.version()).await? else {
            return Ok(None);
        };
        let request = Request::get(resource.path(&key));
        let answer = self.send(&resource, &key, &request).await?;
        Ok(parse(answer)?.map(|live| (key, live)))
    }

    /// Where the kind is served, and `key` without a namespace if the kind has none.
    async fn locate(
        &self,
        key: &ObjectKey,
        version: &str,
    ) -> Result<Option<(Arc<Resource>, ObjectKey)>> {
        match self
            .cluster
            .discovery()
            .locate(&key.kind, version, false)
            .await
        {
            Served::At(resource) => {
                let key = key.within(key.namespace.as_deref().filter(|_| resource.namespaced));
                Ok(Some((resource, key)))
            }
            Served::Pending(_) | Served::Nowhere => Ok(None),
            Served::Unknown(error) => Err(error),
        }
    }

    async fn send(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        request: &Request,
    ) -> Result<Option<Bytes>> {
        if let Some(problem) = scope_violation(key, &self.policy, self.cluster.bounds()) {
            return Err(Error::new(
                Reason::OutOfScope,
                format!("forbidden: {problem}"),
            ));
        }
        match self.client.send(request).await {
            Ok(response) => Ok(Some(response.body)),
            Err(error) if error.is_object_missing() => Ok(None),
            // Any other 404 may be a proxy's, and say nothing about the object.
            Err(error) if error.code() == Some(404) && self.is_gone(resource).await => Ok(None),
            Err(error) => Err(Error::new(error.reason(), error.to_string())),
        }
    }

    async fn is_gone(&self, Resource { kind, version, .. }: &Resource) -> bool {
        let served = self.cluster.discovery().locate(kind, version, true).await;
        matches!(served, Served::Nowhere)
    }
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.reason(), Reason::Forbidden | Reason::OutOfScope)
}

fn parse(json: Option<Bytes>) -> Result<Option<Value>> {
    let parsed = json.map(|json| serde_json::from_slice(&json)).transpose();
    parsed.map_err(|error| ApiError::malformed(&error).during("read an object"))
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
