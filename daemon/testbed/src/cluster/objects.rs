//! Reading and writing objects as JSON.
//!
//! A `kind` is written `Deployment`, or with its group, `Widget.example.com`. A cluster-scoped
//! object has the `namespace` `""`.

use reqwest::Method;
use serde_json::Value;

use super::{
    Cluster,
    discovery::{Resource, items, text},
};
use crate::{condition, eventually, manifest, unique, wait::Patience};

/// The field manager of a write that names none.
const MANAGER: &str = "testbed";

impl Cluster {
    /// Creates a namespace with a [`unique`] name, and returns the name.
    pub async fn create_namespace(&self, prefix: &str) -> String {
        let name = unique(prefix);
        self.apply(&manifest::namespace(&name)).await;
        name
    }

    /// An object, if it exists. `kind` is `Deployment` or `Widget.example.com`, and `namespace`
    /// is `""` for a cluster-scoped object.
    pub async fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let path = self.served(kind).await?.object(namespace, name);
        self.call(Method::GET, &path).found().await.ok()
    }

    /// The objects of a kind in `namespace`, or with `""` in the whole cluster.
    pub async fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        let Some(resource) = self.served(kind).await else {
            return Vec::new();
        };
        let list = self
            .call(Method::GET, &resource.collection(namespace))
            .succeed()
            .await;
        items(&list["items"]).cloned().collect()
    }

    /// Applies an object on the server's side, with force, and returns the result.
    pub async fn apply(&self, object: &Value) -> Value {
        self.apply_as(MANAGER, object).await
    }

    /// Like [`apply`](Self::apply), as the field manager `manager`.
    pub async fn apply_as(&self, manager: &str, object: &Value) -> Value {
        let metadata = &object["metadata"];
        let resource = self.kind_of(object).await;
        let path = resource.object(text(&metadata["namespace"]), text(&metadata["name"]));
        let call = self.call(
            Method::PATCH,
            &format!("{path}?force=true&fieldManager={manager}"),
        );
        call.body("application/apply-patch+yaml", object)
            .succeed()
            .await
    }

    /// Applies the documents of YAML text in order.
    pub async fn apply_yaml(&self, yaml: &str) {
        for object in manifest::parse(yaml) {
            self.apply(&object).await;
        }
    }

    /// Patches an object and returns the result. An array is a JSON patch, an object a merge patch.
    pub async fn patch(&self, kind: &str, namespace: &str, name: &str, patch: &Value) -> Value {
        self.patch_as(MANAGER, kind, namespace, name, patch).await
    }

    /// Like [`patch`](Self::patch), as the field manager `manager`, such as `kubectl-edit`.
    pub async fn patch_as(
        &self,
        manager: &str,
        kind: &str,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Value {
        let url = self.kind(kind).await.object(namespace, name);
        let media = if patch.is_array() {
            "application/json-patch+json"
        } else {
            MERGE_PATCH
        };
        let call = self.call(Method::PATCH, &format!("{url}?fieldManager={manager}"));
        call.body(media, patch).succeed().await
    }

    /// Merges `status` into an object's status, as its controller would.
    pub async fn patch_status(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        status: &Value,
    ) -> Value {
        let path = self.kind(kind).await.object(namespace, name);
        let call = self.call(Method::PATCH, &format!("{path}/status"));
        call.body(MERGE_PATCH, &serde_json::json!({"status": status}))
            .succeed()
            .await
    }

    /// Deletes an object, which must exist, and does not wait for its finalizers.
    pub async fn delete(&self, kind: &str, namespace: &str, name: &str) {
        let path = self.kind(kind).await.object(namespace, name);
        self.call(
            Method::DELETE,
            &format!("{path}?propagationPolicy=Background"),
        )
        .succeed()
        .await;
    }

    /// Waits until an object exists and `wanted` holds for it, and returns it.
    pub async fn wait_for(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Value {
        let mut patience = Patience::new(format!("{kind} {namespace}/{name} to be as wanted"));
        loop {
            match self.get(kind, namespace, name).await {
                Some(object) if wanted(&object) => return object,
                Some(object) => patience.pause(&object.to_string()).await,
                None => patience.pause("it does not exist").await,
            }
        }
    }

    /// Waits until every CRD is established. `kubectl wait` fails on one that has no conditions yet.
    pub async fn wait_for_definitions(&self) {
        eventually("every CRD to be established", async || {
            let all = self.list("CustomResourceDefinition", "").await;
            !all.is_empty()
                && all
                    .iter()
                    .all(|it| condition(&it["status"], "Established")["status"] == "True")
        })
        .await;
    }

    /// Waits until an object no longer exists.
    pub async fn wait_until_gone(&self, kind: &str, namespace: &str, name: &str) {
        let mut patience = Patience::new(format!("{kind} {namespace}/{name} to be gone"));
        while let Some(object) = self.get(kind, namespace, name).await {
            patience.pause(&object.to_string()).await;
        }
    }

    /// A kind with a group may belong to a CRD that does not exist. One without must be served,
    /// or a misspelt kind would pass for an absent object.
    async fn served(&self, kind: &str) -> Option<Resource> {
        if kind.contains('.') {
            self.find_kind(kind).await
        } else {
            Some(self.kind(kind).await)
        }
    }
}

pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
