//! Two replicas on a hub, under faults of their fleet, its inventories and the replicas themselves.
//!
//! All seeds share one API server. Each has a shard of it as its hub, and three pairs of namespaces
//! as its clusters.

mod calm;
mod evidence;
mod history;
mod inject;
mod jobs;
mod previews;
mod release;
mod replicas;
mod secrets;
mod stage;
mod story;
mod trial;

pub(super) use stage::start_server;
pub(super) use trial::Trial;
