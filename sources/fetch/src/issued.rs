//! The logins that an identity or a GitHub App is issued. They are asked for at each use, and are no
//! part of what pollers and caches are keyed by, so a new token changes neither.

use std::sync::Arc;

use lockstep_identity::{BucketLogin, Identities, Session};
use url::Url;

use crate::{Credentials, Error, Reason, Result, request::Login, thread::on_runtime};

/// Each way to a login gives none if the credentials have only static ones, and blocks.
#[derive(Clone, Copy)]
pub(crate) struct Issuer<'a> {
    credentials: &'a Credentials,
    identities: &'a Identities,
}

impl Issuer<'_> {
    pub(crate) fn for_git(self, url: &Url) -> Result<Option<Login>> {
        if let Some(token) = self.app_token(url)? {
            return Ok(Some(Login::basic("x-access-token", &token)));
        }
        let url = url.clone();
        self.ask(|session| async move { session.git_token(&url).await.map(Login::Bearer) })
    }

    pub(crate) fn for_api(self, url: &Url) -> Result<Option<Login>> {
        Ok(self.app_token(url)?.map(Login::Bearer))
    }

    pub(crate) fn for_registry(self, url: &Url) -> Result<Option<Login>> {
        let url = url.clone();
        let login = self.ask(|session| async move { session.registry_login(&url).await })?;
        Ok(login.map(|it| Login::basic(it.username, &it.password)))
    }

    pub(crate) fn for_bucket(self, endpoint: &Url, region: &str) -> Result<Option<BucketLogin>> {
        let (endpoint, region) = (endpoint.clone(), region.to_owned());
        self.ask(|session| async move { session.bucket_login(&endpoint, &region).await })
    }

    /// If `error` is the refusal of an issued login: says whose, and has the next one issued anew.
    pub(crate) fn explain(self, error: Error, grant: &str) -> Error {
        // A forge answers "not found" for what the login may not see.
        let is_refusal = matches!(
            error.kind(),
            Reason::AuthenticationFailed | Reason::SourceNotFound
        );
        let who = match (self.session().ok().flatten(), &self.credentials.app) {
            (Some(session), _) if is_refusal => {
                session.doubt();
                session.to_string()
            }
            (_, Some(app)) if is_refusal => {
                self.identities.doubt_app(app);
                app.to_string()
            }
            _ => return error,
        };
        error
            .kind()
            .because(format!("{error}; {who} needs {grant}"))
    }

    fn session(self) -> Result<Option<Arc<Session>>> {
        let identity = self.credentials.identity.as_deref();
        Ok(identity.map(|it| self.identities.session(it)).transpose()?)
    }

    fn ask<T, F>(self, question: impl FnOnce(Arc<Session>) -> F) -> Result<Option<T>>
    where
        T: Send + 'static,
        F: Future<Output = lockstep_identity::Result<T>> + Send + 'static,
    {
        let answer = self.session()?.map(question);
        answer
            .map(|it| on_runtime(async { Ok(it.await?) }))
            .transpose()
    }

    fn app_token(self, url: &Url) -> Result<Option<String>> {
        let Some(app) = self.credentials.app.clone() else {
            return Ok(None);
        };
        let (identities, url) = (self.identities.clone(), url.clone());
        on_runtime(async move { Ok(Some(identities.app_token(&app, &url).await?)) })
    }
}

impl Credentials {
    pub(crate) fn issuer<'a>(&'a self, identities: &'a Identities) -> Issuer<'a> {
        Issuer {
            credentials: self,
            identities,
        }
    }
}
