//! The transit engine of Vault or OpenBao.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};
use url::Url;

use crate::{
    EncryptedKey, Reason, Result,
    cluster::is_resource_name,
    http::{Http, Route, Step, request},
    key::Entry,
};

/// A token, and the one server that it may go to. `Debug` shows only that.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Vault {
    address: Url,
    token: String,
    pub(crate) route: Route,
}

impl Vault {
    /// The server at `address`, which may have a certificate from these PEM `authorities`.
    pub fn new(address: &str, token: &str, authorities: Option<&str>) -> Result<Self> {
        let malformed = || {
            Reason::IdentityInvalid
                .because("the address of Vault must begin with https:// or http://")
        };
        Ok(Self {
            address: parse(address).ok_or_else(malformed)?,
            token: token.trim().to_owned(),
            route: Route {
                authorities: authorities.map(str::to_owned),
                proxy: None,
            },
        })
    }

    pub(crate) async fn decrypt(&self, key: &EncryptedKey, http: &Http) -> Result<Vec<u8>> {
        let action = format!("decrypt with {key}");
        let elsewhere = || {
            let allowed = self.address.origin().ascii_serialization();
            Reason::IdentityNotAllowed.because(format!(
                "{action}: the Vault token goes only to keys at {allowed}"
            ))
        };
        let Entry::HcVault(entry) = &key.0 else {
            return Err(elsewhere());
        };
        let path = format!(
            "{}/decrypt/{}",
            entry.engine_path.trim_matches('/'),
            entry.key_name
        );
        // Under `sys` and `auth` there is no engine, and the file could have the token do other things.
        let is_engine =
            is_resource_name(&path) && !path.split('/').any(|it| it == "sys" || it == "auth");
        if parse(&entry.vault_address).as_ref() != Some(&self.address) || !is_engine {
            return Err(elsewhere());
        }
        let step = Step::needing(
            &format!("`update` on {path}, and check that the token has not expired"),
            action,
        );
        let url = format!("{}/v1/{path}", self.address.as_str().trim_end_matches('/'));
        let body = json!({"ciphertext": entry.enc});
        let request = request(
            Method::POST,
            &url,
            &[("x-vault-token", &self.token)],
            Some(&body),
        )?;
        let answer: Value = http.json(request, &step).await?;
        let plain = answer["data"]["plaintext"]
            .as_str()
            .and_then(|it| BASE64_STANDARD.decode(it).ok());
        plain.ok_or_else(|| step.malformed())
    }
}

fn parse(address: &str) -> Option<Url> {
    let url = Url::parse(address.trim().trim_end_matches('/')).ok();
    url.filter(|it| matches!(it.scheme(), "https" | "http"))
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vault({})", self.address.origin().ascii_serialization())
    }
}
