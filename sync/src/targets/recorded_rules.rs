//! Keeps a set's health rules in its inventory, for a command that has nothing else.

use std::sync::Arc;

use super::Target;
use crate::{Error, Policy, Reason, Result};

impl Target {
    /// Goes by the health rules that the set was last synced with, in place of the policy's.
    pub async fn use_recorded_rules(&mut self) -> Result<()> {
        let record = self.record();
        let fleet = record.fleet_health_rules.iter().map(|it| {
            let compiled = it.rule.compile(Arc::clone(&it.name));
            compiled
                .map_err(|error| Error::new(Reason::InvalidPolicy, format!("{}.{error}", it.name)))
        });
        self.set_policy(Arc::new(Policy {
            health: record.health_rules.clone(),
            fleet_health: fleet.collect::<Result<_>>()?,
            ..Policy::clone(&self.policy)
        }));
        self.refresh_view().await
    }

    /// Notes the rules for [`Self::use_recorded_rules`].
    pub(super) fn record_rules(&mut self) {
        let (own, entries) = (&self.policy.health, self.inventory.entries());
        let fleet = self.policy.fleet_health.iter().map(|it| &it.source);
        let samples = || entries.samples().iter();
        let fleet = fleet.filter(|it| samples().any(|key| it.rule.concerns(&key.kind)));
        let fleet: Vec<_> = fleet.cloned().collect();
        self.inventory.edit_record(|record| {
            (record.health_rules, record.fleet_health_rules) = (own.clone(), fleet);
        });
    }
}
