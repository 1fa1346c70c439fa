//! A fetcher with a cache of its own, and short ways to ask it for things and look at the answers.

use std::{ops::Deref, sync::Arc, time::Duration};

use lockstep_fetch::{
    Credentials, Entry, Error, Fetcher, GitRef, Limits, OciRef, OciUrl, Options, Reason, Request,
    Snapshot, Source, SourceState, Subscription, Tree, TrustedKeys,
};
use lockstep_testbed::{DEADLINE, Folder};

/// So that within a test, polls happen only when it asks for one.
const NEVER: Duration = Duration::from_hours(1);

pub struct Client {
    pub fetcher: Fetcher,
    pub cache: Folder,
}

impl Client {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    /// It never uses the credentials of whoever runs the tests.
    pub fn with(change: impl FnOnce(&mut Options)) -> Self {
        Self::on(Folder::create(), change)
    }

    fn on(cache: Folder, change: impl FnOnce(&mut Options)) -> Self {
        let limits = Limits {
            silence: DEADLINE,
            ..Limits::default()
        };
        let mut options = Options {
            local_sources: true,
            limits,
            ..Options::for_tenants(cache.path())
        };
        change(&mut options);
        Self {
            fetcher: Fetcher::new(options),
            cache,
        }
    }

    /// As after a restart of the process: only the cache is left.
    pub fn restart(self, change: impl FnOnce(&mut Options)) -> Self {
        Self::on(self.cache, change)
    }

    pub async fn get(&self, request: &Request) -> Arc<Snapshot> {
        self.fetch(request)
            .await
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// Asserts that fetching fails for `reason`, and with `text` in the message.
    pub async fn refuses(&self, request: &Request, reason: Reason, text: &str) -> Error {
        let error = self.fetch(request).await.expect_err("the fetch fails");
        assert_eq!(error.kind(), reason, "{error}");
        assert!(error.to_string().contains(text), "{error}");
        error
    }

    /// A subscription whose first poll has ended.
    pub async fn follow(&self, request: &Request) -> Subscription {
        let mut subscription = self.subscribe(request);
        until(&mut subscription, |state| {
            !matches!(state, SourceState::Unfetched { error: None })
        })
        .await;
        subscription
    }
}

impl Deref for Client {
    type Target = Fetcher;

    fn deref(&self) -> &Fetcher {
        &self.fetcher
    }
}

pub fn request(source: Source) -> Request {
    Request {
        interval: NEVER,
        ..Request::new(source)
    }
}

pub fn git(url: &str, reference: GitRef) -> Request {
    request(Source::Git {
        url: url.parse().expect("a git URL"),
        reference,
        submodules: false,
    })
}

pub fn head(url: &str) -> Request {
    git(url, GitRef::Head)
}

pub fn branch(name: &str) -> GitRef {
    GitRef::Branch(name.into())
}

/// `reference` is a tag or a digest, and the registry speaks plain HTTP.
pub fn oci(url: &str, reference: &str) -> Request {
    let reference: OciRef = reference.parse().expect("a tag or a digest");
    request(Source::Oci {
        url: url.parse().expect("an OCI URL"),
        reference,
        insecure: true,
    })
}

pub fn image(name: &str, reference: OciRef) -> Request {
    request(Source::Image {
        url: OciUrl::of_image(name).expect("the name is valid"),
        reference,
        insecure: true,
    })
}

pub fn with_secret(request: &Request, secret: &[(&str, &str)]) -> Request {
    let credentials = Credentials::from_secret(secret.iter().copied()).expect("a usable Secret");
    Request {
        credentials,
        ..request.clone()
    }
}

pub async fn until(
    subscription: &mut Subscription,
    reached: impl Fn(&SourceState) -> bool,
) -> SourceState {
    let wait = async {
        loop {
            subscription.changed().await;
            if reached(&subscription.state()) {
                break;
            }
        }
    };
    let outcome = tokio::time::timeout(DEADLINE, wait).await;
    outcome.unwrap_or_else(|_| panic!("waited in vain; last seen: {:?}", subscription.state()));
    subscription.state()
}

pub async fn poll(subscription: &mut Subscription) -> SourceState {
    subscription.refresh();
    until(subscription, |_| true).await
}

#[track_caller]
pub fn current(state: &SourceState) -> Arc<Snapshot> {
    match state {
        SourceState::Current(snapshot) => Arc::clone(snapshot),
        other => panic!("not current: {other:?}"),
    }
}

/// Every file as `path=content`, in order.
pub fn files(snapshot: &Snapshot) -> Vec<String> {
    fn below(tree: &Tree, path: &str) -> Vec<String> {
        if tree.entry(path) == Ok(Some(Entry::Directory)) {
            let names = tree.list(path).expect("list a folder");
            return names
                .flat_map(|name| below(tree, &format!("{path}/{name}")))
                .collect();
        }
        let content = tree.read(path).unwrap_or_else(|error| panic!("{error}"));
        vec![format!(
            "{}={}",
            &path[2..],
            String::from_utf8_lossy(&content)
        )]
    }
    below(&snapshot.tree, ".")
}

/// Text that does not compress.
pub fn noise(bytes: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(bytes)
        .collect()
}

pub fn verified(request: &Request, keys: &str) -> Request {
    let keys = TrustedKeys::from_secret([("team.pub", keys)]).expect("public keys");
    Request {
        verify: Some(keys),
        ..request.clone()
    }
}
