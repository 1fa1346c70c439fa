//! A proxy before an API server that misbehaves on request. Like the server, it speaks HTTP/2.

mod answer;
mod mischief;

use std::{
    future::pending,
    net::Ipv4Addr,
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::http::Method;
use fastrand::Rng;
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, watch},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::mischief::{Intent, Mischief};
use super::{Fault, Tally};
use crate::{Account, Authority, Cluster, http};

#[derive(Debug)]
pub(super) struct Proxy {
    /// Leads through it.
    pub(super) kubeconfig: String,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Debug)]
struct Shared {
    /// The server's URL.
    upstream: String,
    client: reqwest::Client,
    mischief: Mutex<Mischief>,
    lines: Mutex<Vec<Weak<Line>>>,
    /// Whether new connections fall into the black hole.
    swallowing: AtomicBool,
    /// Whether the watches' events are held back.
    stalling: watch::Sender<bool>,
    end_watches: Arc<Notify>,
}

/// One connection of the daemon's.
#[derive(Debug, Default)]
struct Line {
    cut: CancellationToken,
    swallowed: CancellationToken,
    carries_watches: AtomicBool,
}

/// What a black hole takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Every connection for good, and new ones until it is lifted.
    All,
    /// Their events, until it is lifted. The daemon goes on writing, while what it knows grows old.
    Watches,
}

impl Proxy {
    pub(super) async fn start(cluster: &Cluster, account: &Account, rng: Rng) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .expect("bind a loopback port");
        let (address, authority) = (
            listener.local_addr().expect("it is bound"),
            Authority::generate(),
        );
        let shared = Arc::new(Shared {
            upstream: cluster.url(),
            client: http::client(Some(cluster.authority())),
            mischief: Mischief::new(rng).into(),
            lines: Mutex::default(),
            swallowing: AtomicBool::default(),
            stalling: watch::Sender::default(),
            end_watches: Arc::default(),
        });
        let serve = Arc::clone(&shared).serve(listener, authority.issue().acceptor(&["h2"]));
        Self {
            kubeconfig: account.kubeconfig_through(&format!("https://{address}"), &authority),
            shared,
            _task: AbortOnDropHandle::new(tokio::spawn(serve)),
        }
    }

    /// Lets `fault` hit up to so many requests.
    pub(super) fn cast(&self, fault: Fault, hits: usize) {
        self.shared.mischief.lock().cast(fault, hits);
        if fault == Fault::ExpiredWatches {
            self.shared.end_watches.notify_waiters();
        }
    }

    /// Holds the daemon up once it writes the object `name` with `method`, so that it can be
    /// killed just there.
    pub(super) fn set_trap(&self, kill: Fault, method: Method, name: &str) {
        self.shared
            .mischief
            .lock()
            .set_trap(kill, Intent::Write(method, name.to_owned()));
    }

    /// Drops what a daemon that is now dead had under way.
    pub(super) fn clear_trap(&self) {
        self.shared.cut_lines();
        self.shared.mischief.lock().clear_trap();
    }

    /// Silences connections or watches, without closing them.
    pub(super) fn swallow(&self, reach: Reach) {
        match reach {
            Reach::All => {
                self.shared.swallowing.store(true, Ordering::Relaxed);
                for line in self.shared.lines() {
                    line.swallowed.cancel();
                }
            }
            Reach::Watches => {
                self.shared.stalling.send_replace(true);
                let lines = self.shared.lines();
                if lines
                    .iter()
                    .any(|it| it.carries_watches.load(Ordering::Relaxed))
                {
                    self.shared.mischief.lock().fired(Fault::BlackHole);
                }
            }
        }
    }

    /// Ends its faults. A swallowed connection stays so: the daemon has to find that out.
    pub(super) fn lift(&self) {
        self.shared.mischief.lock().lift();
        self.shared.swallowing.store(false, Ordering::Relaxed);
        self.shared.stalling.send_replace(false);
    }

    pub(super) fn tally(&self) -> Tally {
        self.shared.mischief.lock().tally.clone()
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, listener: TcpListener, tls: TlsAcceptor) {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            connections.spawn(Arc::clone(&self).attend(stream, tls.clone()));
        }
    }

    async fn attend(self: Arc<Self>, stream: TcpStream, tls: TlsAcceptor) {
        let line = Arc::new(Line::default());
        if self.swallowing.load(Ordering::Relaxed) {
            line.swallowed.cancel();
        }
        self.lines.lock().push(Arc::downgrade(&line));
        let mut conversation = pin!(self.converse(stream, tls, &line));
        tokio::select! {
            biased;
            () = line.swallowed.cancelled() => {}
            () = line.cut.cancelled() => return,
            _ = &mut conversation => return,
        }
        // The conversation owns the socket, which so stays open with nobody attending to it.
        self.mischief.lock().fired(Fault::BlackHole);
        pending::<()>().await;
    }

    async fn converse(
        self: &Arc<Self>,
        stream: TcpStream,
        tls: TlsAcceptor,
        line: &Arc<Line>,
    ) -> Option<()> {
        // While the server is down, connecting must fail here too.
        TcpStream::connect(self.upstream.trim_start_matches("https://"))
            .await
            .ok()?;
        stream.set_nodelay(true).ok()?;
        let stream = TokioIo::new(tls.accept(stream).await.ok()?);
        let service = service_fn(|request| Arc::clone(self).answer(Arc::clone(line), request));
        http2::Builder::new(TokioExecutor::new())
            .serve_connection(stream, service)
            .await
            .ok()
    }

    fn lines(&self) -> Vec<Arc<Line>> {
        self.lines.lock().iter().filter_map(Weak::upgrade).collect()
    }

    fn cut_lines(&self) {
        self.lines().iter().for_each(|line| line.cut.cancel());
    }
}
