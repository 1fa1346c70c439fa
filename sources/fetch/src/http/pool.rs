//! HTTP clients, one for each distinct way of connecting.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use reqwest::{Proxy, blocking::Client, redirect};

use super::{client::HttpClient, tls};
use crate::{Credentials, Limits, Reason, Result};

/// A client costs a thread and a copy of the system's roots, so pollers share them.
pub(crate) struct ClientPool {
    clients: Mutex<HashMap<Credentials, Weak<Client>>>,
    /// The last few that single calls have used, as no poller holds those.
    recent: Mutex<VecDeque<Arc<Client>>>,
    limits: Limits,
}

impl ClientPool {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            clients: Mutex::default(),
            recent: Mutex::default(),
            limits,
        }
    }

    /// A client with the TLS and proxy settings of `credentials`. It sends no login by itself.
    pub(crate) fn get(&self, credentials: &Credentials) -> Result<HttpClient> {
        Ok(HttpClient::new(self.client(credentials)?, self.limits))
    }

    /// The same, and keeps it for the next call.
    pub(crate) fn get_for_call(&self, credentials: &Credentials) -> Result<HttpClient> {
        const KEPT: usize = 4;
        let client = self.client(credentials)?;
        let mut recent = self.recent.lock();
        recent.retain(|it| !Arc::ptr_eq(it, &client));
        recent.push_front(Arc::clone(&client));
        recent.truncate(KEPT);
        Ok(HttpClient::new(client, self.limits))
    }

    fn client(&self, credentials: &Credentials) -> Result<Arc<Client>> {
        let settings = credentials.only(&["ca.crt", "tls.crt", "tls.key", "proxy"]);
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&settings).and_then(Weak::upgrade) {
            return Ok(client);
        }
        let client = Arc::new(build(&settings, self.limits)?);
        clients.retain(|_, client| client.strong_count() > 0);
        clients.insert(settings, Arc::downgrade(&client));
        Ok(client)
    }
}

fn build(settings: &Credentials, limits: Limits) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("lockstep/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls::client_config(settings)?)
        .redirect(redirect::Policy::none())
        // On the blocking client this bounds each read, not the whole transfer.
        .timeout(limits.silence);
    if let Some(url) = settings.get("proxy") {
        // The library's own error is left out, as it may quote a password.
        let proxy = Proxy::all(url)
            .map_err(|_| Reason::InvalidCredentials.because("proxy is not a URL"))?;
        builder = builder.proxy(proxy);
    }
    builder.build().map_err(|error| {
        Reason::InvalidCredentials
            .caused_by(&error)
            .during("set up TLS")
    })
}
