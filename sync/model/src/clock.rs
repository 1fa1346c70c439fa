//! Notices when the machine's clock is set, or the machine was suspended.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

/// A clock that is only kept in step never differs from the monotonic one by this much.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(5);

/// Both clocks as they were last read. Soaks and timeouts are noted as times of day, so that they
/// outlast a restart, and a jump would end them early or draw them out.
#[derive(Debug)]
pub struct ClockWatch(Instant, Timestamp);

impl Default for ClockWatch {
    fn default() -> Self {
        Self(Instant::now(), Timestamp::now())
    }
}

impl ClockWatch {
    /// Whether the clock, which says `now`, has jumped since the last call.
    pub fn has_jumped(&mut self, now: Timestamp) -> bool {
        let Self(instant, time) = std::mem::replace(self, Self(Instant::now(), now));
        let passed = SignedDuration::try_from(self.0 - instant).unwrap_or(SignedDuration::MAX);
        now.duration_since(time).saturating_sub(passed).abs() > TOLERANCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_in_either_direction_is_noticed_once() {
        let (mut watch, hour) = (ClockWatch::default(), SignedDuration::from_hours(1));
        let offsets = [0, 1, 1, -1, -1];
        let jumps = offsets.map(|hours| watch.has_jumped(Timestamp::now() + hour * hours));
        assert_eq!(jumps, [false, true, false, true, false]);
    }
}
