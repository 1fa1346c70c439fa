//! All that has been obtained for one identity.

use std::{collections::BTreeMap, fmt, sync::Arc};

use crate::{
    Account, CloudCluster, ClusterAddress, EncryptedKey, Provider, Reason, Result, ServiceAccounts,
    cache::Cache,
    http::{Http, Step},
};

/// One identity at work. It prints as its name.
pub struct Session {
    pub(crate) provider: Provider,
    /// Without one, it is this machine's own.
    pub(crate) subject: Option<Subject>,
    pub(crate) http: Arc<Http>,
    /// By the scope or the host that they are for.
    pub(crate) tokens: Cache<String, String>,
    /// By their region, and the role that was assumed on top.
    pub(crate) aws_keys: Cache<(String, Option<String>), reqsign_aws_v4::Credential>,
    pub(crate) clusters: Cache<CloudCluster, ClusterAddress>,
    pub(crate) data_keys: Cache<EncryptedKey, Vec<u8>>,
}

/// A ServiceAccount, with the hub that vouches for it.
pub(crate) struct Subject {
    pub(crate) account: Account,
    pub(crate) hub: Arc<dyn ServiceAccounts>,
}

impl Session {
    pub(crate) fn new(provider: Provider, subject: Option<Subject>, http: Arc<Http>) -> Self {
        Self {
            provider,
            subject,
            http,
            tokens: Cache::default(),
            aws_keys: Cache::default(),
            clusters: Cache::default(),
            data_keys: Cache::default(),
        }
    }

    /// Has its tokens obtained again, as one was refused: the ServiceAccount may name another role by now.
    pub fn doubt(&self) {
        self.tokens.doubt();
        self.aws_keys.doubt();
    }
}

impl fmt::Display for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Some(Subject { account, .. }) => {
                write!(f, "the {} identity of {account}", self.provider)
            }
            None => write!(f, "the {} identity of this machine", self.provider),
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Subject {
    pub(crate) async fn annotations(&self) -> Result<Annotations> {
        self.hub.annotations(&self.account).await.map(Annotations)
    }

    pub(crate) async fn token(&self, audience: &str) -> Result<String> {
        Ok(self.hub.token(&self.account, audience).await?.token)
    }

    /// The exchange of its token, which `truster` must allow.
    pub(crate) fn exchange(&self, truster: &str, audience: &str) -> Step {
        let Account { namespace, name } = &self.account;
        Step {
            action: "exchange its token".to_owned(),
            refusal: Reason::TokenExchangeRefused,
            advice: format!(
                "let {truster} trust the hub's issuer for the subject \
                 system:serviceaccount:{namespace}:{name} and the audience {audience}"
            ),
        }
    }
}

/// The search for this machine's own credentials.
pub(crate) fn usual_chain(advice: &str) -> Step {
    Step {
        action: "log in".to_owned(),
        refusal: Reason::TokenExchangeRefused,
        advice: advice.to_owned(),
    }
}

/// A variable of this process, unless it is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.is_empty())
}

/// What a ServiceAccount says of its identity in a cloud.
pub(crate) struct Annotations(BTreeMap<String, String>);

impl Annotations {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(|it| it.trim())
            .filter(|it| !it.is_empty())
    }

    pub(crate) fn required(&self, name: &str) -> Result<&str> {
        let missing = || Reason::IdentityInvalid.because(format!("it lacks the annotation {name}"));
        self.get(name).ok_or_else(missing)
    }
}
