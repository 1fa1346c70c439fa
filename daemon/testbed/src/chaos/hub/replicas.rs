//! The two replicas, and the clock that they see.

use std::path::Path;

use crate::{Account, Clock, Daemon, Launch};

#[derive(Debug)]
pub(super) struct Replicas {
    pub(super) daemons: [Daemon; 2],
    /// What those that have ended had logged.
    old_logs: String,
    pub(super) clock: Clock,
}

impl Replicas {
    /// Starts them for the shard `namespace`, with their Lease and key in that namespace.
    pub(super) async fn start(program: &Path, account: &Account, namespace: &str) -> Self {
        let clock = Clock::start();
        let launch = clock
            .govern(Launch::new(program))
            .arg("--hub")
            .arg(format!("--shard={namespace}"))
            .arg(format!("--namespace={namespace}"))
            .env("KUBECONFIG", account.kubeconfig());
        Self {
            daemons: [launch.clone().start().await, launch.start().await],
            old_logs: String::new(),
            clock,
        }
    }

    pub(super) async fn leads(&self, replica: usize) -> bool {
        let (_, metrics) = self.daemons[replica].get("/metrics").await;
        metrics.lines().any(|line| line == "lockstep_leader 1")
    }

    pub(super) async fn leader(&self) -> Option<usize> {
        match (self.leads(0).await, self.leads(1).await) {
            (true, false) => Some(0),
            (false, true) => Some(1),
            _ => None,
        }
    }

    /// Kills one if it still runs, and starts it again.
    pub(super) async fn restart(&mut self, replica: usize) {
        let daemon = &mut self.daemons[replica];
        daemon.process().kill();
        self.old_logs += &daemon.process().log();
        daemon.restart_with_empty_cache().await;
    }

    /// All that any of them has logged.
    pub(super) fn log(&self) -> String {
        let [first, second] = self.daemons.each_ref().map(|it| it.process().log());
        [self.old_logs.as_str(), &first, &second].concat()
    }
}
