//! `make chaos`: runs seeds of faults against the daemon, and says how each went.

use std::{env, process::ExitCode};

use lockstep_testbed::{
    built,
    chaos::{Chaos, Fault, Outcome, Tally},
};

const USAGE: &str = "usage: make chaos [SEED=FIRST] [SEEDS=COUNT] [KILLS=FOR_EACH_SEED] \
    [RUNS=\"folder hub\"], with whole numbers and COUNT above 0";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let Some((chaos, kills, runs)) = parse(&arguments) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let mut is_clean = true;
    for run in runs {
        let finished = |outcome: &Outcome| println!("{run}, {outcome}");
        let outcomes = match run.as_str() {
            "folder" => chaos.from_folder(2, kills, finished),
            _ => chaos.on_hub(&Fault::OF_FLEETS, finished),
        };
        print_tally(&outcomes);
        let (clean, failed): (Vec<_>, Vec<_>) =
            outcomes.iter().partition(|it| it.violations.is_empty());
        println!("\n{} of {} seeds clean", clean.len(), outcomes.len());
        for Outcome { seed, .. } in &failed {
            println!("replay: make chaos RUNS={run} SEED={seed} SEEDS=1 KILLS={kills}");
        }
        is_clean &= failed.is_empty();
    }
    ExitCode::from(u8::from(!is_clean))
}

fn print_tally(outcomes: &[Outcome]) {
    let mut all = Tally::new();
    for (fault, times) in outcomes.iter().flat_map(|outcome| &outcome.tally) {
        *all.entry(*fault).or_default() += times;
    }
    println!("\n| Fault | Fired |\n|---|---|");
    for (fault, times) in all {
        println!("| {fault:?} | {times} |");
    }
}

fn parse(arguments: &[String]) -> Option<(Chaos, usize, &[String])> {
    let [first, count, kills, runs @ ..] = arguments else {
        return None;
    };
    let (first, count): (u64, u64) = (first.parse().ok()?, count.parse().ok()?);
    let chaos = Chaos {
        program: built("lockstep"),
        seeds: first..first.checked_add(count).filter(|_| count > 0)?,
    };
    let are_known = runs
        .iter()
        .all(|run| ["folder", "hub"].contains(&run.as_str()));
    (are_known && !runs.is_empty()).then_some((chaos, kills.parse().ok()?, runs))
}
