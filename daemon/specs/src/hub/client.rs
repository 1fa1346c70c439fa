//! Requests to the hub, each with a time limit and an error that names what was tried.

use std::{fmt, time::Duration};

use http::header::{ACCEPT, CONTENT_TYPE};
use kube::{
    Api, Client,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
        PostParams, Preconditions,
    },
};
use lockstep_api::{API_VERSION, GROUP, NamespacedName, ResourceSpec, VERSION};
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::OwnCluster;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Not `lockstep`: a set may itself be a member of another, whose fields these writes are not.
const MANAGER: &str = "lockstep-hub";

/// A connection to the hub.
#[derive(Clone)]
pub struct Hub {
    /// The client, for the requests that have no method here.
    pub client: Client,
    /// The hub as a cluster to apply to.
    pub as_target: OwnCluster,
}

/// A request to the hub has failed.
#[derive(Debug, thiserror::Error)]
#[error("{action}")]
pub struct HubError {
    action: String,
    #[source]
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{1}")]
    Refused(u16, String),
    #[error(
        "the cluster lacks Lockstep's CRDs. To make it a hub, run \
         `lockstep crds | kubectl apply --server-side -f -`; for a daemon that runs from a folder, \
         give --server or --config"
    )]
    NoDefinitions,
    #[error("the object has changed meanwhile")]
    FailedTest,
    #[error("the hub gave no answer in {REQUEST_TIMEOUT:?}")]
    Silent,
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl HubError {
    /// `action` has failed through `cause`.
    pub fn new(
        action: impl fmt::Display,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self {
            action: action.to_string(),
            cause: Cause::Other(cause.into()),
        }
    }

    pub(super) fn of_request(action: impl fmt::Display, error: kube::Error) -> Self {
        let cause = match error {
            // A missing object is answered with its name, and a missing resource without one.
            kube::Error::Api(status)
                if status.code == 404
                    && status.details.as_ref().is_none_or(|it| it.name.is_empty()) =>
            {
                Cause::NoDefinitions
            }
            // An object that is invalid is answered with the fields at fault, and a JSON patch whose
            // `test` does not hold without any.
            kube::Error::Api(status)
                if status.code == 422
                    && status
                        .details
                        .as_ref()
                        .is_none_or(|it| it.causes.is_empty()) =>
            {
                Cause::FailedTest
            }
            kube::Error::Api(status) => Cause::Refused(status.code, status.message),
            other => Cause::Other(other.into()),
        };
        Self {
            action: action.to_string(),
            cause,
        }
    }

    /// Whether the object has changed or gone since the request was decided on.
    pub fn is_outdated(&self) -> bool {
        matches!(self.cause, Cause::Refused(404 | 409, _) | Cause::FailedTest)
    }

    /// The status code with which the hub refused the request.
    pub fn code(&self) -> Option<u16> {
        match self.cause {
            Cause::Refused(code, _) => Some(code),
            _ => None,
        }
    }
}

/// Waits for the answer to `call` no longer than the limit.
pub async fn request<T>(
    action: impl fmt::Display,
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, HubError> {
    match tokio::time::timeout(REQUEST_TIMEOUT, Box::pin(call)).await {
        Ok(answer) => answer.map_err(|error| HubError::of_request(action, error)),
        Err(_) => Err(HubError {
            action: action.to_string(),
            cause: Cause::Silent,
        }),
    }
}

impl Hub {
    /// Prepares a client, and sends nothing yet.
    pub fn new(config: kube::Config) -> Self {
        Self {
            as_target: config.clone().into(),
            client: lockstep_transport::kube_client(config),
        }
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// One object, if it exists.
    pub async fn get<S: ResourceSpec>(
        &self,
        key: &NamespacedName,
    ) -> Result<Option<Value>, HubError> {
        let api = self.api::<S>(Some(&key.namespace));
        match request(format!("read {} {key}", S::KIND), api.get(&key.name)).await {
            Ok(object) => Ok(Some(to_json(object))),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The objects of one namespace, or of all.
    pub async fn list<S: ResourceSpec>(
        &self,
        namespace: Option<&str>,
    ) -> Result<Vec<Value>, HubError> {
        let (api, all) = (self.api::<S>(namespace), ListParams::default());
        let list = request(format!("list {}s", S::KIND), api.list(&all)).await?;
        Ok(list.into_iter().map(to_json).collect())
    }

    /// Merges `patch` into an object. The hub answers 409 if that is no longer at `version`.
    pub async fn merge<S: ResourceSpec>(
        &self,
        key: &NamespacedName,
        version: &str,
        mut patch: Value,
    ) -> Result<(), HubError> {
        patch["metadata"]["resourceVersion"] = version.into();
        let api = self.api::<S>(Some(&key.namespace));
        let (params, patch) = (patch_params(), Patch::Merge(patch));
        let call = api.patch_metadata(&key.name, &params, &patch);
        request(format!("change {} {key}", S::KIND), call)
            .await
            .map(drop)
    }

    /// Creates an object, or replaces the one whose resource version `manifest` has.
    pub(crate) async fn put<S: ResourceSpec>(
        &self,
        key: &NamespacedName,
        manifest: Value,
    ) -> Result<(), HubError> {
        let (api, action) = (
            self.api::<S>(Some(&key.namespace)),
            format!("write {} {key}", S::KIND),
        );
        let object: DynamicObject =
            serde_json::from_value(manifest).map_err(|it| HubError::new(&action, it))?;
        let params = PostParams {
            field_manager: Some(MANAGER.into()),
            ..PostParams::default()
        };
        match object.metadata.resource_version {
            Some(_) => request(action, api.replace(&key.name, &params, &object)).await,
            None => request(action, api.create(&params, &object)).await,
        }
        .map(drop)
    }

    /// Deletes an object, if it still has this UID.
    pub(crate) async fn delete<S: ResourceSpec>(
        &self,
        key: &NamespacedName,
        uid: Option<String>,
    ) -> Result<(), HubError> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid,
            resource_version: None,
        });
        let api = self.api::<S>(Some(&key.namespace));
        request(
            format!("delete {} {key}", S::KIND),
            api.delete(&key.name, &params),
        )
        .await
        .map(drop)
    }

    /// Replaces the status of an object, if this field of its metadata still has this value.
    pub async fn put_status<S: ResourceSpec>(
        &self,
        key: &NamespacedName,
        (field, value): (&str, &str),
        status: &impl Serialize,
    ) -> Result<(), HubError> {
        let (namespace, name) = (&key.namespace, &key.name);
        let object = format!(
            "/apis/{API_VERSION}/namespaces/{namespace}/{}/{name}",
            S::PLURAL
        );
        let patch = json!([
            {"op": "test", "path": format!("/metadata/{field}"), "value": value},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let call = http::Request::patch(format!("{object}/status?fieldManager={MANAGER}"))
            .header(CONTENT_TYPE, "application/json-patch+json")
            .header(
                ACCEPT,
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            )
            .body(patch.to_string().into_bytes());
        let send = async {
            self.client
                .request::<IgnoredAny>(call.map_err(kube::Error::HttpError)?)
                .await
        };
        request(format!("write the status of {} {key}", S::KIND), send)
            .await
            .map(drop)
    }

    pub(super) fn api<S: ResourceSpec>(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk(GROUP, VERSION, S::KIND);
        let resource = ApiResource::from_gvk_with_plural(&kind, S::PLURAL);
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        }
    }
}

/// The parameters of every patch to the hub.
pub fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(MANAGER.into()),
        ..PatchParams::default()
    }
}

/// Without the bookkeeping, which is often most of an object.
pub(super) fn to_json(mut object: DynamicObject) -> Value {
    object.metadata.managed_fields = None;
    if let Some(annotations) = &mut object.metadata.annotations {
        annotations.remove(lockstep_api::LAST_APPLIED);
    }
    json!(object)
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").finish_non_exhaustive()
    }
}
