//! What makes a build outdated, though its revision and its spec are the same.

use std::sync::Arc;

use futures::{
    FutureExt as _, StreamExt as _,
    future::{self, BoxFuture},
    stream::FuturesUnordered,
};
use lockstep_sync::Cluster;

use super::{BuiltObjects, host::as_told};

impl BuiltObjects {
    /// Ends when it is time to build one of them again: a remote base or an upstream chart has moved
    /// on, or its cluster has gained or lost an API that a chart asks for.
    pub fn any_outdated<'a>(
        all: impl Iterator<Item = (&'a Self, &'a Cluster)>,
    ) -> impl Future<Output = ()> + 'static {
        let mut changes: FuturesUnordered<_> = all.flat_map(|(it, on)| it.changes(on)).collect();
        changes.push(future::pending().boxed());
        async move {
            changes.next().await;
        }
    }

    fn changes(&self, cluster: &Cluster) -> Vec<BoxFuture<'static, ()>> {
        let mut changes = self.source.remotes.lock().moves();
        if self.source.rendered.follows_capabilities() {
            let (source, cluster) = (Arc::clone(&self.source), cluster.clone());
            changes.push(Box::pin(async move {
                let is_news = |now: &_| source.rendered.is_outdated_by(&as_told(now));
                cluster.until_offered(is_news).await;
            }));
        }
        changes
    }
}
