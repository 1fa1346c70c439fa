//! The floor: a minimal client that sends bare server-side applies, and does nothing else.

use std::time::{Duration, Instant};

use futures::{StreamExt as _, stream};
use lockstep_testbed::{Cluster, DEADLINE, Method};
use reqwest::{Certificate, Client, RequestBuilder, Response, header::CONTENT_TYPE};
use serde_json::Value;

use crate::{timing::timed, workload};

const CONNECTIONS: usize = 32;

/// It has an account like a contender's, so that the server does the same work for both.
pub struct Floor {
    client: Client,
    url: String,
    token: String,
}

impl Floor {
    pub fn new(cluster: &Cluster) -> Self {
        let authority = Certificate::from_pem(cluster.authority().as_bytes());
        let client = Client::builder()
            .tls_certs_only([authority.expect("parse a certificate")])
            .no_proxy()
            .http1_only()
            .read_timeout(DEADLINE);
        Self {
            client: client.build().expect("build an HTTP client"),
            url: cluster.url(),
            token: cluster.new_admin().token().to_owned(),
        }
    }

    /// How long it takes to apply `objects` in each of the `namespaces`.
    pub async fn apply(&self, namespaces: &[impl AsRef<str>], objects: &[Value]) -> Duration {
        let mut requests = Vec::new();
        for namespace in namespaces {
            for object in objects {
                requests.push(self.application(namespace.as_ref(), object));
            }
        }
        let finish = async |request| {
            send(request).await.bytes().await.expect("read an answer");
        };
        timed(stream::iter(requests).for_each_concurrent(CONNECTIONS, finish)).await
    }

    /// Starts to watch the ConfigMaps of a namespace.
    pub async fn watch(&self, namespace: &str) -> Watch {
        let path = format!("/api/v1/namespaces/{namespace}/configmaps?watch=1&resourceVersion=0");
        Watch {
            response: send(self.request(Method::GET, &path)).await,
            buffer: Vec::new(),
        }
    }

    fn application(&self, namespace: &str, object: &Value) -> RequestBuilder {
        let api = match object["apiVersion"].as_str().expect("it has a version") {
            "v1" => "api/v1".to_owned(),
            group => format!("apis/{group}"),
        };
        let (kind, name) = (workload::kind_of(object), workload::name_of(object));
        let path = format!("/{api}/namespaces/{namespace}/{kind}s/{name}");
        self.request(
            Method::PATCH,
            &format!("{path}?force=true&fieldManager=floor"),
        )
        .header(CONTENT_TYPE, "application/apply-patch+yaml")
        .body(object.to_string())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        request.bearer_auth(&self.token)
    }
}

/// Sends a request that must succeed.
pub async fn send(request: RequestBuilder) -> Response {
    let response = request.send().await.and_then(Response::error_for_status);
    response.unwrap_or_else(|error| panic!("{error:?}"))
}

/// Tells when a value goes live, without the delay or the load of polling.
pub struct Watch {
    response: Response,
    buffer: Vec<u8>,
}

impl Watch {
    /// Reads on until an app's ConfigMap has `value`, and returns that moment.
    pub async fn sees(&mut self, app: usize, value: &str) -> Instant {
        let name = workload::name(app);
        loop {
            let object = &self.next().await["object"];
            if object["metadata"]["name"] == *name && object["data"]["value"] == value {
                return Instant::now();
            }
        }
    }

    /// The next event.
    pub async fn next(&mut self) -> Value {
        loop {
            if let Some(end) = self.buffer.iter().position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.buffer.drain(..=end).collect();
                return serde_json::from_slice(&line).expect("an event is JSON");
            }
            let chunk = self.response.chunk().await.expect("read the watch");
            self.buffer.extend(chunk.expect("the watch goes on"));
        }
    }
}
