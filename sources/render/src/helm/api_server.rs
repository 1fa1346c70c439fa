//! What Helm takes for the cluster: a server on loopback, for one run.
//!
//! It answers from memory, so Helm has no credentials, no way to write, and no cluster to wait for.
//! Its discovery gives every kind a namespace and its own name for a plural. The path of a request
//! then spells the arguments of `lookup`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::Ipv4Addr,
    sync::Arc,
};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;
use indexmap::IndexSet;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{Capabilities, Lookup};

/// Further calls are not noted. A chart with that many is refused.
pub(super) const MOST_LOOKUPS: usize = 1000;

pub(super) struct ApiServer {
    version: String,
    /// By API version.
    kinds: BTreeMap<String, BTreeSet<String>>,
    answers: BTreeMap<Lookup, Option<Bytes>>,
    asked: Mutex<IndexSet<Lookup>>,
}

impl ApiServer {
    /// A lookup that `answers` lacks finds nothing.
    pub(super) fn new(offered: &Capabilities, answers: BTreeMap<Lookup, Option<Bytes>>) -> Self {
        let mut kinds = BTreeMap::<_, BTreeSet<_>>::new();
        for name in &offered.api_versions {
            let (api_version, kind) = match name.rsplit_once('/') {
                Some((before, kind)) if before == "v1" || before.contains('/') => {
                    (before, Some(kind.to_owned()))
                }
                _ => (name.as_str(), None),
            };
            kinds
                .entry(api_version.to_owned())
                .or_default()
                .extend(kind);
        }
        Self {
            version: offered.version.trim_start_matches('v').to_owned(),
            kinds,
            answers,
            asked: Mutex::default(),
        }
    }

    /// The lookups so far, each once, in their order.
    pub(super) fn asked(&self) -> Vec<Lookup> {
        self.asked.lock().iter().cloned().collect()
    }

    /// Serves for as long as the runtime lives, and returns the URL. That has a token for a path, as
    /// Helm would send one in a header only over TLS.
    pub(super) async fn listen(self: &Arc<Self>) -> io::Result<String> {
        let mut token = [0; 16];
        getrandom::fill(&mut token)?;
        let root = format!("/{}", hex::encode(token));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}{root}", listener.local_addr()?);
        let answer = get(async |State(server): State<Arc<Self>>, uri: Uri| server.answer(&uri));
        let routes = Router::new().route("/{*path}", answer);
        let routes = Router::new().nest(&root, routes.with_state(Arc::clone(self)));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(url)
    }

    pub(super) fn answer(&self, uri: &Uri) -> Response {
        let segments = uri.path().split('/').skip(1);
        let segments: Vec<_> = segments
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect();
        let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        // For a kind that is not served, `lookup` asks for `/api` or `/api/NAME`, with no query.
        let is_discovery = uri.query().is_some();
        match *segments {
            ["version"] => {
                let mut numbers = self.version.split('.');
                let (major, minor) = (numbers.next(), numbers.next());
                let version = format!("v{}", self.version);
                Json(json!({"gitVersion": version, "major": major, "minor": minor})).into_response()
            }
            ["api"] if is_discovery => Json(json!({"versions": ["v1"]})).into_response(),
            ["apis"] => Json(json!({"groups": self.groups()})).into_response(),
            ["api", version] if is_discovery => self.list_kinds(version),
            ["apis", group, version] => self.list_kinds(&format!("{group}/{version}")),
            ["api", "v1", ref rest @ ..] => self.look_up("v1", rest),
            ["apis", group, version, ref rest @ ..] => {
                self.look_up(&format!("{group}/{version}"), rest)
            }
            _ => not_found(),
        }
    }

    fn groups(&self) -> Vec<Value> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for api_version in self.kinds.keys() {
            if let Some((group, version)) = api_version.split_once('/') {
                let version = json!({"groupVersion": api_version, "version": version});
                groups.entry(group).or_default().push(version);
            }
        }
        let group = |(name, versions)| json!({"name": name, "versions": versions});
        groups.into_iter().map(group).collect()
    }

    fn list_kinds(&self, api_version: &str) -> Response {
        let kinds = self.kinds.get(api_version);
        // Its server is down, so nobody knows what a lookup would find.
        if kinds.is_some_and(BTreeSet::is_empty) {
            let message = format!("the cluster does not say which kinds {api_version} has");
            return failure(StatusCode::SERVICE_UNAVAILABLE, &message);
        }
        let resource = |kind| json!({"name": kind, "kind": kind, "namespaced": true});
        let resources: Vec<_> = kinds.into_iter().flatten().map(resource).collect();
        Json(json!({"groupVersion": api_version, "resources": resources})).into_response()
    }

    fn look_up(&self, api_version: &str, path: &[&str]) -> Response {
        let (namespace, path) = match path {
            ["namespaces", namespace, rest @ ..] => (Some(*namespace), rest),
            _ => (None, path),
        };
        let [kind, name @ ..] = path else {
            return not_found();
        };
        let lookup = Lookup {
            api_version: api_version.to_owned(),
            kind: (*kind).to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.first().map(|&name| name.to_owned()),
        };
        let answer = self.answers.get(&lookup).cloned().flatten();
        let mut asked = self.asked.lock();
        if asked.len() <= MOST_LOOKUPS {
            asked.insert(lookup);
        }
        answer.map_or_else(not_found, |json| {
            ([(CONTENT_TYPE, "application/json")], json).into_response()
        })
    }
}

fn not_found() -> Response {
    failure(StatusCode::NOT_FOUND, "not found")
}

fn failure(code: StatusCode, message: &str) -> Response {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code.as_u16(), "message": message,
    });
    (code, Json(status)).into_response()
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    #[tokio::test]
    async fn it_answers_only_reads_that_have_the_token() {
        let server = Arc::new(ApiServer::new(&Capabilities::default(), BTreeMap::new()));
        let url: Uri = server.listen().await.unwrap().parse().unwrap();
        for (method, root, code) in [
            ("GET", url.path(), "200"),
            ("DELETE", url.path(), "405"),
            ("GET", "", "404"),
            ("GET", "/00000000000000000000000000000000", "404"),
        ] {
            let address = url.authority().unwrap().as_str();
            let mut stream = TcpStream::connect(address).await.unwrap();
            let request = format!("{method} {root}/version HTTP/1.0\r\n\r\n");
            stream.write_all(request.as_bytes()).await.unwrap();
            let mut answer = String::new();
            stream.read_to_string(&mut answer).await.unwrap();
            assert_eq!(answer.split(' ').nth(1), Some(code), "{method} {root}");
        }
    }
}
