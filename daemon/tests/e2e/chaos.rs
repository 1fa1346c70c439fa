//! One seed of each run of `make chaos`, made shorter.

use lockstep_testbed::chaos::{Chaos, Fault};

use crate::harness::BINARY;

fn one_seed() -> Chaos {
    Chaos {
        program: BINARY.into(),
        seeds: 0..1,
    }
}

#[test]
fn the_daemon_keeps_its_promises_through_every_fault() {
    let outcome = one_seed()
        .from_folder(1, Fault::KILLS.len(), |_| ())
        .remove(0);

    assert!(outcome.violations.is_empty(), "{outcome}");
    assert!(outcome.judged.values().all(|count| *count > 0), "{outcome}");
    for fault in Fault::KILLS.iter().chain(&Fault::OF_SYNCS) {
        assert!(outcome.tally.get(fault) > Some(&0), "{fault:?} never fired");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_hub_keeps_its_promises_through_rollouts_and_removals() {
    let faults = [Fault::RemovalTakenBack, Fault::LeaderTerminated];

    let outcome = one_seed().on_hub(&faults, |_| ()).remove(0);

    assert!(outcome.violations.is_empty(), "{outcome}");
    assert!(
        outcome.judged["deleted claims"] > 0 && outcome.judged["runs of Jobs"] > 0,
        "{outcome}"
    );
}
