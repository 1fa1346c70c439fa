//! Keeps what was obtained, renews it before it ends, and rides out an outage with it.

use std::{collections::HashMap, fmt, hash::Hash, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::{Reason, Result};

/// A changed annotation or a revoked grant counts after this at the latest.
const LONGEST_USE: SignedDuration = SignedDuration::from_mins(30);
/// Many callers must not each repeat a request that has just been made.
const SHORTEST_USE: SignedDuration = SignedDuration::from_secs(2);
/// A provider that hangs holds up callers who have a token only this often.
const PAUSE_IN_OUTAGE: SignedDuration = SignedDuration::from_mins(1);
/// Requests have limits of their own, but `az` or a `credential_process` may hang.
const LONGEST_ATTEMPT: Duration = Duration::from_mins(2);
/// What nobody has asked for in this time is dropped.
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// Something that ends. `Debug` leaves it out.
#[derive(Clone)]
pub struct Expiring<V> {
    /// It.
    pub value: V,
    /// When to ask for it again.
    pub renew_at: Timestamp,
    pub(crate) expires: Timestamp,
}

impl<V> Expiring<V> {
    /// It is renewed halfway to `expires`.
    pub(crate) fn until(expires: Timestamp, value: V) -> Self {
        let now = Timestamp::now();
        let half = expires.duration_since(now) / 2;
        Self {
            value,
            renew_at: now + half.clamp(SHORTEST_USE, LONGEST_USE),
            expires,
        }
    }

    /// The same for an end that another library gives in Unix seconds. Without one, it lasts an hour.
    pub(crate) fn until_second(second: Option<i64>, value: V) -> Self {
        let expires = second.and_then(|it| Timestamp::from_second(it).ok());
        Self::until(expires.unwrap_or(Timestamp::now() + 2 * LONGEST_USE), value)
    }

    pub(crate) fn forever(value: V) -> Self {
        Self {
            value,
            renew_at: Timestamp::MAX,
            expires: Timestamp::MAX,
        }
    }
}

impl<V> fmt::Debug for Expiring<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expiring({})", self.expires)
    }
}

/// A map that drops what has long not been used.
pub(crate) struct Recent<K, V>(Mutex<(HashMap<K, Used<V>>, usize)>);

struct Used<V> {
    value: Arc<V>,
    at: Timestamp,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::new((HashMap::new(), 0)))
    }
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub(crate) fn get(&self, key: K, new: impl FnOnce() -> V) -> Arc<V> {
        let (now, (entries, sweep_at)) = (Timestamp::now(), &mut *self.0.lock());
        if entries.len() >= *sweep_at {
            entries.retain(|_, used| now.duration_since(used.at) < FORGOTTEN_AFTER);
            *sweep_at = 2 * entries.len() + 1;
        }
        let used = entries.entry(key).or_insert_with(|| Used {
            value: Arc::new(new()),
            at: now,
        });
        used.at = now;
        Arc::clone(&used.value)
    }
}

/// Values that are obtained once for all who ask at the same time.
pub(crate) struct Cache<K, V> {
    entries: Recent<K, Entry<V>>,
    doubted_at: Mutex<Timestamp>,
}

struct Entry<V> {
    slot: tokio::sync::Mutex<Option<Slot<V>>>,
    doubted_at: Mutex<Timestamp>,
}

impl<V> Entry<V> {
    fn new() -> Self {
        Self {
            slot: None.into(),
            doubted_at: Mutex::new(Timestamp::MIN),
        }
    }
}

struct Slot<V> {
    outcome: Result<Expiring<V>>,
    tried_at: Timestamp,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self {
            entries: Recent::default(),
            doubted_at: Mutex::new(Timestamp::MIN),
        }
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// The value for `key`. `obtain` is awaited only when it is due.
    pub(crate) fn get(
        &self,
        key: K,
        obtain: impl Future<Output = Result<Expiring<V>>>,
    ) -> impl Future<Output = Result<Expiring<V>>> {
        // One token is obtained with another, and each future would hold all those below it.
        self.get_boxed(key, Box::pin(obtain))
    }

    async fn get_boxed(
        &self,
        key: K,
        obtain: impl Future<Output = Result<Expiring<V>>>,
    ) -> Result<Expiring<V>> {
        let entry = self.entries.get(key, Entry::new);
        let mut slot = entry.slot.lock().await;
        let doubted_at = Timestamp::max(*self.doubted_at.lock(), *entry.doubted_at.lock());
        if let Some(known) = slot
            .as_ref()
            .filter(|it| !it.is_due(Timestamp::now(), doubted_at))
        {
            return known.outcome.clone();
        }
        let stalled =
            |_| Reason::ProviderUnavailable.because("the login has not ended in two minutes");
        let outcome = timeout(LONGEST_ATTEMPT, obtain)
            .await
            .map_err(stalled)
            .flatten();
        let next = Slot::after(slot.take(), outcome, Timestamp::now());
        slot.insert(next).outcome.clone()
    }

    /// Has the value for `key` obtained again at its next use.
    pub(crate) fn doubt_one(&self, key: K) {
        *self.entries.get(key, Entry::new).doubted_at.lock() = Timestamp::now();
    }

    /// Has every value obtained again at its next use.
    pub(crate) fn doubt(&self) {
        *self.doubted_at.lock() = Timestamp::now();
    }
}

impl<V> Slot<V> {
    fn is_due(&self, now: Timestamp, doubted_at: Timestamp) -> bool {
        let is_rested = now.duration_since(self.tried_at).abs() >= SHORTEST_USE;
        match &self.outcome {
            Ok(held) => now >= held.renew_at || (is_rested && doubted_at > self.tried_at),
            Err(_) => is_rested,
        }
    }

    fn after(old: Option<Self>, outcome: Result<Expiring<V>>, now: Timestamp) -> Self {
        let held = old.and_then(|it| it.outcome.ok());
        let outcome = match (outcome, held) {
            (Err(error), Some(held)) if error.reason().is_outage() && now < held.expires => {
                Ok(Expiring {
                    renew_at: held.expires.min(now + PAUSE_IN_OUTAGE),
                    ..held
                })
            }
            (outcome, _) => outcome,
        };
        Self {
            outcome,
            tried_at: now,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_minutes(minutes: i64) -> Timestamp {
        Timestamp::now() + SignedDuration::from_mins(minutes)
    }

    fn ten_minutes() -> Slot<&'static str> {
        Slot::after(
            None,
            Ok(Expiring::until(in_minutes(10), "old")),
            in_minutes(0),
        )
    }

    #[test]
    fn a_token_is_due_halfway_or_once_it_is_doubted() {
        let slot = ten_minutes();
        assert!(!slot.is_due(in_minutes(4), Timestamp::MIN));
        assert!(slot.is_due(in_minutes(6), Timestamp::MIN));
        assert!(slot.is_due(in_minutes(2), in_minutes(1)));
    }

    #[test]
    fn an_outage_keeps_a_token_to_its_end_and_a_refusal_does_not() {
        let after = |reason: Reason, minute| {
            let slot = Slot::after(
                Some(ten_minutes()),
                Err(reason.because("no")),
                in_minutes(minute),
            );
            slot.outcome.map(|it| it.value).map_err(|it| it.reason())
        };
        assert_eq!(after(Reason::ProviderUnavailable, 6), Ok("old"));
        assert_eq!(
            after(Reason::ProviderUnavailable, 11),
            Err(Reason::ProviderUnavailable)
        );
        assert_eq!(
            after(Reason::TokenExchangeRefused, 6),
            Err(Reason::TokenExchangeRefused)
        );
    }
}
