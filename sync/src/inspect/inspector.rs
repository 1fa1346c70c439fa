//! Reads what lies around a member: its pods, its events, its storage class and its logs.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Object, ObjectKey,
    client::{ApiError, Client, Request},
    escape::escape,
    health::status::{items, text},
    object::resource::Resource,
};

const LOG_LINES: &str = "20";
const LOG_BYTES: &str = "16384";

/// Makes the requests about one member, as the account of its set.
pub(crate) struct Inspector {
    pub(crate) client: Client,
    pub(crate) resource: Arc<Resource>,
    pub(crate) key: ObjectKey,
    /// Whether requests must stay inside the member's namespace.
    pub(crate) confined: bool,
}

impl Inspector {
    pub(crate) async fn object(&self) -> Result<Option<Value>, ApiError> {
        self.client.get(self.resource.path(&self.key)).await
    }

    /// The pods of the present template of `workload`, and what controls them. Older pods do not
    /// count: the release that mends a crash loop starts beside it.
    pub(crate) async fn pods(
        &self,
        workload: &Value,
    ) -> Result<(Option<Value>, Vec<Value>), ApiError> {
        let kind = self.key.kind.kind.as_str();
        let mut replica_set = None;
        if kind == "Deployment" {
            let sets = self.children(workload, "/apis/apps/v1", "replicasets");
            let mut sets = sets.await?.into_iter();
            replica_set = sets.find(|set| bare_template(set) == bare_template(workload));
            if replica_set.is_none() {
                return Ok((None, Vec::new()));
            }
        }
        let owner = replica_set.as_ref().unwrap_or(workload);
        let mut pods = self.children(owner, "/api/v1", "pods").await?;
        pods.retain(|pod| {
            let labels = &pod["metadata"]["labels"];
            match kind {
                "StatefulSet" => {
                    labels["controller-revision-hash"] == workload["status"]["updateRevision"]
                }
                "DaemonSet" => {
                    labels["pod-template-generation"]
                        == workload["metadata"]["annotations"]
                            ["deprecated.daemonset.template.generation"]
                }
                _ => true,
            }
        });
        Ok((replica_set, pods))
    }

    /// The objects that `owner` controls, but for those that are being deleted.
    async fn children(
        &self,
        owner: &Value,
        root: &str,
        plural: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let request = Request::list(self.collection(root, plural))
            .query("labelSelector", &selector_of(owner));
        let mut children = self.list(&request).await?;
        children.retain(|child| {
            let metadata = &child["metadata"];
            let mut owners = items(&metadata["ownerReferences"]);
            metadata["deletionTimestamp"].is_null()
                && owners.any(|it| it["uid"] == owner["metadata"]["uid"])
        });
        Ok(children)
    }

    /// The events of `object`, of the type `Warning` or `Normal`.
    pub(crate) async fn events(&self, object: &Value, kind: &str) -> Result<Vec<Value>, ApiError> {
        let uid = text(&object["metadata"]["uid"]);
        let request = Request::list(self.collection("/api/v1", "events")).query(
            "fieldSelector",
            &format!("involvedObject.uid={uid},type={kind}"),
        );
        self.list(&request).await
    }

    /// Whether a claim is left unbound on purpose until a pod uses it.
    pub(crate) async fn awaits_consumer(&self, claim: &Value) -> Result<bool, ApiError> {
        let class = text(&claim["spec"]["storageClassName"]);
        if class.is_empty() || !text(&claim["spec"]["volumeName"]).is_empty() {
            return Ok(false);
        }
        if !self.confined {
            let path = format!("/apis/storage.k8s.io/v1/storageclasses/{}", escape(class));
            match self.client.get(path).await {
                Ok(class) => {
                    let waits = |it: Value| it["volumeBindingMode"] == "WaitForFirstConsumer";
                    return Ok(class.is_some_and(waits));
                }
                Err(error) if error.code() == Some(403) => {}
                Err(error) => return Err(error),
            }
        }
        // An account that may not read classes can still read the volume controller's event.
        let events = self.events(claim, "Normal").await?;
        Ok(events
            .iter()
            .any(|it| it["reason"] == "WaitForFirstConsumer"))
    }

    /// The Secrets that `pod` uses, as far as the account may read them. Another tool may have made them.
    pub(crate) async fn secrets_of(&self, pod: &Value) -> Result<Vec<Object>, ApiError> {
        let (mut names, mut secrets) = (BTreeSet::new(), Vec::new());
        collect_secret_names(&pod["spec"], &mut names);
        for name in names {
            let path = format!("{}/{}", self.collection("/api/v1", "secrets"), escape(name));
            match self.client.get(path).await {
                Ok(secret) => {
                    secrets.extend(secret.and_then(|it: Value| Object::new(&it, "").ok()));
                }
                Err(error) if error.code() == Some(403) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(secrets)
    }

    /// The end of a container's log.
    pub(crate) async fn log(
        &self,
        pod: &str,
        container: &str,
        previous: bool,
    ) -> Result<String, ApiError> {
        let path = format!("{}/{}/log", self.collection("/api/v1", "pods"), escape(pod));
        let request = Request::get(path)
            .query("container", container)
            .query("previous", &previous.to_string())
            .query("tailLines", LOG_LINES)
            .query("limitBytes", LOG_BYTES);
        let response = self.client.send(&request).await?;
        Ok(String::from_utf8_lossy(&response.body).into_owned())
    }

    async fn list(&self, request: &Request) -> Result<Vec<Value>, ApiError> {
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<Value>>,
        }
        let list: List = self.client.send(request).await?.json()?;
        Ok(list.items.unwrap_or_default())
    }

    /// The events of a cluster-scoped object are kept in `default`.
    fn collection(&self, root: &str, plural: &str) -> String {
        let namespace = self.key.namespace.as_deref().unwrap_or("default");
        format!("{root}/namespaces/{}/{plural}", escape(namespace))
    }
}

/// Those in variables, in volumes and in projected volumes.
fn collect_secret_names<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
    for (field, value) in value.as_object().into_iter().flatten() {
        if matches!(&**field, "secret" | "secretRef" | "secretKeyRef") {
            names.extend(value["name"].as_str().or(value["secretName"].as_str()));
        }
        collect_secret_names(value, names);
    }
    items(value).for_each(|item| collect_secret_names(item, names));
}

/// A selector that all of a workload's children match. Their owner tells them from the rest.
fn selector_of(workload: &Value) -> String {
    let selector = &workload["spec"]["selector"];
    let labels = selector.get("matchLabels").unwrap_or(selector).as_object();
    let pairs = labels.into_iter().flatten();
    let pairs = pairs.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?)));
    pairs.collect::<Vec<_>>().join(",")
}

/// A pod template without the one label that a Deployment adds for its ReplicaSet.
fn bare_template(workload: &Value) -> Value {
    let mut template = workload["spec"]["template"].clone();
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.remove("pod-template-hash");
    }
    template
}
