//! `make bench`: Lockstep beside bare requests, kubectl and Argo CD, on the same real servers.

mod bill;
mod cases;
mod floor;
mod relay;
mod site;
mod table;
mod timing;
mod usage;
mod workload;

use std::{env, process::ExitCode};

use cases::{CASES, Case};

#[tokio::main]
async fn main() -> ExitCode {
    let chosen = match choose(&env::args().skip(1).collect::<Vec<_>>()) {
        Ok(chosen) => chosen,
        Err(unknown) => {
            let names: Vec<_> = CASES.iter().map(|case| case.name).collect();
            eprintln!("there is no case {unknown:?}: try {}", names.join(", "));
            return ExitCode::from(2);
        }
    };
    println!("{}", table::HEAD);
    for case in chosen {
        eprintln!("{} (load average {})", case.name, usage::load_average());
        for row in (case.run)().await {
            println!("{row}");
        }
    }
    ExitCode::SUCCESS
}

/// The cases with these names, or all of them.
fn choose(names: &[String]) -> Result<Vec<&'static Case>, String> {
    if names.is_empty() {
        return Ok(CASES.iter().collect());
    }
    let find = |name: &String| CASES.iter().find(|case| case.name == name);
    names
        .iter()
        .map(|name| find(name).ok_or_else(|| name.clone()))
        .collect()
}
