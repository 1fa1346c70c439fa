//! Where a long measurement's time went. The daemon and the servers share the cores.

use std::{collections::BTreeMap, time::Duration};

use lockstep_testbed::{Audit, Cluster, Daemon, Request};

use crate::{timing::shown, usage};

/// What some API servers have done since a moment.
pub struct Bill<'a>(Vec<Item<'a>>);

struct Item<'a> {
    name: &'static str,
    cluster: &'a Cluster,
    audit: Audit,
    used_before: Duration,
}

impl<'a> Bill<'a> {
    pub fn open(servers: impl IntoIterator<Item = (&'static str, &'a Cluster)>) -> Self {
        let item = |(name, cluster): (_, &'a Cluster)| Item {
            name,
            cluster,
            audit: cluster.audit(),
            used_before: usage::processor_time(&cluster.api_server()),
        };
        Self(servers.into_iter().map(item).collect())
    }

    /// Prints the processor time of a daemon that has started since, and of each server with the
    /// requests that it took.
    pub fn print(&self, daemon: &Daemon, took: Duration, floor: Duration) {
        let used: Vec<_> = self.0.iter().map(Item::used).collect();
        eprintln!("  {}, and the floor {}", shown(took), shown(floor));
        let (own, peak) = (daemon.process(), usage::peak_memory(daemon.process()));
        let own = shown(usage::processor_time(own));
        eprintln!("    the daemon: {own} of processor time, {peak:.1} MiB");
        for (item, used) in self.0.iter().zip(used) {
            let requests = tally(&item.audit.requests());
            eprintln!("    {}: {} for {requests}", item.name, shown(used));
        }
    }
}

impl Item<'_> {
    fn used(&self) -> Duration {
        usage::processor_time(&self.cluster.api_server()).saturating_sub(self.used_before)
    }
}

/// How many there are of each sort, where that is more than a few.
pub fn tally(requests: &[Request]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for request in requests {
        let verb = if request.is_dry_run() {
            "dry-run"
        } else {
            &request.verb
        };
        let sort = format!("{verb} {} {}", request.resource, request.subresource);
        *counts.entry(sort).or_default() += 1;
    }
    counts.retain(|_, count| *count >= 10);
    let lines = counts
        .iter()
        .map(|(sort, count)| format!("{count} {}", sort.trim_end()));
    lines.collect::<Vec<_>>().join(", ")
}
