//! An OCI registry: crane's, behind an [`HttpServer`].

use std::path::Path;

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, StatusCode, Uri},
};
use serde_json::Value;

use crate::{Authority, Folder, HttpServer, Port, Process, Run, http::CLIENT};

/// A registry that keeps its content in memory.
#[derive(Debug)]
pub struct Registry {
    front: HttpServer,
    _crane: Process,
    port: Port,
}

impl Registry {
    /// Serves plain HTTP.
    pub async fn start() -> Self {
        Self::start_with(None).await
    }

    /// Serves HTTPS, with a certificate from `authority`.
    pub async fn start_tls(authority: &Authority) -> Self {
        Self::start_with(Some(authority)).await
    }

    async fn start_with(authority: Option<&Authority>) -> Self {
        let port = Port::claim();
        let crane = Run::tool("crane")
            .args(["registry", "serve", "--address", &port.to_string()])
            .spawn();
        let ready = crane
            .serving(CLIENT.get(format!("http://{port}/v2/")))
            .await;
        ready.unwrap_or_else(|log| panic!("{log}"));
        let router = Router::new()
            .fallback(forward)
            .layer(DefaultBodyLimit::disable());
        let front = HttpServer::start_with(router.with_state(port.to_string()), authority);
        Self {
            front,
            _crane: crane,
            port,
        }
    }

    /// The `oci://` URL of a repository.
    pub fn url(&self, repository: &str) -> String {
        format!("oci://{}/{repository}", self.front.address())
    }

    /// The name of an image in a repository, without a tag.
    pub fn image(&self, repository: &str) -> String {
        format!("{}/{repository}", self.front.address())
    }

    /// The HTTP side, for credentials, faults and the list of requests.
    pub fn http(&self) -> &HttpServer {
        &self.front
    }

    /// The `HOST:PORT` where the same content is served as plain HTTP, with no credentials, faults
    /// or counting: for the tools with which a test fills the registry.
    pub fn back_door(&self) -> String {
        self.port.to_string()
    }

    /// How often a client has asked for a blob.
    pub fn downloads(&self) -> usize {
        let requests = self.front.requests();
        requests
            .iter()
            .filter(|it| it.method == Method::GET && it.path.contains("/blobs/"))
            .count()
    }

    /// Publishes files, given by path and content, as Flux does, and returns the digest.
    pub async fn push(&self, repository: &str, tag: &str, files: &[(&str, &str)]) -> String {
        let folder = Folder::create();
        for (path, content) in files {
            folder.write(path, content);
        }
        self.push_folder(repository, tag, folder.path()).await
    }

    /// Publishes an image whose layers hold these files, with `crane append`, and returns the digest.
    pub async fn push_image(
        &self,
        repository: &str,
        tag: &str,
        layers: &[&[(&str, &str)]],
    ) -> String {
        let (tars, mut append) = (Folder::create(), Run::tool("crane").arg("append"));
        for (number, layer) in layers.iter().enumerate() {
            let (folder, tar) = (Folder::create(), tars.join(format!("{number}.tar")));
            for (path, content) in *layer {
                folder.write(path, content);
            }
            let pack = Run::program("tar").current_dir(folder.path());
            pack.arg("-cf").arg(&tar).arg(".").succeed().await;
            append = append.arg("--new_layer").arg(tar);
        }
        let name = format!("{}/{repository}:{tag}", self.port);
        let pushed = append.args(["--new_tag", &name]).succeed().await;
        let (_, digest) = pushed
            .trim()
            .split_once('@')
            .expect("crane prints the digest");
        digest.to_owned()
    }

    /// Publishes a folder with `flux push artifact`, and returns the digest.
    pub async fn push_folder(&self, repository: &str, tag: &str, folder: &Path) -> String {
        let pushed = Run::tool("flux")
            .args([
                "push",
                "artifact",
                &format!("oci://{}/{repository}:{tag}", self.port),
            ])
            .args(["--source=https://example.com/manifests", "--revision", tag])
            .args([
                "--insecure-registry",
                "--timeout=3m",
                "--output=json",
                "--path",
            ])
            .arg(folder)
            .succeed()
            .await;
        let pushed: Value = serde_json::from_str(&pushed).expect("flux prints JSON");
        pushed["digest"]
            .as_str()
            .expect("flux prints the digest")
            .to_owned()
    }
}

async fn forward(
    State(address): State<String>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, HeaderMap, Bytes), StatusCode> {
    let request = CLIENT
        .request(method, format!("http://{address}{uri}"))
        .headers(headers)
        .body(body);
    let response = request.send().await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    let (status, headers) = (response.status(), response.headers().clone());
    Ok((
        status,
        headers,
        response
            .bytes()
            .await
            .map_err(|_| StatusCode::BAD_GATEWAY)?,
    ))
}
