//! The contents of the Secrets that a source refers to. None of these types prints a value.

use std::{collections::BTreeMap, fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use lockstep_identity::{GitHubApp, Identity};
use sha2::{Digest, Sha256};

use crate::{Reason, Result};

const KEYS: [&str; 15] = [
    "username",
    "password",
    "bearerToken",
    "identity",
    "known_hosts",
    "ca.crt",
    "tls.crt",
    "tls.key",
    ".dockerconfigjson",
    "proxy",
    "accesskey",
    "secretkey",
    "serviceaccount",
    "accountKey",
    "sasKey",
];

/// Each key on the left is of no use without the one on its right.
const NEEDS: [(&str, &str); 5] = [
    ("tls.crt", "tls.key"),
    ("tls.key", "tls.crt"),
    ("identity", "known_hosts"),
    ("accesskey", "secretkey"),
    ("secretkey", "accesskey"),
];

/// How to reach a remote and log in to it. The default is anonymous.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Credentials {
    values: Arc<BTreeMap<&'static str, String>>,
    pub(crate) app: Option<Arc<GitHubApp>>,
    pub(crate) identity: Option<Arc<Identity>>,
}

impl Credentials {
    /// Takes the keys that it knows from a Secret's data, which are Flux's.
    pub fn from_secret<K: AsRef<str>, V: AsRef<[u8]>>(
        data: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        let invalid = |message: String| Reason::InvalidCredentials.because(message);
        let mut values = BTreeMap::new();
        for (key, value) in data {
            let mut known = KEYS.into_iter().chain(GitHubApp::KEYS);
            let Some(key) = known.find(|known| *known == key.as_ref()) else {
                continue;
            };
            let text = str::from_utf8(value.as_ref())
                .map_err(|_| invalid(format!("{key} is not text")))?;
            // `--from-file` and `echo | base64` leave a line break that nobody means.
            let text = text.trim_end_matches(['\r', '\n']);
            if !text.is_empty() {
                values.insert(key, text.to_owned());
            }
        }
        if values.is_empty() {
            return Err(invalid(format!(
                "it has none of the keys {}, nor those of a GitHub App",
                KEYS.join(", ")
            )));
        }
        for (key, needed) in NEEDS {
            if values.contains_key(key) && !values.contains_key(needed) {
                return Err(invalid(format!("it has {key} but no {needed}")));
            }
        }
        let app = GitHubApp::from_secret(|key| values.get(key).map(String::as_str));
        Ok(Self {
            app: app.map_err(|it| invalid(it.to_string()))?.map(Arc::new),
            values: Arc::new(values),
            identity: None,
        })
    }

    /// Logs in as `identity`, and in no other way. A Secret's proxy or authority could read its token.
    pub fn of_identity(identity: Identity) -> Self {
        Self {
            identity: Some(identity.into()),
            ..Self::default()
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        debug_assert!(KEYS.contains(&key));
        self.values.get(key).map(String::as_str)
    }

    /// Those of the credentials that have one of these keys.
    pub(crate) fn only(&self, keys: &[&str]) -> Self {
        let mut values = BTreeMap::clone(&self.values);
        values.retain(|key, _| keys.contains(key));
        Self {
            values: Arc::new(values),
            ..Self::default()
        }
    }

    /// The HTTP login, or else the one that was `in_url`. A password that has no user name here
    /// takes the URL's, or else `git`: most hosting services take a token under any name.
    pub(crate) fn login(&self, in_url: Option<&Login>) -> Option<Login> {
        if let Some(token) = self.get("bearerToken") {
            return Some(Login::Bearer(token.into()));
        }
        let (username, password) = (self.get("username"), self.get("password"));
        if username.or(password).is_none() {
            return in_url.cloned();
        }
        Some(Login::basic(
            username
                .or(in_url.and_then(Login::username))
                .unwrap_or("git"),
            password.unwrap_or_default(),
        ))
    }

    /// Like [`Self::login`], but nothing for a URL's user name alone, as its password may be
    /// stored elsewhere.
    pub(crate) fn complete_login(&self, in_url: Option<&Login>) -> Option<Login> {
        let is_in_secret = self.login(None).is_some();
        self.login(in_url)
            .filter(|login| is_in_secret || !login.lacks_password())
    }

    /// Adds the credentials to a hash, so that different ones get different cache folders.
    pub(crate) fn hash_into(&self, hash: &mut Sha256) {
        for (key, value) in self.values.iter() {
            hash.update(format!("\0{key}\0{}\0{value}", value.len()));
        }
        if let Some(Identity {
            provider,
            namespace,
            service_account,
        }) = self.identity.as_deref()
        {
            let account = service_account.as_deref().unwrap_or_default();
            hash.update(format!("\0{provider}\0{namespace}\0{account}"));
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

/// What goes into an `Authorization` header.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Login {
    Basic { username: String, password: String },
    Bearer(String),
}

impl Login {
    pub(crate) fn basic(username: &str, password: &str) -> Self {
        Self::Basic {
            username: username.into(),
            password: password.into(),
        }
    }

    pub(crate) fn username(&self) -> Option<&str> {
        match self {
            Self::Basic { username, .. } => Some(username.as_str()).filter(|it| !it.is_empty()),
            Self::Bearer(_) => None,
        }
    }

    /// As from `https://USER@host`. The name may be a token, or only say whose password to look up.
    pub(crate) fn lacks_password(&self) -> bool {
        matches!(self, Self::Basic { password, .. } if password.is_empty())
    }

    pub(crate) fn header(&self) -> Result<HeaderValue> {
        let text = match self {
            Self::Basic { username, password } => {
                format!(
                    "Basic {}",
                    BASE64_STANDARD.encode(format!("{username}:{password}"))
                )
            }
            Self::Bearer(token) => format!("Bearer {token}"),
        };
        let mut header = HeaderValue::try_from(text).map_err(|_| {
            Reason::InvalidCredentials.because("the token has characters that a header cannot hold")
        })?;
        header.set_sensitive(true);
        Ok(header)
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Login(***)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_cannot_work_names_the_missing_key() {
        let error = |key| {
            Credentials::from_secret([(key, "value")])
                .unwrap_err()
                .to_string()
        };
        assert_eq!(error("identity"), "it has identity but no known_hosts");
        assert_eq!(error("tls.crt"), "it has tls.crt but no tls.key");
        assert!(
            error("token").starts_with("it has none of the keys username, password, bearerToken")
        );
    }

    #[test]
    fn values_lose_their_last_line_break_and_are_never_printed() {
        let credentials = Credentials::from_secret([("bearerToken", "s3cret\n")]).unwrap();
        assert_eq!(
            credentials.login(None).unwrap().header().unwrap(),
            "Bearer s3cret"
        );
        assert!(!format!("{credentials:?} {:?}", credentials.login(None)).contains("s3cret"));
    }
}
