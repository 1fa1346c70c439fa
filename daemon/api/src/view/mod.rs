//! All that the daemon knows of a set, a target or a cluster. A status is the short form of a view.

mod cluster;
mod condition;
mod health;
mod plans;
mod rollout;
mod set;
mod target;

pub use cluster::ClusterView;
pub use condition::UndatedCondition;
pub use health::ReleaseHealth;
pub use rollout::{ReleaseSummary, ReleaseView, RolloutView, WaveState, WaveTotals, WaveView};
pub use set::{SetView, SourceView};
pub use target::{DriftEvent, Readiness, TargetView};
