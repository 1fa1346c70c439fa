//! Whom the stand-ins trust, what they have issued, and the real servers behind them.

use std::collections::{BTreeSet, HashMap};

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::json;

use super::call::{Refusal, UNKNOWN};
use crate::{Cluster, unique};

/// It may do everything, and its tokens are its name.
pub(super) const ADMIN: &str = "admin";
/// Every token begins so.
pub(super) const TOKEN_PREFIX: &str = "issued";

#[derive(Debug, Default)]
pub(super) struct Accounts {
    pub(super) settings: Mutex<Settings>,
    tokens: Mutex<HashMap<String, Grant>>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Settings {
    pub(super) hub: Option<Cluster>,
    /// What each cloud's managed cluster is.
    pub(super) managed: Option<Cluster>,
    pub(super) permitted: BTreeSet<String>,
    pub(super) lifetime: SignedDuration,
    pub(super) moto: String,
    pub(super) registry: String,
    pub(super) git: String,
    /// The public key of the GitHub App, as PEM.
    pub(super) app_key: String,
}

#[derive(Debug)]
struct Grant {
    principal: String,
    audience: String,
    expires: Timestamp,
}

impl Accounts {
    pub(super) fn settings(&self) -> Settings {
        self.settings.lock().clone()
    }

    pub(super) fn expiry(&self) -> Timestamp {
        Timestamp::now() + self.settings.lock().lifetime
    }

    pub(super) fn issue(&self, principal: &str, audience: &str) -> String {
        let token = unique(TOKEN_PREFIX);
        self.remember(&token, principal, audience);
        token
    }

    pub(super) fn remember(&self, token: &str, principal: &str, audience: &str) {
        let grant = Grant {
            principal: principal.to_owned(),
            audience: audience.to_owned(),
            expires: self.expiry(),
        };
        self.tokens.lock().insert(token.to_owned(), grant);
    }

    /// Whose `token` is, if it is for `audience` and has not expired.
    pub(super) fn holder(&self, token: &str, audience: &str) -> Result<String, Refusal> {
        let tokens = self.tokens.lock();
        let grant = tokens
            .get(token)
            .filter(|it| it.audience == audience && it.expires > Timestamp::now());
        let holder = grant
            .map(|it| it.principal.as_str())
            .or((token == ADMIN).then_some(ADMIN));
        holder.map(str::to_owned).ok_or(UNKNOWN)
    }

    /// The same, if they have been given permissions.
    pub(super) fn permitted(&self, token: &str, audience: &str) -> Result<String, Refusal> {
        let holder = self.holder(token, audience)?;
        let is_permitted = holder == ADMIN || self.settings.lock().permitted.contains(&holder);
        is_permitted
            .then_some(holder)
            .ok_or(Refusal(StatusCode::FORBIDDEN, "AccessDenied"))
    }

    /// The namespace of the ServiceAccount `deployer` whose token this is, as the hub says, for `audience`.
    pub(super) async fn federated(&self, token: &str, audience: &str) -> Option<String> {
        let hub = self.settings().hub?;
        let ask = hub.call(Method::POST, "/apis/authentication.k8s.io/v1/tokenreviews");
        let review = ask
            .json(&json!({"spec": {"token": token, "audiences": [audience]}}))
            .succeed()
            .await;
        let user = review["status"]["user"]["username"].as_str()?;
        Some(
            user.strip_prefix("system:serviceaccount:")?
                .strip_suffix(":deployer")?
                .to_owned(),
        )
    }
}
