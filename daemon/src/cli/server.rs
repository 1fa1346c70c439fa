//! Reading the status API of a running daemon.

use std::{path::PathBuf, time::Duration};

use lockstep_api::NamespacedName;
use lockstep_model::{causes, one_line};
use lockstep_serve::http::{TokenFile, join, parse_url};
use lockstep_status::inspection::{DiffRequest, DiffView};
use reqwest::{RequestBuilder, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::Error;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A diff asks every cluster, and may wait for its turn.
const DIFF_TIMEOUT: Duration = Duration::from_mins(30);

/// The flags that name a daemon.
#[derive(Debug, Clone, clap::Args)]
pub struct ServerArgs {
    /// Read from the daemon at this address, such as 127.0.0.1:8080
    #[arg(long, env = "LOCKSTEP_SERVER", value_name = "URL", value_parser = parse_url, help_heading = "Daemon or hub")]
    server: Option<Url>,

    /// Send the token in this file to the daemon: its own, one that its hub accepts, or an ID token
    #[arg(
        long,
        env = "LOCKSTEP_API_TOKEN_FILE",
        value_name = "FILE",
        help_heading = "Daemon or hub"
    )]
    api_token_file: Option<PathBuf>,
}

impl ServerArgs {
    /// Whether `--server` is given.
    pub fn is_given(&self) -> bool {
        self.server.is_some()
    }

    /// The daemon that `--server` names, if it is given.
    pub fn server(&self) -> Result<Option<Server>, Error> {
        let Some(url) = self.server.clone() else {
            return Ok(None);
        };
        let client = reqwest::Client::builder().timeout(TIMEOUT).build()?;
        let token = self.api_token_file.clone().map(TokenFile::new);
        Ok(Some(Server { client, url, token }))
    }
}

/// A daemon's status API.
#[derive(Debug, Clone)]
pub struct Server {
    client: reqwest::Client,
    url: Url,
    token: Option<TokenFile>,
}

impl Server {
    /// The list of every set.
    pub async fn sets(&self) -> Result<Value, Error> {
        self.list("sets").await
    }

    /// The list of every generator.
    pub async fn generators(&self) -> Result<Value, Error> {
        self.list("generators").await
    }

    async fn list(&self, route: &str) -> Result<Value, Error> {
        let missing = || {
            self.failure(Error::failed(
                "this is not the address of a Lockstep daemon",
            ))
        };
        self.send(self.get(&[route])).await?.ok_or_else(missing)
    }

    /// One set, if it exists.
    pub async fn set(&self, key: &NamespacedName) -> Result<Option<Value>, Error> {
        self.send(self.get(&["sets", &key.namespace, &key.name]))
            .await
    }

    /// The diff of one set.
    pub async fn diff(
        &self,
        key: &NamespacedName,
        request: &DiffRequest,
    ) -> Result<DiffView, Error> {
        let request = self
            .get(&["sets", &key.namespace, &key.name, "diff"])
            .query(request);
        let missing = || self.failure(Error::failed(format!("it has no diff of set {key}")));
        self.send(request.timeout(DIFF_TIMEOUT))
            .await?
            .ok_or_else(missing)
    }

    fn get(&self, path: &[&str]) -> RequestBuilder {
        self.client
            .get(join(&self.url, ["api", "v1"].iter().chain(path).copied()))
    }

    async fn send<T: DeserializeOwned>(
        &self,
        mut request: RequestBuilder,
    ) -> Result<Option<T>, Error> {
        if let Some(file) = &self.token {
            let token = file.read().await.map_err(Error::bad_input)?;
            request = request.bearer_auth(token.expose_secret());
        }

        let broken = |error: reqwest::Error| {
            let error = error.without_url();
            self.failure(Error::failed(causes::root(&error).to_string()))
        };
        let response = request.send().await.map_err(broken)?;
        let why = match response.status() {
            StatusCode::OK => return response.json().await.map(Some).map_err(broken),
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::UNAUTHORIZED if self.token.is_some() => {
                "the token is wrong, or the daemon cannot ask its hub about it".to_owned()
            }
            StatusCode::UNAUTHORIZED => "it asks for a token: give --api-token-file".to_owned(),
            other => match response.json::<Value>().await.unwrap_or_default()["error"].as_str() {
                Some(why) => one_line(why),
                None => format!("it answered {other}"),
            },
        };
        Err(self.failure(Error::failed(why)))
    }

    fn failure(&self, error: Error) -> Error {
        let url = lockstep_fetch::redact_url(self.url.as_str());
        error.context(format_args!("ask the daemon at {url}"))
    }
}
