//! Keeps a store current: list, then watch. Where the account may not, it asks on a timer.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::store::{Listing, Store};
use crate::{
    client::{ApiError, Backoff, Client, Event, MOST_OBJECTS, Request},
    set::PART_OF,
};

const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// For a collection that is too large to hold, which each poll finds out by listing it.
const SLOW_POLL_INTERVAL: Duration = Duration::from_mins(1);
/// How long the list after a broken watch may take before the objects count as unseen.
const PATIENCE: Duration = Duration::from_secs(10);
/// A watch that ends sooner has not worked. After so many in a row, a list tells how things are.
const SHORT_WATCH: Duration = Duration::from_secs(5);
const MOST_SHORT_WATCHES: usize = 3;

pub(super) struct Reflector {
    pub(super) client: Client,
    pub(super) namespace: Option<String>,
    pub(super) store: Arc<Store>,
}

impl Reflector {
    pub(super) async fn run(self) {
        let (mut backoff, mut broken) = (Backoff::new(), None);
        loop {
            let listed = self.list_after(broken.take()).await;
            let rest = async {
                let error = match listed {
                    Ok(()) => self.follow().await,
                    Err(error) => {
                        if poll_interval(&error).is_some() {
                            let failure = self.read_each().await.err();
                            self.store.set_failure(failure.map(|it| it.to_string()));
                        }
                        error
                    }
                };
                tracing::debug!(kind = %self.store.resource.kind, reason = %error.reason(), "watch interrupted");
                if let Some(interval) = poll_interval(&error) {
                    sleep(interval).await;
                } else {
                    broken = Some(error.to_string());
                    backoff.pause(&self.client).await;
                }
            };
            tokio::select! {
                () = rest => {}
                () = self.store.relist.notified() => {}
            }
        }
    }

    /// Lists. If that takes long, the watch has failed for the reason that it was `broken` for.
    async fn list_after(&self, broken: Option<String>) -> Result<(), ApiError> {
        let mut list = std::pin::pin!(self.list());
        if broken.is_some() {
            match timeout(PATIENCE, &mut list).await {
                Ok(listed) => return listed,
                Err(_) => self.store.set_failure(broken),
            }
        }
        list.await
    }

    fn collection(&self) -> String {
        self.store.resource.collection(self.namespace.as_deref())
    }

    async fn list(&self) -> Result<(), ApiError> {
        self.store.begin_list();
        let request = Request::list(self.collection()).query("labelSelector", PART_OF);
        let store = Arc::clone(&self.store);
        let listed = self.client.list_all(request, move |it| store.reduce(it));
        let (listing, result) = match listed.await {
            Ok((objects, position)) => {
                let objects = objects.into_iter().collect();
                (Listing::Complete { objects, position }, Ok(()))
            }
            Err(ApiError::TooMany) => (Listing::TooMany, Err(ApiError::TooMany)),
            Err(error) => match error.code() {
                Some(403) => (Listing::Forbidden, Err(error)),
                Some(404) => (Listing::Unserved, Err(error)),
                _ => (Listing::Failed(error.to_string()), Err(error)),
            },
        };
        self.store.end_list(listing);
        result
    }

    /// Watches, and resumes after a broken connection. Returns the error that needs a new list, which
    /// includes an outage: the server may come back from a backup.
    async fn follow(&self) -> ApiError {
        let (mut backoff, mut short_watches) = (Backoff::new(), 0);
        loop {
            let began = Instant::now();
            let error = match self.watch().await {
                Ok(()) => ApiError::Interrupted("the server has ended the watch".to_owned()),
                Err(error) => error,
            };
            short_watches = if began.elapsed() < SHORT_WATCH {
                short_watches + 1
            } else {
                0
            };
            if !matches!(error, ApiError::Interrupted(_)) || short_watches == MOST_SHORT_WATCHES {
                return error;
            }
            backoff.pause(&self.client).await;
        }
    }

    async fn watch(&self) -> Result<(), ApiError> {
        let request = Request::watch(self.collection()).query("labelSelector", PART_OF);
        let position = self.store.position();
        self.client
            .watch_from(request, &position, |event| self.take_in(event))
            .await
    }

    fn take_in(&self, event: Event) -> Result<(), ApiError> {
        let deleted = matches!(event, Event::Deleted(_));
        match event {
            Event::Added(_) if self.store.len() >= MOST_OBJECTS => return Err(ApiError::TooMany),
            Event::Added(object) | Event::Modified(object) | Event::Deleted(object) => {
                let (key, live) = self.store.reduce(object);
                self.store.advance(&key, live, deleted);
            }
            Event::Bookmark(object) => {
                self.store.bookmark(
                    object["metadata"]["resourceVersion"]
                        .as_str()
                        .unwrap_or_default(),
                );
            }
            Event::Error(status) => return Err(ApiError::Refused(Box::new(status))),
        }
        Ok(())
    }

    /// Where there can be no list: reads the objects that targets have noted.
    async fn read_each(&self) -> Result<(), ApiError> {
        for key in self.store.keys() {
            match self.client.get(self.store.resource.path(&key)).await? {
                Some(object) => self
                    .store
                    .note(&key, &Arc::new(self.store.reduce(object).1)),
                None => self.store.forget(&key),
            }
        }
        Ok(())
    }
}

/// How often to ask, if `error` says that there can be no watch.
fn poll_interval(error: &ApiError) -> Option<Duration> {
    match error {
        ApiError::TooMany => Some(SLOW_POLL_INTERVAL),
        _ => matches!(error.code(), Some(403 | 405)).then_some(POLL_INTERVAL),
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use axum::{Router, body::Body, http::Uri};
    use bytes::Bytes;
    use lockstep_testbed::HttpServer;

    use super::*;
    use crate::{GroupKind, Policy, live::Reducer, object::resource::Resource};

    fn reflector(server: &HttpServer) -> Reflector {
        let config = kube::Config::new(server.url().parse().unwrap());
        Reflector {
            client: Client::new(config.into(), None, None),
            namespace: None,
            store: Arc::new(Store::new(
                Arc::new(Resource {
                    kind: GroupKind::new("", "ConfigMap"),
                    version: "v1".to_owned(),
                    plural: "configmaps".to_owned(),
                    namespaced: true,
                    has_status: false,
                }),
                Reducer::new(&Policy::default()),
            )),
        }
    }

    #[tokio::test]
    async fn a_list_without_end_is_given_up() {
        let server = HttpServer::start(Router::new().fallback(async || {
            let items = vec!["{}"; 30_000].join(",");
            format!(r#"{{"metadata": {{"continue": "more"}}, "items": [{items}]}}"#)
        }));
        let reflector = reflector(&server);

        let error = reflector.list().await.unwrap_err();

        assert_eq!(
            error.to_string(),
            "the server lists more than 100000 objects"
        );
        assert_eq!(reflector.store.len(), 0);
    }

    #[tokio::test]
    async fn an_answer_without_end_is_given_up_and_a_list_is_read_again_in_small_pages() {
        let server = HttpServer::start(Router::new().fallback(async |uri: Uri| {
            if uri.to_string().contains("limit=32") {
                return Body::from(r#"{"metadata": {"resourceVersion": "7"}, "items": []}"#);
            }
            let spaces = Ok::<_, Infallible>(Bytes::from(vec![b' '; 1 << 20]));
            Body::from_stream(futures::stream::repeat(spaces))
        }));
        let reflector = reflector(&server);

        reflector.list().await.unwrap();
        assert_eq!(reflector.store.position(), "7");
        assert_eq!(
            reflector.watch().await.unwrap_err().to_string(),
            "the server's answer is larger than 128 MiB"
        );
    }
}
