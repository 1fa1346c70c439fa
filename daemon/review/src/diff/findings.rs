//! What a diff found on each cluster, and which clusters found the same.

use std::sync::Arc;

use lockstep_release::{BuiltRelease, Deployer, TargetRelease};
use lockstep_sync::{Action, Diff, ObjectDiff, ObjectOutcome, Policy, SetId};

use super::wording::{self, Wording};

/// What a sync would do on one cluster. No secret is in it.
#[derive(Debug, Default)]
pub struct ClusterDiff {
    /// The objects that would be written.
    pub patches: Vec<ObjectDiff>,
    /// The objects that are no longer declared, and those that hooks and plans would delete or spare.
    pub leavers: Vec<ObjectOutcome>,
    /// Why the prune would be held. The objects are among the leavers, or are to be recreated.
    pub hold: Option<String>,
    /// What the build or the server warns of.
    pub warnings: Vec<String>,
    /// What would fail.
    pub errors: Vec<String>,
    /// Whether the build may have read a secret. Code that is not trusted can get that past every mask.
    pub has_read_secrets: bool,
}

/// The findings of all clusters.
#[derive(Debug)]
pub struct FleetDiff {
    /// The set.
    pub set: SetId,
    /// The revision that was compared.
    pub revision: String,
    /// Those with errors first, then those that differ.
    pub groups: Vec<Group>,
}

/// Clusters with the same findings. The lines around a change are those of the first.
#[derive(Debug)]
pub struct Group {
    /// Their names, in order.
    pub clusters: Vec<String>,
    /// What they have found.
    pub findings: ClusterDiff,
}

impl ClusterDiff {
    /// Asks the server of `deployer` about `release`.
    pub async fn of(
        deployer: &mut Deployer,
        release: &TargetRelease,
        policy: &Arc<Policy>,
    ) -> Self {
        let Diff { report, patches } = deployer.diff(release, policy).await;
        let secrets = &release.objects.secrets;
        let [changed, deleted] = [false, true].map(|it| wording::unrestored(&report, it).collect());
        let told = |texts: Vec<String>, more: Vec<String>| {
            let texts = texts.iter().chain(&more);
            let mut texts: Vec<_> = texts.map(|text| secrets.redact(text)).collect();
            texts.sort();
            texts
        };
        let mut leavers = report.outcomes;
        leavers.retain(|it| match it.action {
            Action::Pruned | Action::Released | Action::Kept => true,
            Action::Recreated => {
                patches.iter().all(|patch| patch.outcome != *it) && it.note.is_some()
            }
            _ => false,
        });
        leavers.sort_by(|a, b| a.key.cmp(&b.key));
        Self {
            has_read_secrets: release.has_read_secrets()
                || !deployer.target().record().concealed.is_empty(),
            patches,
            leavers,
            hold: report.hold.as_ref().map(wording::why_held),
            warnings: told(
                report.warnings.iter().map(ToString::to_string).collect(),
                changed,
            ),
            errors: told(
                report.errors.iter().map(ToString::to_string).collect(),
                deleted,
            ),
        }
    }

    /// What differs between the manifests of two releases.
    pub fn between(old: &BuiltRelease, new: &BuiltRelease) -> Self {
        let mut secrets = new.objects.secrets.clone();
        secrets.extend(&old.objects.secrets);
        let Diff { report, patches } =
            Diff::between(&old.objects.members, &new.objects.members, |text| {
                secrets.redact(text)
            });
        Self {
            patches,
            leavers: report.outcomes,
            has_read_secrets: old.has_read_secrets() || new.has_read_secrets(),
            ..Self::default()
        }
    }

    /// For a cluster that could not be compared.
    pub fn failed(error: String) -> Self {
        Self {
            errors: vec![error],
            ..Self::default()
        }
    }

    /// What would become of each object.
    pub fn outcomes(&self) -> impl Iterator<Item = &ObjectOutcome> {
        self.patches
            .iter()
            .map(|patch| &patch.outcome)
            .chain(&self.leavers)
    }

    /// Whether a sync would change something, or would hold a prune.
    pub fn differs(&self) -> bool {
        self.hold.is_some() || self.outcomes().any(|outcome| outcome.action.is_change())
    }

    /// The findings in a few words, none of them a user's.
    pub fn summary(&self) -> String {
        let parts = [
            Some(wording::tally(self.outcomes(), Wording::Applied))
                .filter(|tally| !tally.is_empty()),
            self.hold.as_ref().map(|_| "prune held".to_owned()),
            (!self.errors.is_empty())
                .then(|| lockstep_status::explain::counted(self.errors.len(), "error")),
        ];
        let summary = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if summary.is_empty() {
            "no changes".to_owned()
        } else {
            summary
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let digests = |it: &Self| {
            it.patches
                .iter()
                .map(|patch| patch.digest)
                .collect::<Vec<_>>()
        };
        self.outcomes().eq(other.outcomes())
            && (&self.hold, &self.errors) == (&other.hold, &other.errors)
            && digests(self) == digests(other)
    }
}

impl FleetDiff {
    /// One that has no cluster yet.
    pub fn new(set: SetId, revision: String) -> Self {
        Self {
            set,
            revision,
            groups: Vec::new(),
        }
    }

    /// Takes in one cluster. Only the first of a group is kept, so a fleet needs little memory.
    pub fn add(&mut self, cluster: String, mut findings: ClusterDiff) {
        let Some(group) = self
            .groups
            .iter_mut()
            .find(|it| it.findings.is_same_as(&findings))
        else {
            let clusters = vec![cluster];
            self.groups.push(Group { clusters, findings });
            return self.sort();
        };
        group.findings.has_read_secrets |= findings.has_read_secrets;
        findings.has_read_secrets = group.findings.has_read_secrets;
        // Servers of two versions warn differently about the same change.
        findings.warnings.append(&mut group.findings.warnings);
        findings.warnings.sort();
        findings.warnings.dedup();
        let place = group.clusters.partition_point(|other| *other < cluster);
        if place == 0 {
            group.findings = findings;
        } else {
            group.findings.warnings = findings.warnings;
        }
        group.clusters.insert(place, cluster);
        self.sort();
    }

    fn sort(&mut self) {
        let rank = |it: &Group| (it.findings.errors.is_empty(), !it.findings.differs());
        self.groups
            .sort_by(|a, b| (rank(a), &a.clusters).cmp(&(rank(b), &b.clusters)));
    }

    /// Whether the findings of any cluster pass `test`.
    pub fn any(&self, test: impl Fn(&ClusterDiff) -> bool) -> bool {
        self.groups.iter().any(|group| test(&group.findings))
    }

    /// How many clusters differ, in a sentence.
    pub fn summary(&self) -> String {
        let count = |wanted: fn(&ClusterDiff) -> bool| -> usize {
            let groups = self.groups.iter().filter(|group| wanted(&group.findings));
            groups.map(|group| group.clusters.len()).sum()
        };
        let all = lockstep_status::explain::counted(count(|_| true), "cluster");
        let changes = format!("{} of {all} would change", count(ClusterDiff::differs));
        match count(|it| !it.errors.is_empty()) {
            0 => changes,
            failed => format!("{changes}, and {failed} could not be compared in full"),
        }
    }
}
