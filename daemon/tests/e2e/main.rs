//! The real binary against real API servers, git servers and registries.

mod bad_input;
mod blueprints;
mod building;
#[cfg(target_os = "linux")]
mod chaos;
mod chart;
mod direct;
mod drift;
mod economy;
mod following;
mod generators;
mod github_app;
mod harness;
mod health;
mod helm;
mod hub;
mod interruptions;
mod lifecycle;
mod moving;
mod operator;
mod packages;
mod panics;
mod pauses;
mod plans;
mod portal;
mod pruning;
mod recovery;
mod rollouts;
mod source_args;
mod sources;
mod stall;
mod upgrade;
mod webhooks;
