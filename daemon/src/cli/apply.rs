//! `lockstep apply`: one sync, with no daemon.

use std::{sync::Arc, time::Duration};

use lockstep_api::{Period, ReleaseHealth};
use lockstep_release::{
    BuiltObjects, DeployListener as _, DeployOptions, Deployed, Deployer, HealthVerdict,
    HealthWait, TargetRelease, release_id,
};
use lockstep_review::diff::wording::Wording;
use lockstep_sync::{Health, Policy, Report, Target, Validation};
use tokio::time::Instant;

use super::{
    Error, Exit,
    direct::{Prepared, SyncArgs, console::Console, tell, wait},
    health::HealthRulesArgs,
    input::SourceArgs,
    output, signal,
};

/// Make one cluster equal to a source, once
///
/// Every change is tried before the first is made. Objects that an earlier apply of the same set
/// created, and that the source no longer has, are deleted.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep apply shop -f ./manifests -n shop --wait
  lockstep apply shop -f https://example.com/shop.git --revision v2 --path overlays/prod

Exit codes: 0 done, 1 failed or a prune was held, 2 bad usage or input, 70 timed out")]
pub struct Args {
    #[arg(short = 'f', long = "filename", value_name = "SOURCE", help = SourceArgs::HELP)]
    location: String,

    /// Wait until the objects are ready, and the pruned ones are gone
    #[arg(long)]
    wait: bool,

    /// How long to wait, also for an object that others depend on
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Period,

    /// Let the server try every change, and make none
    #[arg(long, conflicts_with_all = ["wait", "no_validate"])]
    dry_run: bool,

    /// Write at once, without trying every change first
    #[arg(long)]
    no_validate: bool,

    #[command(flatten)]
    health: HealthRulesArgs,

    #[command(flatten)]
    sync: SyncArgs,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let mut policy = Policy {
        timeout: args.timeout.get(),
        fleet_health: args.health.load()?,
        ..args.sync.policy.policy()?
    };
    if args.no_validate {
        policy.validation = Validation::None;
    }
    let Prepared {
        release,
        mut deployer,
        ..
    } = args.sync.prepare(&args.location, &policy).await?;
    let cancel = signal::on_signal()?;
    let policy = Arc::new(policy);
    let options = DeployOptions::of_command(&policy, &cancel);
    let (report, verification) = if args.dry_run {
        (dry_run(&mut deployer, &release, options).await?, None)
    } else {
        let wait = if args.wait || args.sync.build.run_tests {
            HealthWait::Block
        } else {
            HealthWait::Skip
        };
        deploy(&mut deployer, &release, wait, options).await?
    };
    let conclude = async {
        if let Some(failure) = tell::failure(&report) {
            let blamed = blame_dependency(deployer.target(), &report, &release.objects);
            return Err(blamed.await.unwrap_or(failure));
        }
        let mut started = Instant::now();
        if let Some(verification) = verification {
            started = verification.started;
            judge(*verification, deployer.target(), &release.objects).await?;
        }
        if args.wait {
            finish_pruning(&mut deployer, &release, started, options).await?;
        }
        Ok(())
    };
    let ending = options.cancel.run_until_cancelled(Box::pin(conclude)).await;
    let ending = ending.unwrap_or_else(|| Err(signal::interrupted()));
    ending.and(tell::hold(&report, "--confirm-prune"))
}

async fn dry_run(
    deployer: &mut Deployer,
    release: &TargetRelease,
    options: DeployOptions<'_>,
) -> Result<Report, Error> {
    let mut console = Console::new(Wording::DryRun, &release.objects.secrets);
    console.syncing(deployer.target_mut());
    let report = options
        .cancel
        .run_until_cancelled(deployer.dry_run(release, options.policy));
    let report = report.await.unwrap_or_default();
    console.synced(&report, Duration::ZERO);
    console.finish().map(|()| report)
}

async fn deploy(
    deployer: &mut Deployer,
    release: &Arc<TargetRelease>,
    wait: HealthWait,
    options: DeployOptions<'_>,
) -> Result<(Report, Option<Box<HealthVerdict>>), Error> {
    if !release.objects.hooks.is_empty() {
        // Repeating the command asks for another try.
        deployer.forget_failures().await?;
    }
    let mut console = Console::new(Wording::Applied, &release.objects.secrets);
    let id = release_id([release.digest()]);
    let outcome = deployer
        .deploy(&id, release, wait, options, &mut console)
        .await;
    console.finish()?;
    match outcome {
        Deployed::Stopped(stopped) => Err(tell::hooks_error(stopped, &release.objects.secrets)),
        Deployed::Synced {
            report,
            verification,
        } => Ok((report, verification)),
    }
}

/// Fails, and says why, unless the release is healthy.
async fn judge(
    verification: HealthVerdict,
    target: &Target,
    built: &BuiltObjects,
) -> Result<(), Error> {
    verification.recorded.unwrap_or_else(output::warning);
    verification
        .plans
        .map_err(|stopped| tell::hooks_error(stopped, &built.secrets))?;
    match verification.health {
        ReleaseHealth::Ready(_) => Ok(()),
        _ => Err(wait::explain_unhealthy(target, built).await),
    }
}

/// Waits until what was pruned is gone, and has the inventory forget it. The timeout counts from
/// `started`, as it is one for all the waiting.
async fn finish_pruning(
    deployer: &mut Deployer,
    release: &Arc<TargetRelease>,
    started: Instant,
    options: DeployOptions<'_>,
) -> Result<(), Error> {
    wait::until_gone(deployer.target_mut(), started, options.policy.timeout).await?;
    if deployer.target().retired().is_empty() {
        return Ok(());
    }
    // The inventory keeps an object until a sync finds it gone.
    let id = release_id([release.digest()]);
    match deployer
        .deploy(&id, release, HealthWait::Skip, options, &mut ())
        .await
    {
        Deployed::Stopped(stopped) => Err(tell::hooks_error(stopped, &release.objects.secrets)),
        Deployed::Synced { report, .. } => {
            tell::problems(&report, &release.objects.secrets);
            tell::failure(&report).map_or(Ok(()), Err)
        }
    }
}

/// Explains the dependency that a sync gave up waiting for, if that is what stopped it.
async fn blame_dependency(target: &Target, report: &Report, built: &BuiltObjects) -> Option<Error> {
    let waits = report.errors.iter().filter(|it| it.is_about_dependency());
    let awaited: Vec<_> = waits.filter_map(lockstep_sync::Error::object).collect();
    let mut culprits = target.health().unready;
    culprits.retain(|member| awaited.contains(&&member.key));
    let failed = matches!(culprits.first()?.health, Health::Failed(_));
    wait::explain(target, &culprits, built).await;
    let is_only_late = !failed && report.errors.len() == 1;
    Some(Error::silent(if is_only_late {
        Exit::TimedOut
    } else {
        Exit::Failed
    }))
}
