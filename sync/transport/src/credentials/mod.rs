//! Obtains the token or certificate that a kubeconfig's user signs in with.

mod plugin;

use std::time::Duration;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::AuthInfo;
use secrecy::{ExposeSecret as _, SecretString};
use tokio::fs;
use tower::BoxError;

/// Files are read again this often, as a pod's token and certificates are rotated in place.
const FILE_LIFETIME: Duration = Duration::from_mins(1);
/// A clock that is ahead makes every token look expired, and must not start a plugin for each
/// request. A token that the server refuses is renewed at once.
const SHORTEST_LIFETIME: Duration = Duration::from_secs(10);

/// What proves who we are. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Credentials {
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) certificate: Option<ClientCertificate>,
}

/// A chain and its private key, as PEM.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ClientCertificate {
    pub(crate) chain: Vec<u8>,
    pub(crate) key: Vec<u8>,
}

/// The user's credentials, and how long they may be used. A file that can no longer be read keeps
/// its value from `previous`.
pub(crate) async fn obtain(
    user: &AuthInfo,
    previous: Option<&Credentials>,
) -> Result<(Credentials, Option<Duration>), BoxError> {
    let credentials = Credentials {
        authorization: authorization(user, previous).await?,
        certificate: match (certificate(user).await, previous) {
            (Err(_), Some(previous)) => previous.certificate.clone(),
            (read, _) => read?,
        },
    };
    // As in kubectl, a plugin runs only for a user who has no other credentials.
    if let Some(plugin) = &user.exec
        && credentials.authorization.is_none()
        && credentials.certificate.is_none()
    {
        return from_plugin(plugin::run(plugin).await?);
    }
    let files = [&user.token_file, &user.client_certificate, &user.client_key];
    let has_files = files.into_iter().any(Option::is_some);
    Ok((credentials, has_files.then_some(FILE_LIFETIME)))
}

fn from_plugin(issued: plugin::Issued) -> Result<(Credentials, Option<Duration>), BoxError> {
    let certificate = issued.certificate.map(|(chain, key)| ClientCertificate {
        chain: chain.into(),
        key: key.into(),
    });
    let lifetime = issued.expires_at.map(|end| {
        let left = Duration::try_from(end.duration_since(Timestamp::now()));
        left.unwrap_or_default().max(SHORTEST_LIFETIME)
    });
    let credentials = Credentials {
        authorization: issued.token.as_deref().map(bearer).transpose()?,
        certificate,
    };
    Ok((credentials, lifetime))
}

/// A `tokenFile` goes before a `token`, which is often an old copy of it.
async fn authorization(
    user: &AuthInfo,
    previous: Option<&Credentials>,
) -> Result<Option<HeaderValue>, BoxError> {
    if let Some(path) = &user.token_file {
        match (read_token(path).await, previous) {
            (Ok(header), _) => return Ok(Some(header)),
            (Err(_), Some(previous)) => return Ok(previous.authorization.clone()),
            (Err(error), None) if user.token.is_none() => return Err(error),
            (Err(_), None) => {}
        }
    }
    let header = if let Some(token) = &user.token {
        bearer(token.expose_secret())
    } else if let Some(name) = &user.username {
        let password = user
            .password
            .as_ref()
            .map_or("", SecretString::expose_secret);
        sensitive("Basic", &STANDARD.encode(format!("{name}:{password}")))
    } else {
        return Ok(None);
    };
    header.map(Some)
}

async fn read_token(path: &str) -> Result<HeaderValue, BoxError> {
    match fs::read_to_string(path).await {
        Ok(token) if token.trim().is_empty() => {
            Err(format!("its tokenFile {path} is empty").into())
        }
        Ok(token) => bearer(&token),
        Err(error) => Err(format!("read its tokenFile {path}: {error}").into()),
    }
}

fn bearer(token: &str) -> Result<HeaderValue, BoxError> {
    sensitive("Bearer", token.trim())
}

fn sensitive(scheme: &str, value: &str) -> Result<HeaderValue, BoxError> {
    let mut header = HeaderValue::try_from(format!("{scheme} {value}"))
        .map_err(|_| "its token holds a control character")?;
    header.set_sensitive(true);
    Ok(header)
}

async fn certificate(user: &AuthInfo) -> Result<Option<ClientCertificate>, BoxError> {
    let (data, file) = (
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    );
    let Some(chain) = data_or_file("client-certificate", data, file).await? else {
        return Ok(None);
    };
    let data = user
        .client_key_data
        .as_ref()
        .map(SecretString::expose_secret);
    let key = data_or_file("client-key", data, user.client_key.as_deref()).await?;
    let key = key.ok_or("it has a client-certificate and no client-key")?;
    Ok(Some(ClientCertificate { chain, key }))
}

async fn data_or_file(
    field: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, String> {
    match (data, file) {
        (Some(data), _) => STANDARD
            .decode(data)
            .map(Some)
            .map_err(|_| format!("its {field}-data is not base64")),
        (None, Some(path)) => fs::read(path)
            .await
            .map(Some)
            .map_err(|error| format!("read its {field} {path}: {error}")),
        (None, None) => Ok(None),
    }
}
