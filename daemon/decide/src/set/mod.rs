//! What a set wants of its targets, and what its status says of them.

mod checks;
pub mod conditions;
mod decision;
pub mod dependencies;
pub mod duplicates;
mod failures;
pub mod inventories;
mod pipeline;
pub mod promotion;
mod target;
#[cfg(test)]
mod tests;
mod trigger;
mod view;

pub use checks::{DueCheck, Measurement, TargetChecks};
pub use decision::{SetDecision, decide};
pub use failures::FailureMemory;
pub use pipeline::{Fleet, Pipeline};
pub use target::{TargetDecision, TargetFacts, Wanted};
pub use trigger::TriggeredPlan;
pub use view::TargetViewBuilder;
