//! Answers a registry's challenges, with a password or with a token issued for one.

use http::{Method, header};
use lockstep_identity::Identities;
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::{
    docker_config::{self, IDENTITY_TOKEN_USER},
    manifest::MAX_DOCUMENT_BYTES,
};
use crate::{
    Credentials, Error, Limits, OciUrl, Options, Reason, Result,
    http::{HttpClient, HttpRequest, Response},
    request::Login,
};

pub(super) struct Authenticator {
    http: HttpClient,
    url: OciUrl,
    /// The repository's name as the registry has it, for the scope of a token.
    repository: String,
    credentials: Credentials,
    identities: Identities,
    use_docker_config: bool,
    /// For the docker config's helper programs.
    limits: Limits,
    /// What the registry last accepted.
    accepted: Option<Login>,
}

impl Authenticator {
    pub(super) fn new(
        http: HttpClient,
        url: &OciUrl,
        repository: String,
        credentials: &Credentials,
        options: &Options,
    ) -> Self {
        Self {
            http,
            url: url.clone(),
            repository,
            credentials: credentials.clone(),
            identities: options.identities.clone(),
            use_docker_config: options.user_credentials,
            limits: options.limits,
            accepted: None,
        }
    }

    /// Sends `request`. If the registry at `base` refuses, reads the credentials afresh and tries again.
    pub(super) fn send(&mut self, request: &HttpRequest, base: &Url) -> Result<Response> {
        let response = self.answer_challenge(request, base);
        if self.credentials.identity.is_none() {
            return response;
        }
        let explain = |error: Error| {
            let issuer = self.credentials.issuer(&self.identities);
            issuer.explain(error, "the right to pull from the repository")
        };
        match response.map_err(explain)? {
            refused if refused.is_auth_failure() => refused
                .success(Reason::AuthenticationFailed)
                .map_err(explain),
            response => Ok(response),
        }
    }

    fn answer_challenge(&mut self, request: &HttpRequest, base: &Url) -> Result<Response> {
        // A link to a next page or an upload may lead anywhere.
        if request.url.origin() != base.origin() {
            return self.http.send(request, None);
        }
        let response = self.http.send(request, self.accepted.as_ref())?;
        if !response.is_auth_failure() || response.url().origin() != base.origin() {
            return Ok(response);
        }
        // A 403 comes with no challenge. An anonymous request gets one.
        let response = match self.accepted.take() {
            Some(_) if response.header(header::WWW_AUTHENTICATE).is_none() => {
                self.http.send(request, None)?
            }
            _ => response,
        };
        if !response.is_auth_failure() || response.url().origin() != base.origin() {
            return Ok(response);
        }
        let challenge = response
            .header(header::WWW_AUTHENTICATE)
            .unwrap_or_default();
        self.accepted = match self.login(base)? {
            token @ Some(Login::Bearer(_)) => token,
            login if challenge.to_lowercase().starts_with("bearer ") => {
                let token = self.token(challenge, request, login.as_ref());
                Some(token.map_err(|error| error.during("get a token"))?)
            }
            Some(login) => Some(login),
            None => return Ok(response),
        };
        self.http.send(request, self.accepted.as_ref())
    }

    /// A user name alone in the URL comes last, after the docker config.
    fn login(&self, base: &Url) -> Result<Option<Login>> {
        let issued = self
            .credentials
            .issuer(&self.identities)
            .for_registry(base)?;
        if let Some(login) =
            issued.or_else(|| self.credentials.complete_login(self.url.login.as_ref()))
        {
            return Ok(Some(login));
        }
        let stored = match self.credentials.get(".dockerconfigjson") {
            Some(config) => docker_config::from_secret(config, &self.url)?,
            None if self.use_docker_config => docker_config::of_user(&self.url, self.limits)?,
            None => None,
        };
        Ok(stored.or_else(|| self.url.login.clone()))
    }

    fn token(
        &self,
        challenge: &str,
        refused: &HttpRequest,
        login: Option<&Login>,
    ) -> Result<Login> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = parameter(challenge, "realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm
            .ok_or_else(|| Reason::InvalidContent.because("the registry names no token service"))?;
        if refused.url.scheme() == "https" && realm.scheme() != "https" {
            return Err(
                Reason::UntrustedServer.because("the registry's token service does not use HTTPS")
            );
        }
        if self.credentials.identity.is_some() && realm.origin() != refused.url.origin() {
            return Err(
                Reason::UntrustedServer.because("the registry's token service is on another host")
            );
        }
        let actions = if matches!(refused.method, Method::GET | Method::HEAD) {
            "pull"
        } else {
            "pull,push"
        };
        let scope = format!("repository:{}:{actions}", self.repository);
        let mut fields = vec![("scope", scope.as_str())];
        fields.extend(parameter(challenge, "service").map(|service| ("service", service)));
        let response = match login {
            Some(Login::Basic { username, password }) if username == IDENTITY_TOKEN_USER => {
                fields.extend([
                    ("grant_type", "refresh_token"),
                    ("client_id", "lockstep"),
                    ("refresh_token", password),
                ]);
                let form = form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(fields)
                    .finish();
                let request = HttpRequest::new(Method::POST, realm)
                    .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
                self.http.send(&request.body(form), None)?
            }
            _ => {
                realm.query_pairs_mut().extend_pairs(fields);
                self.http.send(&HttpRequest::get(realm), login)?
            }
        };
        let body = response
            .success(Reason::AuthenticationFailed)?
            .into_reader()
            .into_bytes(MAX_DOCUMENT_BYTES)?;
        let token = serde_json::from_slice(&body).ok().and_then(|grant: Grant| {
            [grant.token, grant.access_token]
                .into_iter()
                .flatten()
                .find(|token| !token.is_empty())
        });
        token
            .map(Login::Bearer)
            .ok_or_else(|| Reason::AuthenticationFailed.because("the answer holds no token"))
    }
}

/// A value in a challenge such as `Bearer realm="…",service="…"`.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let (_, mut rest) = challenge.split_once(' ')?;
    loop {
        let (key, after) = rest.split_once('=')?;
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if key.trim_matches([' ', ',']).eq_ignore_ascii_case(name) {
            return Some(value);
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_quote_commas_and_equals_signs() {
        let challenge = r#"Bearer scope="repository:a:pull,push", Realm="https://auth/t?service=x",service=reg"#;
        assert_eq!(
            parameter(challenge, "realm"),
            Some("https://auth/t?service=x")
        );
        assert_eq!(parameter(challenge, "service"), Some("reg"));
        assert_eq!(parameter(challenge, "error"), None);
    }
}
