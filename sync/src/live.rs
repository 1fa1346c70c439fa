//! A live object, reduced to the little that planning needs. The object itself is not kept.

use std::sync::Arc;

use kube::core::{Selector, SelectorExt as _};
use lockstep_model::CompiledRule;
use serde_json::Value;

use crate::{
    GroupKind, Health, HealthRule, Policy, Result, ShortDigest,
    fields::{fingerprint, managers},
    health::{Assessment, FollowUp, Rule, Rules, status::Status},
    object::{
        self, Reservation, marks, ttl,
        well_known::{CRD, JOB},
    },
    set::{PART_OF, SetLabel},
};

#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "independent facts about one object"
)]
pub(crate) struct Live {
    pub(crate) uid: String,
    pub(crate) resource_version: String,
    pub(crate) generation: i64,
    pub(crate) owner: Option<SetLabel>,
    /// `None` if we never applied it.
    pub(crate) fingerprint: Option<ShortDigest>,
    pub(crate) health: Health,
    /// What else to read while it is not ready.
    pub(crate) follow_up: Option<FollowUp>,
    /// The whole object, if its rule reads the clock and so has to be asked again.
    pub(crate) whole: Option<Arc<Value>>,
    pub(crate) is_finished_job: bool,
    /// The TTL that a Job is to get once its outcome is recorded.
    pub(crate) withheld_ttl: Option<i32>,
    /// The other tool that tracks it.
    pub(crate) tracker: Option<&'static str>,
    /// The label or annotation that forbids pruning it.
    pub(crate) keep_mark: Option<&'static str>,
    /// Whether it is marked to be deleted only with approval.
    pub(crate) confirms_deletion: bool,
    /// Whether it is marked to be pruned only once the release is healthy.
    pub(crate) is_pruned_last: bool,
    /// The kind that it defines, if it is a CRD.
    pub(crate) defines: Option<Box<GroupKind>>,
    pub(crate) reservations: Box<[Reservation]>,
    /// Whether it is a StatefulSet whose claims go with it.
    pub(crate) deletes_claims: bool,
    pub(crate) terminating: bool,
    pub(crate) has_other_managers: bool,
    pub(crate) edited_by_hand: bool,
    pub(crate) owns_replicas: bool,
    /// Whether it matches its set's selector.
    pub(crate) selected: bool,
}

impl Live {
    pub(crate) fn belongs_to(&self, label: &str) -> bool {
        self.owner.as_deref() == Some(label)
    }

    /// Whether this is an earlier state of the object than `other`.
    pub(crate) fn is_older_than(&self, other: &Self) -> bool {
        precedes(&self.resource_version, &other.resource_version)
            .unwrap_or(self.uid == other.uid && self.generation < other.generation)
    }
}

/// Orders two resource versions of one kind. An extension server's need not be numbers.
pub(crate) fn precedes(earlier: &str, later: &str) -> Option<bool> {
    Some(earlier.parse::<u128>().ok()? < later.parse().ok()?)
}

pub(crate) fn owner_of(object: &Value) -> Option<&str> {
    object["metadata"]["labels"][PART_OF].as_str()
}

/// Reduces objects to [`Live`], by a set's health rules and selector.
pub(crate) struct Reducer {
    own_rules: Vec<HealthRule>,
    fleet_rules: Arc<[CompiledRule]>,
    selector: Selector,
    pub(crate) rules: Result<Rules>,
}

impl Reducer {
    pub(crate) fn new(policy: &Policy) -> Self {
        Self {
            own_rules: policy.health.clone(),
            fleet_rules: Arc::clone(&policy.fleet_health),
            selector: policy.selector.clone(),
            rules: Rules::of(policy),
        }
    }

    /// That of a set in the same fleet with no rules and no selector of its own.
    pub(crate) fn plain(&self) -> Self {
        Self::new(&Policy {
            fleet_health: Arc::clone(&self.fleet_rules),
            ..Policy::default()
        })
    }

    /// Whether both reduce objects of `kind` alike.
    pub(crate) fn agrees_with(&self, other: &Self, kind: &GroupKind) -> bool {
        let [own, others] = [self, other].map(|it| {
            let fleet = it.fleet_rules.iter().map(|rule| (false, &rule.source.rule));
            let all = it.own_rules.iter().map(|rule| (true, rule)).chain(fleet);
            all.filter(|(_, rule)| rule.concerns(kind))
        });
        self.selector == other.selector && own.eq(others)
    }

    /// The rule that judges an object. With rules that cannot be used, nothing is synced.
    pub(crate) fn rule_for(&self, kind: &GroupKind, name: &str) -> Rule<'_> {
        self.rules
            .as_ref()
            .map_or(Rule::General, |rules| rules.choose(kind, name))
    }

    pub(crate) fn reduce(&self, kind: &GroupKind, object: &Value) -> Live {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let text = |field: &str| metadata[field].as_str().unwrap_or_default().to_owned();
        let terminating = !metadata["deletionTimestamp"].is_null();
        let (selector, is_job) = (&self.selector, kind.as_pair() == JOB);
        let rule = self.rule_for(kind, metadata["name"].as_str().unwrap_or_default());
        let Assessment { health, follow_up } = match &self.rules {
            Ok(_) => rule.assess(kind, object),
            Err(error) => Health::Failed(error.to_string()).into(),
        };
        let has_option = |option| marks::has_sync_option(&metadata["annotations"], option);
        Live {
            uid: text("uid"),
            resource_version: text("resourceVersion"),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            owner: owner_of(object).map(SetLabel::from),
            fingerprint: fingerprint(object),
            health,
            follow_up,
            whole: rule.reads_clock().then(|| Arc::new(object.clone())),
            is_finished_job: is_job && Status(object).is_finished_job(),
            withheld_ttl: is_job.then(|| ttl::withheld(object)).flatten(),
            tracker: marks::tracker(object),
            keep_mark: marks::keep_mark(object),
            confirms_deletion: has_option("Prune=confirm") || has_option("Delete=confirm"),
            is_pruned_last: has_option("PruneLast=true"),
            defines: (kind.as_pair() == CRD).then(|| {
                let name = |pointer| {
                    object
                        .pointer(pointer)
                        .and_then(Value::as_str)
                        .unwrap_or_default()
                };
                Box::new(GroupKind::new(
                    name("/spec/group"),
                    name("/spec/names/kind"),
                ))
            }),
            reservations: Reservation::all_of(kind, object),
            deletes_claims: spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete",
            terminating,
            has_other_managers: managers::has_other_managers(object),
            edited_by_hand: managers::has_manager(object, managers::is_by_hand),
            owns_replicas: managers::owns_replicas(object),
            selected: selector.selects_all() || selector.matches(&object::labels(object)),
        }
    }
}
