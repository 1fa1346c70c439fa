//! Runs blocking work that a remote may hold up.

use std::thread;

use tokio::{runtime::Handle, sync::oneshot};

use crate::{Error, Reason, Result};

/// Not in Tokio's blocking pool: hung remotes would fill it, and keep the runtime from ending.
pub(crate) async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    let runtime = Handle::current();
    thread::Builder::new()
        .name("fetch".into())
        .spawn(move || {
            let _runtime = runtime.enter();
            // Nobody listens once the caller has gone.
            drop(sender.send(work()));
        })
        .map_err(Error::local("start a thread"))?;
    let panicked = |_| Reason::LocalFailure.because("the fetch panicked; see the log");
    receiver.await.map_err(panicked)?
}

/// From such a thread, has the runtime do `work`, and waits for it.
pub(crate) fn on_runtime<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let outcome = futures::executor::block_on(tokio::spawn(work));
    outcome.map_err(|error| Reason::LocalFailure.caused_by(&error))?
}
