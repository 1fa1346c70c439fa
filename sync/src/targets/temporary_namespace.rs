//! A namespace that is made for one set, and goes with it. It is no member: a label says whose it is.

use serde_json::{Value, json};

use super::Target;
use crate::{
    Error, ObjectKey, Reason, Result,
    client::{Client, Request},
    escape::escape,
    object::well_known::NAMESPACE,
};

const LABEL: &str = "lockstep.dev/temporary-for";
const NAMESPACES: &str = "/api/v1/namespaces";

impl Target {
    /// Makes the set's temporary namespace, if it is to have one and has none yet.
    pub async fn make_temporary_namespace(&self) -> Result<()> {
        if !self.policy.temporary_namespace {
            return Ok(());
        }
        let (client, name, own) = (
            self.client_of_account(),
            &self.policy.namespace,
            self.inventory.label(),
        );
        let refuse = |reason, why| {
            Err(Error::about(
                reason,
                "create",
                &ObjectKey::new(NAMESPACE, None, name),
                why,
            ))
        };
        let namespaces = &self.view.cluster.bounds().namespaces;
        if !namespaces.is_empty() && !namespaces.contains(name) {
            return refuse(
                Reason::OutOfScope,
                "it is not among the TargetCluster's namespaces",
            );
        }
        let found = client.get(format!("{NAMESPACES}/{}", escape(name))).await;
        match found.map_err(|error| error.during(format_args!("read namespace {name}")))? {
            Some(it) if it["metadata"]["labels"][LABEL] != **own => refuse(
                Reason::OwnershipConflict,
                "it exists, and was not made for this set",
            ),
            Some(it) if it["metadata"]["deletionTimestamp"].is_string() => {
                refuse(Reason::Terminating, "it is still being deleted")
            }
            Some(_) => Ok(()),
            None => {
                let metadata = json!({"name": name, "labels": {LABEL: own}});
                let namespace =
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
                let created = client
                    .send(&Request::create(NAMESPACES.to_owned(), &namespace))
                    .await;
                created
                    .map(drop)
                    .map_err(|error| error.during(format_args!("create namespace {name}")))
            }
        }
    }

    /// Deletes all that were made for the set, under whatever name. Returns whether every member goes with them.
    pub(super) async fn delete_temporary_namespaces(&self) -> Result<bool> {
        let (client, own) = (
            self.client_of_account(),
            format!("{LABEL}={}", self.inventory.label()),
        );
        let list = Request::list(NAMESPACES.to_owned()).query("labelSelector", &own);
        let listed = client.send(&list).await.and_then(|it| it.json::<Value>());
        let listed = listed.map_err(|error| error.during("list the set's namespaces"))?;
        let mut names = Vec::new();
        for metadata in listed["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| &it["metadata"])
        {
            let name = metadata["name"].as_str().unwrap_or_default();
            let delete = Request::delete(
                format!("{NAMESPACES}/{}", escape(name)),
                &json!({"uid": metadata["uid"]}),
            );
            if metadata["deletionTimestamp"].is_null() {
                client
                    .send(&delete)
                    .await
                    .map_err(|error| error.during(format_args!("delete namespace {name}")))?;
            }
            names.push(name);
        }
        let mut members = self.inventory.entries().keys();
        Ok(members.all(|it| {
            it.namespace
                .as_deref()
                .is_some_and(|it| names.contains(&it))
        }))
    }

    fn client_of_account(&self) -> Client {
        self.view
            .cluster
            .client()
            .acting_as(self.policy.account.clone())
    }
}
