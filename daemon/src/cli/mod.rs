//! The command line: one module for each command, each with its `Args` and a `run`.

mod allow;
mod apply;
mod approve;
mod build;
mod completions;
mod crds;
mod delete;
mod diff;
mod direct;
mod edit;
mod error;
mod evaluate_jsonnet;
#[cfg(test)]
mod examples;
mod fleet;
mod function_runner;
mod generate;
mod get;
mod health;
mod history;
mod import;
mod input;
mod kube;
mod listing;
mod output;
mod package;
mod pause;
mod plan;
mod promote;
mod push;
mod reject;
mod reports;
mod rollback;
mod run;
mod server;
mod signal;
mod skip;
mod status;
mod sync;
mod table;
mod take_over;
mod validate;
mod wait;

use std::{env, ffi::OsString, iter, path::Path, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
pub use error::{Error, Exit};

/// Keep a fleet of Kubernetes clusters equal to git or an OCI registry
#[derive(Debug, Parser)]
#[command(name = "lockstep", version, max_term_width = 100)]
#[command(after_help = "Examples:
  lockstep run --config ./fleet
  lockstep status --server 127.0.0.1:8080
  lockstep apply shop -f ./manifests --wait

Exit codes: 0 done, 1 failed or a prune was held, 2 bad usage or input, 70 timed out")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    log: crate::logging::LogArgs,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Build(build::Args),
    Apply(apply::Args),
    Diff(diff::Args),
    Delete(delete::Args),
    Get(get::Args),
    Health(health::Args),
    Validate(validate::Args),
    Generate(generate::Args),
    Status(status::Args),
    Wait(wait::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Sync(sync::Args),
    Approve(approve::Args),
    Skip(skip::Args),
    Reject(reject::Args),
    Promote(promote::Args),
    History(history::Args),
    Rollback(rollback::Args),
    Plan(plan::Args),
    Import(import::Args),
    TakeOver(take_over::Args),
    Package(package::Args),
    Push(push::Args),
    FunctionRunner(function_runner::Args),
    Crds(crds::Args),
    Completions(completions::Args),
}

impl Command {
    async fn run(self) -> Result<(), Error> {
        match self {
            Self::Run(args) => run::run(*args).await,
            Self::Build(args) => build::run(&args).await,
            Self::Apply(args) => Box::pin(apply::run(&args)).await,
            Self::Diff(args) => Box::pin(diff::run(&args)).await,
            Self::Delete(args) => Box::pin(delete::run(&args)).await,
            Self::Get(args) => Box::pin(get::run(&args)).await,
            Self::Health(args) => health::run(&args),
            Self::Validate(args) => validate::run(&args),
            Self::Generate(args) => generate::run(&args).await,
            Self::Status(args) => status::run(&args).await,
            Self::Package(args) => package::run(args).await,
            Self::Push(args) => push::run(args).await,
            Self::FunctionRunner(args) => function_runner::run(&args).await,
            Self::Wait(args) => wait::run(&args).await,
            Self::Pause(args) => pause::pause(&args).await,
            Self::Resume(args) => pause::resume(&args).await,
            Self::Sync(args) => sync::run(&args).await,
            Self::Approve(args) => approve::run(&args).await,
            Self::Skip(args) => skip::run(&args).await,
            Self::Reject(args) => reject::run(&args).await,
            Self::Promote(args) => promote::run(&args).await,
            Self::History(args) => history::run(&args).await,
            Self::Rollback(args) => rollback::run(&args).await,
            Self::Plan(args) => plan::run(&args).await,
            Self::Import(args) => Box::pin(import::run(&args)).await,
            Self::TakeOver(args) => Box::pin(take_over::run(&args)).await,
            Self::Crds(args) => crds::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// Every command, with its flags and their help.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    if env::args_os().skip(1).eq([lockstep_jsonnet::COMMAND]) {
        return evaluate_jsonnet::run().into();
    }
    let Cli { command, log } = Cli::parse_from(arguments());
    log.init();
    let Err(error) = execute(command) else {
        return Exit::Done.into();
    };
    if let Some(message) = error.message() {
        output::error(message);
    }
    error.exit().into()
}

/// Under the name `kubectl-lockstep` the binary is a kubectl plugin, and its usage lines say so.
fn arguments() -> impl Iterator<Item = OsString> {
    let mut arguments = env::args_os();
    let program = arguments.next().unwrap_or_default();
    let is_plugin = Path::new(&program).ends_with("kubectl-lockstep");
    iter::once(if is_plugin {
        "kubectl lockstep".into()
    } else {
        program
    })
    .chain(arguments)
}

fn execute(command: Command) -> Result<(), Error> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command.run());
    // Dropping the runtime would wait for blocking work, such as a fetch from a remote that hangs.
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        super::command().debug_assert();
    }
}
