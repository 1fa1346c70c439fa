//! AWS, Google Cloud, Azure and GitHub under their own host names, behind a proxy on loopback.
//!
//! Each keeps to its documented contract, expiry included. A cloud trusts the ServiceAccount
//! `deployer` of each namespace as the principal of that namespace's name, and has the hub check its token.

mod accounts;
mod aws;
mod azure;
mod call;
mod gcp;
mod github;
mod services;

use std::{path::PathBuf, sync::Arc};

use axum::{Router, body::Bytes, extract::State, http::request::Parts, response::Response};
use jiff::SignedDuration;
use serde_json::{Value, json};

use self::{
    accounts::{ADMIN, Accounts, TOKEN_PREFIX},
    call::{Answer, Call, MALFORMED, reply},
};
use crate::{
    Authority, Cluster, Folder, GitServer, HttpServer, Launch, Port, Process, Registry, Run,
    Tunnel, http,
};

const HOSTS: [&str; 14] = [
    "*.eu-west-1.amazonaws.com",
    "api.ecr.eu-west-1.amazonaws.com",
    "*.dkr.ecr.eu-west-1.amazonaws.com",
    "*.googleapis.com",
    "europe-docker.pkg.dev",
    "login.microsoftonline.com",
    "dev.azure.com",
    "management.azure.com",
    "shop.azurecr.io",
    "shop.vault.azure.net",
    "shop.blob.core.windows.net",
    "github.com",
    "api.github.com",
    "github.example.com",
];

/// They stop when this is dropped.
#[derive(Debug)]
pub struct Clouds {
    accounts: Arc<Accounts>,
    server: HttpServer,
    proxy: Tunnel,
    _tls: Tunnel,
    moto: Option<(Process, Port)>,
    folder: Folder,
}

impl Clouds {
    /// The issuer that a hub must have to be on GKE.
    pub const GKE_ISSUER: &str = gcp::ISSUER;
    /// How every token that they issue begins.
    pub const TOKEN_PREFIX: &str = TOKEN_PREFIX;

    /// All but AWS.
    pub fn start() -> Self {
        let (accounts, authority, folder) = (
            Arc::<Accounts>::default(),
            Authority::generate(),
            Folder::create(),
        );
        accounts.settings.lock().lifetime = SignedDuration::from_hours(1);
        folder.write("ca.crt", authority.certificate());
        let server = HttpServer::start(Router::new().fallback(serve).with_state(accounts.clone()));
        let tls = Tunnel::tls(server.address(), &authority.issue_for(&HOSTS));
        Self {
            accounts,
            proxy: Tunnel::proxy(tls.address()),
            server,
            _tls: tls,
            moto: None,
            folder,
        }
    }

    /// All of them. AWS has the one region `eu-west-1`.
    pub async fn start_with_aws() -> Self {
        let (mut clouds, port) = (Self::start(), Port::claim());
        let moto = Run::tool("moto_server")
            .args(["-H", "127.0.0.1", "-p", &port.number().to_string()])
            .spawn();
        let serving = moto
            .serving(http::CLIENT.get(format!("http://{port}/moto-api/data.json")))
            .await;
        serving.unwrap_or_else(|log| panic!("{log}"));
        clouds.accounts.settings.lock().moto = format!("http://{port}");
        clouds.moto = Some((moto, port));
        clouds
    }

    /// The variables that lead a program here, and to no metadata address.
    fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("HTTPS_PROXY", format!("http://{}", self.proxy.address())),
            ("HTTP_PROXY", self.server.url()),
            ("NO_PROXY", "127.0.0.1".to_owned()),
            (
                "SSL_CERT_FILE",
                self.folder.join("ca.crt").display().to_string(),
            ),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
            ("GCE_METADATA_HOST", self.server.address().to_string()),
            (
                "IDENTITY_ENDPOINT",
                format!("{}/managed-identity", self.server.url()),
            ),
            ("IDENTITY_HEADER", "testbed".to_owned()),
            ("AWS_ACCESS_KEY_ID", ADMIN.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", ADMIN.to_owned()),
            ("AWS_REGION", "eu-west-1".to_owned()),
            (
                "AZURE_TOKEN_CREDENTIALS",
                "ManagedIdentityCredential".to_owned(),
            ),
            ("SOPS_GCP_KMS_CLIENT_TYPE", "rest".to_owned()),
        ]
    }

    /// `run` on a machine whose own identity may do everything in each cloud.
    pub fn lead(&self, run: Run) -> Run {
        self.environment()
            .into_iter()
            .fold(run, |run, (name, value)| run.env(name, value))
    }

    /// The same for a daemon.
    pub fn lead_daemon(&self, launch: Launch) -> Launch {
        self.environment()
            .into_iter()
            .fold(launch, |launch, (name, value)| launch.env(name, value))
    }

    /// What all requests pass, for faults and counts.
    pub fn http(&self) -> &HttpServer {
        &self.server
    }

    /// How many requests have gone to a host whose name begins so.
    pub fn requests_to(&self, host: &str) -> usize {
        let requests = self.server.requests().into_iter();
        requests
            .filter(|it| it.headers["host"].as_bytes().starts_with(host.as_bytes()))
            .count()
    }

    /// Federates each cloud with `hub`.
    pub fn trust(&self, hub: &Cluster) {
        self.accounts.settings.lock().hub = Some(hub.clone());
    }

    /// Gives a principal every permission.
    pub fn permit(&self, principal: &str) {
        self.accounts
            .settings
            .lock()
            .permitted
            .insert(principal.to_owned());
    }

    /// How long the tokens last that are issued from now on.
    pub fn set_lifetime(&self, seconds: i64) {
        self.accounts.settings.lock().lifetime = SignedDuration::from_secs(seconds);
    }

    /// Makes `registry` the content of ECR, Artifact Registry and ACR.
    pub fn host_registry(&self, registry: &Registry) {
        self.accounts.settings.lock().registry = format!("http://{}", registry.back_door());
    }

    /// Makes `server` the content of GitHub and Azure DevOps.
    pub fn host_git(&self, server: &GitServer) {
        self.accounts.settings.lock().git = server.http().url();
    }

    /// Makes `cluster` the cluster `prod` of each cloud. It must have been started with [`Self::token_webhook`].
    pub fn manage(&self, cluster: &Cluster) {
        self.accounts.settings.lock().managed = Some(cluster.clone());
    }

    /// The file by which an API server has the clouds review their tokens. A user is called `CLOUD:PRINCIPAL`.
    pub fn token_webhook(&self) -> PathBuf {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "it", "cluster": {"server": format!("{}/token-review", self.server.url())}}],
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "current-context": "it",
        });
        self.folder.write("webhook.json", kubeconfig.to_string())
    }

    /// Gives the GitHub App a new key, and returns that as GitHub hands it out.
    pub async fn new_app_key(&self) -> String {
        let key = Run::tool("openssl")
            .args(["genrsa", "-traditional", "2048"])
            .succeed()
            .await;
        let public = Run::tool("openssl")
            .args(["rsa", "-pubout"])
            .stdin(key.clone())
            .succeed()
            .await;
        self.accounts.settings.lock().app_key = public;
        key
    }

    /// Makes a key in AWS KMS, and returns its ARN.
    pub async fn create_kms_key(&self) -> String {
        let request = self
            .to_moto(reqwest::Method::POST, "kms", "")
            .header("x-amz-target", "TrentService.CreateKey");
        let (_, body) = http::send(request.body("{}")).await.expect("moto answers");
        let key: Value = serde_json::from_str(&body).expect("moto answers with JSON");
        key["KeyMetadata"]["Arn"]
            .as_str()
            .expect("a key has an ARN")
            .to_owned()
    }

    /// Gives S3 the bucket that Google Cloud and Azure have: `shop`, with the ConfigMap `from-bucket` in `apps`.
    pub async fn create_s3_bucket(&self) {
        let region = "<CreateBucketConfiguration><LocationConstraint>eu-west-1</LocationConstraint></CreateBucketConfiguration>";
        // The two without content are the markers that the console makes for folders.
        for (path, content) in [
            ("shop", region),
            ("shop/apps/", ""),
            ("shop/apps/empty/", ""),
            ("shop/apps/app.yaml", services::OBJECT),
        ] {
            let request = self.to_moto(reqwest::Method::PUT, "s3", path).body(content);
            let (status, body) = http::send(request).await.expect("moto answers");
            assert!(status.is_success(), "{body}");
        }
    }

    fn to_moto(
        &self,
        method: reqwest::Method,
        service: &str,
        path: &str,
    ) -> reqwest::RequestBuilder {
        let request =
            http::CLIENT.request(method, format!("{}/{path}", self.accounts.settings().moto));
        let login = format!(
            "AWS4-HMAC-SHA256 Credential={ADMIN}/20260101/eu-west-1/{service}/aws4_request"
        );
        request
            .header("authorization", login)
            .header("content-type", "application/x-amz-json-1.1")
    }
}

async fn serve(State(accounts): State<Arc<Accounts>>, head: Parts, body: Bytes) -> Response {
    let call = Call { head, body };
    let answer = match call.host() {
        host if host.starts_with("127.0.0.1") => on_this_machine(&accounts, &call),
        host if host.ends_with(".amazonaws.com") => aws::answer(&accounts, &call).await,
        host if host.ends_with(".googleapis.com") || host.ends_with(".pkg.dev") => {
            gcp::answer(&accounts, &call).await
        }
        host if host.contains("github") => github::answer(&accounts, &call).await,
        _ => azure::answer(&accounts, &call).await,
    };
    answer.unwrap_or_else(|refusal| call.refuse(&refusal))
}

/// The machine's own identity, and the webhook of a managed cluster.
fn on_this_machine(accounts: &Accounts, call: &Call) -> Answer {
    match call.path() {
        "/managed-identity" | "/computeMetadata/v1/instance/service-accounts/default/token" => {
            reply(json!({
                "access_token": ADMIN,
                "token_type": "Bearer",
                "resource": call.field("resource"),
                "expires_in": 3600,
                "expires_on": accounts.expiry().as_second().to_string(),
            }))
        }
        "/token-review" => {
            let mut review = call.json();
            let token = review["spec"]["token"].as_str().unwrap_or_default();
            let users = [
                ("AWS", aws::cluster_user(accounts, token)),
                ("GCP", accounts.holder(token, gcp::AUDIENCE).ok()),
                ("Azure", accounts.holder(token, azure::AKS).ok()),
            ];
            let user = users
                .into_iter()
                .find_map(|(cloud, principal)| Some(format!("{cloud}:{}", principal?)));
            review["status"] = json!({"authenticated": user.is_some(), "user": {"username": user, "groups": ["system:masters"]}});
            reply(review)
        }
        _ => Err(MALFORMED),
    }
}
