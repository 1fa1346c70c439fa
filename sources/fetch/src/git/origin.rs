//! One repository as seen with one set of credentials: how to connect, and its cached objects.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{
    credential_helper,
    refs::{Refs, Tip},
    session::{Availability, Session},
    store::Store,
    transport::{self, Endpoint},
};
use crate::{
    Credentials, Error, GitUrl, Options, Reason, Result,
    cache::Cache,
    http::ClientPool,
    request::{GitLocation, HttpUrl},
};

/// What is kept of a repository from one poll to the next.
pub(crate) struct Origin {
    pub(super) url: GitUrl,
    pub(super) credentials: Credentials,
    clients: Arc<ClientPool>,
    cache: Arc<Cache>,
    pub(super) options: Arc<Options>,
    endpoint: Option<Endpoint>,
}

impl Origin {
    pub(crate) fn new(
        url: GitUrl,
        credentials: Credentials,
        clients: Arc<ClientPool>,
        cache: Arc<Cache>,
        options: Arc<Options>,
    ) -> Self {
        Self {
            url,
            credentials,
            clients,
            cache,
            options,
            endpoint: None,
        }
    }

    pub(super) fn for_submodule(&self, url: GitUrl, credentials: Credentials) -> Self {
        Self::new(
            url,
            credentials,
            Arc::clone(&self.clients),
            Arc::clone(&self.cache),
            Arc::clone(&self.options),
        )
    }

    pub(super) fn open(&mut self) -> OpenOrigin<'_> {
        OpenOrigin {
            origin: self,
            session: None,
            store: None,
            failed: None,
        }
    }

    /// A store with `tips` and their recent history. It may lack their files, so no snapshot comes from it.
    pub(super) fn download_commits(&mut self, tips: &[Tip], depth: usize) -> Result<Store> {
        let mut store = self.open_store("-commits")?;
        store.clear()?;
        self.connect()?.fetch_commits(tips, depth, &mut store)?;
        Ok(store)
    }

    fn connect(&mut self) -> Result<Session> {
        let options = &self.options;
        Session::open(match self.url.0.clone() {
            GitLocation::Http(url) => return self.connect_http(url),
            GitLocation::Ssh(location) => {
                transport::connect_ssh(&location, &self.credentials, options)?
            }
            GitLocation::Daemon(location) => transport::connect_daemon(&location, options.limits)?,
            GitLocation::File(path) => transport::connect_file(&path, options)?,
        })
    }

    /// With no password of its own, it starts anonymously, as git does. When that or an expired
    /// login is refused, it tries the user's credential helper, and last the URL's user name
    /// alone, which may be a token.
    fn connect_http(&mut self, url: HttpUrl) -> Result<Session> {
        let issuer = self.credentials.issuer(&self.options.identities);
        let token = issuer.for_git(&url.url)?;
        let given = self.credentials.complete_login(url.login.as_ref());
        let mut endpoint = match &self.endpoint {
            Some(endpoint) => endpoint.clone(),
            None => Endpoint {
                http: self.clients.get(&self.credentials)?,
                url: url.clone(),
                login: given.clone(),
            },
        };
        self.endpoint = Some(endpoint.clone());
        if token.is_some() {
            endpoint.login = token;
            let session = Session::open(endpoint.connect()?);
            return session
                .map_err(|it| issuer.explain(it, "the right to read the repository's contents"));
        }
        let refusal = match Session::open(endpoint.clone().connect()?) {
            Err(error) if given.is_none() && error.kind() == Reason::AuthenticationFailed => error,
            result => return result,
        };
        let from_helper = (self.options.user_credentials)
            .then(|| credential_helper::login(&url, self.options.limits))
            .flatten();
        let refused = endpoint.login.take();
        for login in [from_helper, url.login].into_iter().flatten() {
            if refused.as_ref() == Some(&login) {
                continue;
            }
            endpoint.login = Some(login);
            match Session::open(endpoint.clone().connect()?) {
                Err(error) if error.kind() == Reason::AuthenticationFailed => {}
                result => {
                    self.endpoint = Some(endpoint);
                    return result;
                }
            }
        }
        Err(refusal)
    }

    fn open_store(&self, suffix: &str) -> Result<Store> {
        let mut name = Sha256::new();
        if let GitLocation::Http(HttpUrl { url, login }) = &self.url.0 {
            name.update(url.as_str());
            if let Some(login) = login {
                name.update(login.header()?);
            }
        } else {
            name.update(self.url.to_string());
        }
        name.update([u8::from(self.options.user_credentials)]);
        self.credentials.hash_into(&mut name);
        Store::open(
            self.cache.lock(&(hex::encode(name.finalize()) + suffix))?,
            self.options.limits,
        )
    }
}

/// An origin during one poll. It opens the connection and the cache only when they are needed.
pub(super) struct OpenOrigin<'a> {
    origin: &'a mut Origin,
    session: Option<Session>,
    store: Option<Store>,
    /// A remote that could not be reached is not waited for again in the same poll.
    failed: Option<Error>,
}

impl OpenOrigin<'_> {
    pub(super) fn list(&mut self, prefixes: Vec<String>) -> Result<Refs> {
        if prefixes.is_empty() {
            return Ok(Refs::new());
        }
        let mut session = self.session()?;
        let refs = session
            .list(prefixes)
            .inspect_err(|error| self.failed = Some(error.clone()))?;
        self.session = Some(session);
        Ok(refs)
    }

    /// Downloads, in one pack, whichever of `tips` the cache lacks.
    pub(super) fn download(&mut self, tips: &[Tip]) -> Result<()> {
        if tips.is_empty() || self.missing(tips)?.is_empty() {
            return Ok(());
        }
        let session = self.session()?;
        self.store()?.clear_if_oversized()?;
        let missing = self.missing(tips)?;
        self.fetch(session, &missing).inspect_err(|error| {
            if matches!(error.kind(), Reason::SourceTimeout | Reason::RateLimited) {
                self.failed = Some(error.clone());
            }
        })
    }

    /// Runs `read` on a cache that has `tip`, and again on a fresh one if the first was damaged
    /// or full.
    pub(super) fn with_objects<T>(
        &mut self,
        tip: Tip,
        mut read: impl FnMut(&Store) -> Result<T>,
    ) -> Result<T> {
        loop {
            let result = self.download(&[tip]).and_then(|()| {
                let store = self.store()?;
                if !store.has(tip) {
                    return Err(
                        store.unless_damaged(Reason::RevisionNotFound.because("no such commit"))
                    );
                }
                read(store)
            });
            match result {
                Err(error)
                    if matches!(error.kind(), Reason::DigestMismatch | Reason::LocalFailure)
                        && self.store()?.clear()? =>
                {
                    tracing::warn!(url = %self.origin.url, %error, "emptied a damaged or full cache");
                }
                result => return result,
            }
        }
    }

    /// Lets others use the cached objects, until they are next needed here.
    pub(super) fn unlock_cache(&mut self) -> &Origin {
        self.store = None;
        self.origin
    }

    pub(super) fn options(&self) -> Arc<Options> {
        Arc::clone(&self.origin.options)
    }

    fn fetch(&mut self, session: Session, tips: &[Tip]) -> Result<()> {
        // Servers word their refusals differently, and some only hang up.
        let may_be_refusal = |error: &Error| {
            matches!(
                error.kind(),
                Reason::RevisionNotFound | Reason::SourceUnreachable
            )
        };
        match session.availability(tips) {
            Availability::Direct => session.fetch_shallow(tips, self.store()?),
            Availability::OnlyInHistory => session.fetch_history(tips, self.store()?),
            Availability::Uncertain => match session.fetch_shallow(tips, self.store()?) {
                Err(error) if may_be_refusal(&error) => {
                    self.session()?.fetch_history(tips, self.store()?)
                }
                result => result,
            },
        }
    }

    fn missing(&mut self, tips: &[Tip]) -> Result<Vec<Tip>> {
        let store = self.store()?;
        Ok(tips
            .iter()
            .copied()
            .filter(|tip| !store.has(*tip))
            .collect())
    }

    fn session(&mut self) -> Result<Session> {
        if let Some(error) = &self.failed {
            return Err(error.clone());
        }
        let session = self
            .session
            .take()
            .map_or_else(|| self.origin.connect(), Ok);
        session.inspect_err(|error| self.failed = Some(error.clone()))
    }

    fn store(&mut self) -> Result<&mut Store> {
        let store = self
            .store
            .take()
            .map_or_else(|| self.origin.open_store(""), Ok)?;
        Ok(self.store.insert(store))
    }
}
