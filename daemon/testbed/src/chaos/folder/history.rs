//! What was published, what the daemon wrote and what it said, and whether those agree.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    Request,
    chaos::Violation,
    scenario::{
        sources::Revision,
        state::{Labels, Mark},
        story::Set,
    },
};

/// A request of the daemon's to change an object, from the audit log.
#[derive(Debug, Clone)]
pub(super) struct Write {
    pub(super) at: Timestamp,
    pub(super) name: String,
    pub(super) effect: Effect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// It was refused, or a dry run.
    None,
    Applied(Mark),
    /// The server or the connection died under an apply.
    Unknown,
    /// A deletion that was not refused.
    Deleted,
}

impl Write {
    pub(super) fn of(request: &Request, labels: &Labels) -> Self {
        let effect = match request.code {
            _ if request.is_dry_run() => Effect::None,
            Some(400..500) => Effect::None,
            _ if request.verb == "delete" => Effect::Deleted,
            Some(200..300) => Effect::Applied(Mark::of(&request.body, labels)),
            _ => Effect::Unknown,
        };
        Self {
            at: request.received,
            name: request.name.clone(),
            effect,
        }
    }
}

/// When each set's target was first seen to be Ready at each revision.
pub(super) type Claims = BTreeMap<(Set, String), Timestamp>;

/// The history of one cluster.
#[derive(Debug)]
pub(super) struct History<'a> {
    /// Oldest first.
    pub(super) revisions: &'a [Revision],
    /// Oldest first, and without those to the daemon's own inventories.
    pub(super) writes: &'a [Write],
    pub(super) claims: &'a Claims,
}

impl History<'_> {
    pub(super) fn violations(&self) -> Vec<Violation> {
        let writes = self
            .writes
            .iter()
            .filter_map(|write| self.judge_write(write));
        let claims = self
            .claims
            .iter()
            .filter(|((set, revision), at)| !self.ran(*set, revision, **at));
        let claims = claims.map(|((set, revision), at)| {
            Violation::FalselyReady(format!("{set} at {revision}, at {at}"))
        });
        writes.chain(claims).collect()
    }

    /// The daemon may lag behind its source, so a deletion is right if any revision that it could
    /// be acting on lacks the object.
    fn judge_write(&self, Write { at, name, effect }: &Write) -> Option<Violation> {
        let declares = |revision: &Revision| revision.declared.contains_key(name);
        let Some(first) = self.revisions.iter().position(declares) else {
            return Some(Violation::TouchedForeign(format!("{name}, at {at}")));
        };
        let source = self.revisions[first].source;
        let sets = Set::ALL.into_iter().filter(|set| set.source() == source);
        let slowest = sets
            .map(|set| self.reached(set, *at))
            .min()
            .unwrap_or_default();
        let mut possible = self.revisions[first.max(slowest)..]
            .iter()
            .filter(|revision| revision.source == source && revision.published < *at);
        (*effect == Effect::Deleted && possible.all(declares))
            .then(|| Violation::DeletedDeclared(format!("{name}, at {at}")))
    }

    /// The position of the newest revision at which `set` was Ready before `moment`.
    fn reached(&self, set: Set, moment: Timestamp) -> usize {
        let was_ready = |revision: &Revision| {
            self.claims
                .get(&(set, revision.id.clone()))
                .is_some_and(|at| *at < moment)
        };
        self.revisions
            .iter()
            .rposition(was_ready)
            .unwrap_or_default()
    }

    /// Whether all that `revision` declares for `set` was in place at one moment between its
    /// publication and `until`.
    fn ran(&self, set: Set, revision: &str, until: Timestamp) -> bool {
        let Some(revision) = self.revisions.iter().find(|it| it.id == revision) else {
            return false;
        };
        let is_in_place = |last: &BTreeMap<&String, Effect>| {
            let mut members = revision.declared.iter().filter(|(_, it)| it.set == set);
            members.all(|(name, member)| {
                let wanted = Effect::Applied(Mark::new(set, member.value));
                last.get(name)
                    .is_some_and(|effect| [wanted, Effect::Unknown].contains(effect))
            })
        };
        let mut last = BTreeMap::new();
        let writes = self.writes.iter();
        for write in writes.filter(|write| write.at < until && write.effect != Effect::None) {
            if write.at > revision.published && is_in_place(&last) {
                return true;
            }
            last.insert(&write.name, write.effect);
        }
        is_in_place(&last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::story::{
        Kind, Member,
        Set::{Left, Right},
        Source,
    };

    #[derive(Clone, Copy)]
    enum Event {
        /// Revisions are named by their number, from 0.
        Commit(&'static [(&'static str, Set, u32)]),
        Apply(&'static str, Set, u32),
        DryRun(&'static str),
        Delete(&'static str),
        Ready(Set, usize),
    }
    use Event::{Apply, Commit, Delete, DryRun, Ready};

    /// The violations in a history where `events` follow a sound beginning, a second apart.
    fn judge(events: &[Event]) -> Vec<Violation> {
        let beginning = [
            Commit(&[("a", Left, 1), ("b", Right, 1)]),
            Apply("a", Left, 1),
            Apply("b", Right, 1),
            Ready(Left, 0),
            Ready(Right, 0),
        ];
        let (mut revisions, mut writes, mut claims) = (Vec::new(), Vec::new(), Claims::new());
        for (event, second) in beginning.iter().chain(events).zip(0..) {
            let at = Timestamp::from_second(second).unwrap();
            let mut write = |name: &str, effect| {
                writes.push(Write {
                    at,
                    name: name.to_owned(),
                    effect,
                });
            };
            match *event {
                Commit(objects) => revisions.push(Revision {
                    source: Source::Git,
                    id: revisions.len().to_string(),
                    published: at,
                    declared: objects
                        .iter()
                        .map(|&(name, set, value)| {
                            (
                                name.to_owned(),
                                Member {
                                    set,
                                    kind: Kind::ConfigMap,
                                    value,
                                },
                            )
                        })
                        .collect(),
                }),
                Apply(name, set, value) => write(name, Effect::Applied(Mark::new(set, value))),
                DryRun(name) => write(name, Effect::None),
                Delete(name) => write(name, Effect::Deleted),
                Ready(set, revision) => drop(claims.insert((set, revision.to_string()), at)),
            }
        }
        History {
            revisions: &revisions,
            writes: &writes,
            claims: &claims,
        }
        .violations()
    }

    const WITHOUT_A: Event = Commit(&[("b", Right, 1)]);
    const AS_AT_FIRST: Event = Commit(&[("a", Left, 1), ("b", Right, 1)]);
    const A_MOVED: Event = Commit(&[("a", Right, 1), ("b", Right, 1)]);
    const A_CHANGED: Event = Commit(&[("a", Left, 2), ("b", Right, 1)]);
    const C_ADDED: Event = Commit(&[("a", Left, 1), ("b", Right, 1), ("c", Left, 1)]);

    #[test]
    fn a_daemon_that_only_lags_is_sound() {
        for events in [
            &[WITHOUT_A, Delete("a")][..],
            &[WITHOUT_A, AS_AT_FIRST, Ready(Right, 2), Delete("a")],
            &[A_MOVED, A_CHANGED, Apply("a", Right, 1), Ready(Right, 1)],
            &[A_CHANGED, Ready(Right, 1)],
        ] {
            assert_eq!(judge(events), []);
        }
    }

    #[test]
    fn deleting_what_is_declared_is_found() {
        for events in [
            &[Delete("a")][..],
            &[Delete("a"), WITHOUT_A],
            &[A_MOVED, Delete("a")],
            &[C_ADDED, Apply("c", Left, 1), Delete("c")],
            &[
                WITHOUT_A,
                AS_AT_FIRST,
                Ready(Left, 2),
                Ready(Right, 2),
                Delete("a"),
            ],
        ] {
            assert!(matches!(judge(events)[..], [Violation::DeletedDeclared(_)]));
        }
    }

    #[test]
    fn any_write_to_what_was_never_declared_is_found() {
        for write in [
            Apply("foreign", Left, 1),
            DryRun("foreign"),
            Delete("foreign"),
        ] {
            assert!(matches!(
                judge(&[write])[..],
                [Violation::TouchedForeign(_)]
            ));
        }
    }

    #[test]
    fn being_ready_at_what_did_not_run_is_found() {
        let both = Commit(&[("a", Left, 1), ("c", Left, 1)]);
        for events in [
            &[A_CHANGED, Ready(Left, 1)][..],
            &[A_CHANGED, DryRun("a"), Ready(Left, 1)],
            &[A_CHANGED, Ready(Left, 1), Apply("a", Left, 2)],
            &[A_MOVED, Ready(Right, 1)],
            &[
                A_CHANGED,
                Apply("a", Left, 2),
                both,
                Apply("c", Left, 1),
                Ready(Left, 2),
            ],
            &[A_CHANGED, Apply("a", Left, 2), AS_AT_FIRST, Ready(Left, 2)],
            &[Ready(Left, 7)],
        ] {
            assert!(matches!(judge(events)[..], [Violation::FalselyReady(_)]));
        }
    }
}
