//! The Prometheus series of Lockstep.
//!
//! Series come in two sorts. Fleet-wide counters and histograms accumulate in [`Metrics`]. The
//! series of single targets, sets and clusters are stored nowhere: each scrape derives them from a
//! [`Fleet`] of plain samples, so they cannot disagree with the status or outlive their subject.

mod fleet;
mod recorder;

pub use fleet::{
    ClusterSample, Fleet, GeneratorSample, SetSample, SourceSample, TargetSample, WaveSample,
};
pub use recorder::{Metrics, Queued};

/// The media type of what [`Metrics::scrape`] returns.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
