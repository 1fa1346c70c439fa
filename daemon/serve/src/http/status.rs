//! The status API: sets, clusters and generators, shaped as the hub's resources are.

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use lockstep_api::{
    API_VERSION, Metadata, NamespacedName, ResourceSpec, RootSyncSetSpec, RootSyncSetStatus,
    SetGeneratorSpec, SetView, TargetCluster, TargetClusterStatus,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{App, blocking};

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/sets", get(sets))
        .route("/sets/{namespace}/{name}", get(set))
        .route("/clusters", get(clusters))
        .route("/generators", get(generators))
        .fallback(async || refusal(StatusCode::NOT_FOUND, "the API has no such route"))
}

/// An answer that says in `error` why there is no other.
pub(super) fn refusal(code: StatusCode, why: &str) -> Response {
    (code, Json(json!({ "error": why }))).into_response()
}

#[derive(Serialize)]
struct List<T> {
    items: Vec<T>,
    /// Why the newest configuration is not the one in use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Set {
    api_version: &'static str,
    kind: &'static str,
    metadata: Metadata,
    /// A set that is refused has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Value>,
    status: RootSyncSetStatus,
}

#[derive(Serialize)]
struct Cluster<'a> {
    #[serde(flatten)]
    cluster: &'a TargetCluster,
    status: &'a TargetClusterStatus,
}

impl Set {
    fn of(view: &SetView) -> Self {
        let of_key = || Metadata {
            name: view.key.name.clone(),
            namespace: view.key.namespace.clone(),
            generation: view.generation,
            ..Metadata::default()
        };
        Self {
            api_version: API_VERSION,
            kind: RootSyncSetSpec::KIND,
            metadata: view
                .set
                .as_ref()
                .map_or_else(of_key, |set| set.metadata.clone()),
            spec: view.set.as_ref().map(|set| redacted(&set.spec)),
            status: view.status(),
        }
    }
}

fn redacted(spec: &RootSyncSetSpec) -> Value {
    let mut spec = json!(spec);
    redact_urls(&mut spec);
    spec
}

async fn sets(State(App { store, .. }): State<App>) -> Response {
    blocking(move || {
        let items = store.sets().iter().map(|view| Set::of(view)).collect();
        Json(List {
            items,
            problems: store.problems(),
        })
    })
    .await
}

async fn set(State(app): State<App>, Path(key): Path<NamespacedName>) -> Response {
    match app.store.set(&key) {
        Some(view) => Json(Set::of(&view)).into_response(),
        None => refusal(StatusCode::NOT_FOUND, &format!("there is no set {key}")),
    }
}

async fn clusters(State(app): State<App>) -> Response {
    let views = app.store.clusters();
    let items = views.iter().map(|view| Cluster {
        cluster: &view.cluster,
        status: &view.status,
    });
    Json(List {
        items: items.collect(),
        problems: app.store.problems(),
    })
    .into_response()
}

async fn generators(State(App { store, .. }): State<App>) -> Response {
    let item = |(key, status)| json!({"apiVersion": API_VERSION, "kind": SetGeneratorSpec::KIND, "metadata": key, "status": status});
    Json(List {
        items: store.generators().into_iter().map(item).collect(),
        problems: store.problems(),
    })
    .into_response()
}

/// Blanks the credentials that a user may have typed into the URLs of a set's `spec`.
pub fn redact_urls(spec: &mut Value) {
    let sources = [
        "/source/git/url",
        "/source/oci/url",
        "/source/helm/url",
        "/build/helm/chart/url",
    ];
    redact(spec, &sources);
    for wave in items(spec, "/rollout/waves") {
        for check in items(wave, "/checks") {
            redact(check, &["/prometheus/address", "/webhook/url"]);
        }
    }
}

fn items<'a>(object: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object
        .pointer_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

fn redact(object: &mut Value, urls: &[&str]) {
    for at in urls {
        if let Some(Value::String(url)) = object.pointer_mut(at) {
            *url = lockstep_fetch::redact_url(url).into_owned();
        }
    }
}
