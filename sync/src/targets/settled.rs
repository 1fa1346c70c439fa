//! Lets a sync look only at the objects that its release has edited.
//!
//! A target is settled once a sync has made the members just what its release declares. Anything that
//! a whole plan would act on ends that: a changed entry, another policy or view, or a watch event that
//! finds a member out of order.

use tokio_util::sync::CancellationToken;

use super::Target;
use crate::{ChangeSet, Desired, ObjectKey, client::Priority, plan};

/// Which members a sync has looked at.
pub(super) enum Coverage {
    /// All, and it leaves nothing open about this many.
    Whole(usize),
    /// Those that were edited.
    Edited(Vec<ObjectKey>),
    /// All, but the next release has to look again.
    Open,
}

impl Coverage {
    pub(super) fn of(changes: &ChangeSet, desired: &Desired) -> Self {
        if !changes.settles() || !desired.shared_crds.is_empty() {
            Self::Open
        } else if changes.is_of_edits {
            Self::Edited(changes.keys().cloned().collect())
        } else {
            Self::Whole(changes.keys().count())
        }
    }
}

impl Target {
    /// There is no such plan unless the target is settled, and `desired` only edits its objects.
    pub(super) async fn plan_edits(&mut self, desired: &Desired) -> Option<ChangeSet> {
        self.inventory.settled()?;
        self.reassess_changed();
        let is_whole = desired.last_wave.is_none() && desired.shared_crds.is_empty();
        let settled = self.inventory.settled().filter(|_| is_whole)?;
        let edited = plan::edited(&settled, &desired.objects)?;
        let applied = self.record().has_applied(&desired.release.input_digest);
        let mut run = self.run(Priority::Normal, &CancellationToken::new());
        let changes = run.plan_edits(&edited, applied).await?;
        tracing::debug!(set = %self.inventory.set(), objects = edited.len(), "planned edits");
        Some(changes)
    }

    /// Judges the members after a sync.
    pub(super) fn take_stock(&mut self, desired: &Desired, coverage: Coverage, succeeded: bool) {
        self.inventory.unsettle();
        // The sync at that time takes back what the other sets were told of a prune.
        let succeeded = succeeded && self.neighbours.deadline.is_none();
        match coverage {
            Coverage::Edited(keys) if succeeded => {
                self.inventory.settle(&desired.objects);
                return self.reassess_with(keys);
            }
            Coverage::Whole(declared)
                if succeeded && declared == self.inventory.entries().len() =>
            {
                self.inventory.settle(&desired.objects);
            }
            _ => {}
        }
        let entries = self.inventory.entries().iter();
        self.view
            .narrow_to(entries.map(|(key, entry)| (key, entry.version.as_str())));
        self.reassess_all();
    }
}
