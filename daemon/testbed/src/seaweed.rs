//! A real store that speaks S3: SeaweedFS.

use reqwest::Method;
use serde_json::json;

use crate::{Folder, Port, Process, Run, eventually, http};

/// It checks signatures, and has the one login [`Self::KEYS`]. It is killed when dropped.
#[derive(Debug)]
pub struct Seaweed {
    _process: Process,
    /// Those of S3 and of the filer come first.
    ports: [Port; 8],
    _folder: Folder,
}

impl Seaweed {
    /// The access key, and the secret key.
    pub const KEYS: (&str, &str) = ("shop", "seaweed-secret");

    /// Starts it.
    pub async fn start() -> Self {
        let (folder, ports) = (Folder::create(), [(); 8].map(|()| Port::claim()));
        let login = json!({"name": "shop", "actions": ["Read", "List"], "credentials": [{"accessKey": Self::KEYS.0, "secretKey": Self::KEYS.1}]});
        folder.write("s3.json", json!({"identities": [login]}).to_string());
        let flags = ["port", "port.grpc"]
            .into_iter()
            .flat_map(|it| ["s3", "filer", "master", "volume"].map(|part| format!("-{part}.{it}")));
        let process = Run::tool("weed")
            .current_dir(folder.path())
            .args([
                "server",
                "-s3",
                "-s3.config=s3.json",
                "-dir=.",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
            ])
            .args([
                "-master.telemetry=false",
                "-s3.port.iceberg=0",
                "-master.volumeSizeLimitMB=8",
                "-volume.minFreeSpace=0",
            ])
            .args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"])
            .args(
                flags
                    .zip(&ports)
                    .map(|(flag, port)| format!("{flag}={}", port.number())),
            )
            .spawn();
        let serving = process
            .serving(http::CLIENT.get(format!("http://{}/status", ports[0])))
            .await;
        serving.unwrap_or_else(|log| panic!("{log}"));
        Self {
            _process: process,
            ports,
            _folder: folder,
        }
    }

    /// Its S3 endpoint.
    pub fn url(&self) -> String {
        format!("http://{}", self.ports[0])
    }

    /// Stores an object at `BUCKET/KEY`, or without a `content` deletes it.
    pub async fn put(&self, path: &str, content: Option<&str>) {
        let url = format!("http://{}/buckets/{path}", self.ports[1]);
        let method = content.map_or(Method::DELETE, |_| Method::PUT);
        // A volume server may not have joined yet.
        eventually("SeaweedFS to take a write", async || {
            let request = http::CLIENT
                .request(method.clone(), &url)
                .body(content.unwrap_or_default().to_owned());
            let (status, body) = http::send(request).await.map_err(|it| it.to_string())?;
            status.is_success().then_some(()).ok_or(body)
        })
        .await;
    }
}
