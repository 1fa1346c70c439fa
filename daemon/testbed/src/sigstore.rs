//! Fulcio and Rekor, as `scripts/sigstore.ts` sets them up, for the real cosign to sign with.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::json;

use crate::{Folder, Port, Process, Run, deno, http, http_get};

/// Both, under a root of their own. They are killed when dropped.
#[derive(Debug)]
pub struct Sigstore {
    _process: Process,
    port: Port,
    root: String,
}

impl Sigstore {
    /// Starts them.
    pub async fn start() -> Self {
        let port = Port::claim();
        let process = deno::script("sigstore.ts")
            .arg(port.number().to_string())
            .spawn();
        let url = format!("http://{port}/root");
        process
            .serving(http::CLIENT.get(&url))
            .await
            .unwrap_or_else(|log| panic!("{log}"));
        Self {
            _process: process,
            root: http_get(&url).await.1,
            port,
        }
    }

    /// Its `trusted_root.json`.
    pub fn trusted_root(&self) -> &str {
        &self.root
    }

    /// Has cosign sign `image` as `subject` of `issuer`, as a bundle or else in the form of cosign 2.
    pub async fn sign(&self, image: &str, (issuer, subject): (&str, &str), as_bundle: bool) {
        let (folder, url) = (Folder::create(), format!("http://{}", self.port));
        let token = [
            json!({"alg": "RS256"}),
            json!({"iss": issuer, "sub": subject}),
            json!("unchecked"),
        ];
        let token = token
            .map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()))
            .join(".");
        let service = json!([{"url": url, "majorApiVersion": 1, "operator": "testbed", "validFor": {"start": "2020-01-01T00:00:00Z"}}]);
        let services = json!({
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": service,
            "rekorTlogUrls": service,
            "rekorTlogConfig": {"selector": "ANY"},
        });
        // It would ask Sigstore for the public root, and finds no way there.
        let nowhere = Port::claim();
        let sign = Run::tool("cosign").env("HTTPS_PROXY", format!("http://{nowhere}"));
        let sign = sign.args(["sign", "--yes", "--identity-token", &token, image]);
        let sign = if as_bundle {
            let sign = sign
                .arg("--signing-config")
                .arg(folder.write("services.json", services.to_string()));
            sign.arg("--trusted-root")
                .arg(folder.write("root.json", &self.root))
        } else {
            sign.args([
                "--new-bundle-format=false",
                "--use-signing-config=false",
                "--insecure-skip-verify",
            ])
            .args(["--fulcio-url", &url, "--rekor-url", &url])
        };
        sign.succeed().await;
    }
}
