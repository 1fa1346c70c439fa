//! Runs blocking work that a remote may hold up.

use std::thread;

use tokio::sync::oneshot;

use crate::{Error, Reason, Result};

/// Not in Tokio's blocking pool: hung remotes would fill it, and keep the runtime from ending.
pub(crate) async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .name("fetch".into())
        // Nobody listens once the caller has gone.
        .spawn(move || drop(sender.send(work())))
        .map_err(Error::local("start a thread"))?;
    let panicked = |_| Reason::LocalFailure.because("the fetch panicked; see the log");
    receiver.await.map_err(panicked)?
}
