//! The status API: sets, clusters and generators, shaped as the hub's resources are.

use axum::{
    Extension, Json, Router,
    extract::{Path, Query, Request, State, rejection::QueryRejection},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use lockstep_api::{
    API_VERSION, Metadata, NamespacedName, ResourceSpec, RootSyncSetSpec, RootSyncSetStatus,
    SetGeneratorSpec, SetView, TargetCluster, TargetClusterSpec, TargetClusterStatus,
};
use lockstep_status::inspection::DiffRequest;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    blocking,
    guard::Viewer,
    rights::Right,
    site::{App, Denial},
};

type Answer = Result<Response, Denial>;

pub(super) fn routes(app: &App) -> Router<App> {
    Router::new()
        .route("/sets", get(sets))
        .route("/sets/{namespace}/{name}", get(set))
        .route("/sets/{namespace}/{name}/diff", get(diff))
        .route("/clusters", get(clusters))
        .route("/generators", get(generators))
        .fallback(async || refusal(StatusCode::NOT_FOUND, "the API has no such route"))
        .layer(middleware::from_fn_with_state(app.clone(), require_bearer))
}

async fn require_bearer(State(app): State<App>, mut request: Request, next: Next) -> Answer {
    let Some(viewer) = app.site.guard.bearer(request.headers()).await? else {
        return Ok(unauthorized());
    };
    app.require_fleet()?;
    request.extensions_mut().insert(viewer);
    Ok(next.run(request).await)
}

/// Lets only those pass who may see every set.
pub(super) async fn require_whole_fleet(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Answer {
    let Some(viewer) = app.site.guard.bearer(request.headers()).await? else {
        return Ok(unauthorized());
    };
    if !app.site.rights.allow(&viewer, Right::SEE_ALL).await? {
        return Err(Denial::Forbidden(
            "this is about the sets of every namespace",
        ));
    }
    Ok(next.run(request).await)
}

fn unauthorized() -> Response {
    let refusal = refusal(
        StatusCode::UNAUTHORIZED,
        "the API token is missing or wrong",
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

/// An answer that says in `error` why there is no other.
fn refusal(code: StatusCode, why: &str) -> Response {
    (code, Json(json!({ "error": why }))).into_response()
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        refusal(self.status(), &self.to_string())
    }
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

async fn sets(State(app): State<App>, Extension(viewer): Extension<Viewer>) -> Answer {
    let views = app
        .site
        .rights
        .listed::<RootSyncSetSpec, _>(&viewer, app.store.sets(), |it| &it.key.namespace)
        .await?;
    let problems = app.problems(&viewer).await?;
    Ok(blocking(move || {
        let items = views.iter().map(|view| Set::of(view)).collect();
        Json(List { items, problems })
    })
    .await)
}

async fn set(
    State(app): State<App>,
    Extension(viewer): Extension<Viewer>,
    Path(key): Path<NamespacedName>,
) -> Answer {
    Ok(Json(Set::of(&*app.set(&viewer, &key).await?)).into_response())
}

async fn diff(
    State(app): State<App>,
    Extension(viewer): Extension<Viewer>,
    Path(key): Path<NamespacedName>,
    request: Result<Query<DiffRequest>, QueryRejection>,
) -> Answer {
    let set = app.set(&viewer, &key).await?;
    let Query(request) = request.map_err(|it| Denial::Failed(it.body_text()))?;
    Ok(Json(app.diff(&viewer, &set, &request).await?).into_response())
}

async fn clusters(State(app): State<App>, Extension(viewer): Extension<Viewer>) -> Answer {
    let views =
        app.site
            .rights
            .listed::<TargetClusterSpec, _>(&viewer, app.store.clusters(), |it| {
                &it.cluster.metadata.namespace
            });
    let (views, problems) = (views.await?, app.problems(&viewer).await?);
    let items = views.iter().map(|view| Cluster {
        cluster: &view.cluster,
        status: &view.status,
    });
    let items = items.collect();
    Ok(Json(List { items, problems }).into_response())
}

async fn generators(State(app): State<App>, Extension(viewer): Extension<Viewer>) -> Answer {
    let views = app.site.rights.listed::<SetGeneratorSpec, _>(
        &viewer,
        app.store.generators(),
        |(key, _)| &key.namespace,
    );
    let (views, problems) = (views.await?, app.problems(&viewer).await?);
    let item = |(key, status)| json!({"apiVersion": API_VERSION, "kind": SetGeneratorSpec::KIND, "metadata": key, "status": status});
    let items = views.into_iter().map(item).collect();
    Ok(Json(List { items, problems }).into_response())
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
