//! The pods, the events and the log of one member.

use lockstep_release::{DeployOptions, Deployer, ReleaseBuilder, set_id};
use lockstep_status::inspection::{WorkloadRequest, WorkloadView};
use lockstep_sync::LogAccess;
use tokio_util::sync::CancellationToken;

use super::{releases::Chosen, snapshot::SetSnapshot};

/// Only the release that runs knows which values must be hidden, so without that nothing is read.
pub(super) async fn of(
    set: &SetSnapshot,
    request: &WorkloadRequest,
    builder: &ReleaseBuilder,
) -> Result<WorkloadView, String> {
    let target = set
        .targets
        .iter()
        .find(|it| it.facts.key == request.cluster);
    let target = target.ok_or("the set has left the cluster")?;
    let (client, policy) = (target.reachable()?.client(), &target.policy);
    let built = Chosen::Running.on(set, target, builder).await?;
    let deployer = Deployer::open(
        client,
        set_id(&set.assignment.set.key()),
        policy.clone(),
        None,
    );
    let mut deployer = deployer.await.map_err(|it| it.to_string())?;
    let cancel = CancellationToken::new();
    let release = deployer
        .render(&built, DeployOptions::of_command(policy, &cancel))
        .await;
    let objects = &release.map_err(|it| it.problem().message.clone())?.objects;

    let logs = if request.with_log {
        LogAccess::Read
    } else {
        LogAccess::Skip
    };
    let found = deployer
        .target()
        .diagnose(&request.key, logs, &objects.members)
        .await;
    let conceal = |text: &str| objects.secrets.redact(text);
    let conceal_all = |lines: Vec<String>| lines.iter().map(|it| conceal(it)).collect();
    Ok(WorkloadView {
        pods: found
            .pods
            .into_iter()
            .map(|(name, health)| (name, health.reworded(|why| conceal(&why))))
            .collect(),
        events: conceal_all(found.events),
        log: found.log.map(|it| {
            (
                format!("{}/{}", it.pod, it.container),
                conceal_all(it.lines),
            )
        }),
        gap: found.gap,
    })
}
