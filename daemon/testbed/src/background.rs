//! The runtime that owns the testbed's sockets.
//!
//! Each `#[tokio::test]` has a runtime that ends with it, and takes along every connection and
//! listener that was opened there. What tests share must therefore live elsewhere.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("testbed")
        .enable_all()
        .build()
        .expect("start the testbed's runtime")
});

/// Runs `work` on the shared runtime. Its panic is told again by the caller, as what a shared thread
/// prints goes to the output of whichever test has started it.
pub(crate) async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let outcome = RUNTIME.spawn(work).await;
    outcome.unwrap_or_else(|error| panic!("{error}"))
}

/// Like [`run`], for work that blocks its thread.
pub(crate) async fn block<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let outcome = RUNTIME.spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| panic!("{error}"))
}
