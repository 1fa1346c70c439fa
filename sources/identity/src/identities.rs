//! Decides whose credentials an identity gets, and keeps each one's tokens apart.

use std::{fmt, sync::Arc};

use url::Url;

use crate::{
    Account, EncryptedKey, Expiring, GitHubApp, Identity, Provider, Reason, Result,
    ServiceAccounts, Session, Vault,
    cache::{Cache, Recent},
    http::{Http, Route},
    session::Subject,
};

/// Gives identities their tokens. Clones share them. The default allows no cloud identity.
#[derive(Clone, Default)]
pub struct Identities(Arc<Shared>);

#[derive(Default)]
struct Shared {
    scope: Scope,
    clients: Recent<Route, Http>,
    sessions: Recent<(Provider, Option<Account>), Session>,
    app_tokens: Cache<GitHubApp, String>,
    cluster_tokens: Cache<(Account, String), String>,
    vault_keys: Cache<(Vault, EncryptedKey), Vec<u8>>,
}

#[derive(Default)]
enum Scope {
    #[default]
    Nobody,
    User,
    Hub {
        accounts: Arc<dyn ServiceAccounts>,
        own_namespace: Option<String>,
    },
}

impl Identities {
    /// For specs that the user who runs the process wrote. Every identity is this machine's own.
    pub fn of_user() -> Self {
        Self::with(Scope::User)
    }

    /// For specs on a hub. Only those in `own_namespace` may do without a ServiceAccount.
    pub fn on_hub(accounts: Arc<dyn ServiceAccounts>, own_namespace: Option<String>) -> Self {
        Self::with(Scope::Hub {
            accounts,
            own_namespace,
        })
    }

    fn with(scope: Scope) -> Self {
        Self(Arc::new(Shared {
            scope,
            ..Shared::default()
        }))
    }

    /// The session of `identity`. Sends nothing yet.
    pub fn session(&self, identity: &Identity) -> Result<Arc<Session>> {
        let Identity {
            provider,
            namespace,
            service_account,
        } = identity.clone();
        let subject = match (&self.0.scope, service_account) {
            (Scope::Hub { accounts, .. }, Some(name)) => Some(Subject {
                account: Account { namespace, name },
                hub: Arc::clone(accounts),
            }),
            (Scope::Hub { own_namespace, .. }, None)
                if own_namespace.as_ref() == Some(&namespace) =>
            {
                None
            }
            (Scope::User, _) => None,
            _ => {
                return Err(Reason::IdentityNotAllowed.because(format!(
                    "this machine's own {provider} identity is not for namespace {namespace}; set identity.serviceAccountName"
                )));
            }
        };
        let key = (provider, subject.as_ref().map(|it| it.account.clone()));
        let http = self.client(&Route::default());
        Ok(self
            .0
            .sessions
            .get(key, || Session::new(provider, subject, http)))
    }

    /// A token of `account` for the cluster at `server`, which trusts the hub. One that `was_refused` is replaced.
    pub async fn cluster_token(
        &self,
        account: &Account,
        server: &Url,
        was_refused: bool,
    ) -> Result<Expiring<String>> {
        let Scope::Hub { accounts, .. } = &self.0.scope else {
            return Err(
                Reason::IdentityNotAllowed.because(format!("only a hub has a token of {account}"))
            );
        };
        let audience = audience_of(server);
        let key = (account.clone(), audience.clone());
        if was_refused {
            self.0.cluster_tokens.doubt_one(key.clone());
        }
        let obtain = async {
            let issued = accounts.token(account, &audience).await;
            issued.map(|it| Expiring::until(it.expires, it.token))
        };
        self.0.cluster_tokens.get(key, obtain).await
    }

    /// A token of `app`, for a repository or a route of the API at `url`.
    pub async fn app_token(&self, app: &GitHubApp, url: &Url) -> Result<String> {
        let token = async {
            app.check_address(url)?;
            let http = self.client(&app.route);
            self.0.app_tokens.get(app.clone(), app.token(&http)).await
        };
        Ok(token.await.map_err(|it| it.during(app))?.value)
    }

    /// Has the token of `app` obtained again, as it was refused: the app may have gained a right since.
    pub fn doubt_app(&self, app: &GitHubApp) {
        self.0.app_tokens.doubt_one(app.clone());
    }

    /// The data key of a file. Vault is asked once for each token.
    pub async fn vault_decrypt(&self, vault: &Vault, key: &EncryptedKey) -> Result<Vec<u8>> {
        let http = self.client(&vault.route);
        let decrypt = async { vault.decrypt(key, &http).await.map(Expiring::forever) };
        Ok(self
            .0
            .vault_keys
            .get((vault.clone(), key.clone()), decrypt)
            .await?
            .value)
    }

    fn client(&self, route: &Route) -> Arc<Http> {
        self.0.clients.get(route.clone(), || Http::by(route))
    }
}

impl fmt::Debug for Identities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identities")
    }
}

/// The audience of the tokens for the cluster at `server`. With its prefix it is never the hub's or
/// a cloud's, whatever address a tenant gives.
fn audience_of(server: &Url) -> String {
    format!("lockstep:{}", server.as_str().trim_end_matches('/'))
}
