//! `lockstep delete`: takes a set and its objects off one cluster.

use std::{
    io::{self, IsTerminal as _, Write as _},
    sync::Arc,
};

use lockstep_api::Period;
use lockstep_release::{DeletionPlans, DeployOptions};
use lockstep_render::Secrets;
use lockstep_review::diff::wording::Wording;
use lockstep_status::explain::counted;
use lockstep_sync::{Approvals, Policy, RemovalMode, SetId, Target};
use tokio::time::Instant;

use super::{
    Error,
    direct::{ClusterArgs, ConnectedCluster, SetName, console::Console, tell, wait},
    output, signal,
    table::Cell,
};

/// Delete a set's objects and its inventory from one cluster
///
/// On a terminal it lists the objects and asks first. Namespaces, volumes, claims and CRDs are
/// deleted only after a yes, or with --yes. The delete hooks of its last release run too.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  lockstep delete shop --wait")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Args {
    #[arg(value_name = "NAME", help = SetName::HELP)]
    set: SetName,

    /// Do not ask, and delete Namespaces, volumes, claims and CRDs too
    #[arg(short, long)]
    yes: bool,

    /// Wait until the objects are gone
    #[arg(long)]
    wait: bool,

    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Period,

    /// Run no delete hooks
    #[arg(long)]
    no_hooks: bool,

    /// Succeed if the set has no inventory
    #[arg(long)]
    ignore_not_found: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let (set, connected) = (args.set.id(), args.cluster.connect().await?);
    let asks = !args.yes && io::stdin().is_terminal();
    let mut policy = Policy {
        timeout: args.timeout.get(),
        wait: false,
        ..Policy::default()
    };
    if args.yes || asks {
        policy.approvals = Approvals::All;
    }
    let policy = Arc::new(policy);
    let mut deployer = connected.open(&set, policy.clone()).await?;
    if deployer.target().inventory_uid().is_none() {
        return if args.ignore_not_found {
            Ok(())
        } else {
            Err(connected.lacks(&set))
        };
    }
    let kept = deployer.target().record().delete_hooks.as_deref();
    let hooks = kept.filter(|_| !args.no_hooks).map(|kept| {
        DeletionPlans::of_record(kept, &policy).ok_or_else(|| {
            Error::failed(format!(
                "the delete hooks of {set} were too large for its inventory; give --no-hooks to delete it without them"
            ))
        })
    });
    let hooks = hooks.transpose()?;
    if asks && !agrees(deployer.target(), &set, &connected).await? {
        return Err(Error::failed("nothing was deleted"));
    }

    let interrupt = signal::on_signal()?;
    let options = DeployOptions::of_command(&policy, &interrupt);
    let secrets = Secrets::default();
    let mut console = Console::new(Wording::Deleted, &secrets);
    if hooks.is_some() {
        // Repeating the command asks for another try.
        deployer.forget_failures().await?;
    }
    let report = deployer
        .remove(
            RemovalMode::DeleteSet,
            hooks.as_ref(),
            options,
            &mut console,
        )
        .await;
    console.finish()?;
    let report = report.map_err(|stopped| tell::hooks_error(stopped, &secrets))?;
    let held = tell::hold(&report, "--yes");
    tell::failure(&report).map_or(Ok(()), Err)?;

    let gone = async {
        if args.wait {
            wait::until_gone(deployer.target_mut(), Instant::now(), args.timeout.get()).await?;
        }
        held
    };
    let gone = interrupt.run_until_cancelled(gone).await;
    gone.unwrap_or_else(|| Err(signal::interrupted()))?;
    if report.complete {
        Ok(())
    } else {
        Err(Error::failed(format!(
            "{set} keeps its inventory, for the objects that stay"
        )))
    }
}

/// Lists what would go, and asks. Anything but a yes is a no.
async fn agrees(target: &Target, set: &SetId, connected: &ConnectedCluster) -> Result<bool, Error> {
    let members = target.members();
    let members = members.iter().map(|member| member.key.clone());
    let keys: Vec<_> = members.chain(target.retired()).collect();
    for key in &keys {
        output::note(format_args!("  {}", Cell::plain(key)));
    }
    let (count, cluster) = (counted(keys.len(), "object"), &connected.name);
    write!(
        io::stderr(),
        "Delete {set} and its {count} from {cluster}? [y/N] "
    )?;
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
    let answer = answer.await??.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
