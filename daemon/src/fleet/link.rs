//! The daemon's tie to one cluster: its client, its view on the board, and the sets it holds.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use lockstep_sync::{Cluster, ClusterOptions, Contact, InventorySummary};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Context, roll_call::RollCall};
use crate::{
    api::{ConditionStatus, ConditionType, Key, Label, TargetCluster, TargetClusterStatus},
    backoff::Backoff,
    board::{ClusterView, Finding, Problem},
    causes,
    release::Blueprint,
    specs::{self, Connection, ConnectionError, Specs},
};

/// An open line to a cluster. Two are equal only when they are the same line.
#[derive(Debug, Clone)]
pub struct Line {
    /// The engine's handle on the cluster.
    pub cluster: Cluster,
    /// Tells the first targets which of them have no inventory to read.
    pub roll_call: RollCall,
    settings: Arc<Settings>,
    server: Arc<str>,
}

/// All that a line is made from. When any of it changes, a new one is made.
#[derive(Debug, PartialEq, Eq)]
struct Settings {
    connection: Connection,
    inventory_namespace: Label,
    namespaces: Vec<Label>,
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.settings, &other.settings)
    }
}

impl Line {
    async fn open(settings: Settings, context: &Context) -> Result<Self, ConnectionError> {
        let config = settings.connection.config().await?;
        let metrics = context.metrics.clone();
        Ok(Self {
            server: config.cluster_url.to_string().into(),
            cluster: Cluster::new(ClusterOptions {
                inventory_namespace: settings.inventory_namespace.to_string(),
                namespaces: settings.namespaces.iter().map(Label::to_string).collect(),
                observer: Some(Arc::new(move |verb, code| metrics.api_request(verb, code))),
                ..ClusterOptions::new(config)
            }),
            roll_call: RollCall::new(),
            settings: Arc::new(settings),
        })
    }

    /// The server and the namespace that hold the inventories.
    pub(super) fn inventory_address(&self) -> (&str, &str) {
        (&self.server, &self.settings.inventory_namespace)
    }
}

/// One TargetCluster.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) line: Result<Line, Problem>,
    pub(super) residents: Register,
    spec: watch::Sender<Arc<TargetCluster>>,
    monitor: AbortOnDropHandle<()>,
    survey: Option<AbortOnDropHandle<()>>,
}

/// The sets that this daemon has put on a cluster, or may have.
#[derive(Debug, Default)]
pub(super) struct Residents {
    pub(super) sets: BTreeSet<Key>,
    /// Whether the cluster is still being asked for those of earlier runs, for the first time.
    pub(super) surveying: bool,
}

/// The [`Residents`] of one cluster, shared by all who learn of them.
#[derive(Debug, Clone, Default)]
pub(super) struct Register(Arc<Mutex<Residents>>);

impl Register {
    pub(super) fn lock(&self) -> MutexGuard<'_, Residents> {
        self.0.lock()
    }
}

impl PartialEq for Register {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Link {
    /// The link that `cluster` needs now: `old` itself, unless the way to the cluster has changed.
    pub(super) async fn update(
        old: Option<Self>,
        cluster: &Arc<TargetCluster>,
        specs: &Specs,
        context: &Arc<Context>,
    ) -> Self {
        let current = old.as_ref().and_then(|link| link.line.as_ref().ok());
        let line = Self::line_to(cluster, specs, current, context).await;
        let line = line.map_err(|error| Problem::new(error.reason(), causes::chain(&error)));
        let residents = match old {
            Some(old) if old.line == line => {
                old.spec
                    .send_if_modified(|spec| std::mem::replace(spec, cluster.clone()) != *cluster);
                return old;
            }
            Some(old) => old.close().await,
            None => Register::default(),
        };
        residents.lock().surveying = line.is_ok();
        let spec = watch::Sender::new(cluster.clone());
        let report = report(spec.subscribe(), line.clone(), context.clone());
        Self {
            line,
            residents,
            spec,
            monitor: AbortOnDropHandle::new(tokio::spawn(report)),
            survey: None,
        }
    }

    /// Starts to ask the cluster which sets it holds, unless this link has done so.
    pub(super) fn survey(&mut self, context: &Arc<Context>, surveyed: &Arc<Notify>) {
        if let (Ok(line), None) = (&self.line, &self.survey) {
            let survey = survey(
                self.spec.borrow().key(),
                line.clone(),
                self.residents.clone(),
                context.clone(),
                surveyed.clone(),
            );
            self.survey = Some(AbortOnDropHandle::new(tokio::spawn(survey)));
        }
    }

    async fn line_to(
        cluster: &TargetCluster,
        specs: &Specs,
        current: Option<&Line>,
        context: &Context,
    ) -> Result<Line, ConnectionError> {
        let settings = Settings {
            connection: specs::connection(cluster, specs)?,
            inventory_namespace: cluster.spec.inventory_namespace.clone(),
            namespaces: cluster.spec.namespaces.clone(),
        };
        match current {
            Some(line) if *line.settings == settings => Ok(line.clone()),
            _ => Line::open(settings, context).await,
        }
    }

    /// Ends the link. Once this returns, it posts nothing more.
    pub(super) async fn close(self) -> Register {
        for task in self.survey.into_iter().chain([self.monitor]) {
            task.abort();
            task.await.ok();
        }
        self.residents
    }
}

/// Keeps the cluster's view on the board current.
async fn report(
    mut spec: watch::Receiver<Arc<TargetCluster>>,
    line: Result<Line, Problem>,
    context: Arc<Context>,
) {
    let mut contact = match &line {
        Ok(line) => line.cluster.contact(),
        Err(_) => watch::channel(Contact::Unknown).1,
    };
    let mut status = TargetClusterStatus::default();
    loop {
        let cluster = spec.borrow_and_update().clone();
        let ready = match (&line, &*contact.borrow_and_update()) {
            (Err(problem), _) => (false.into(), problem.reason, problem.message.clone()),
            (_, Contact::Unknown) => (ConditionStatus::Unknown, "Connecting", String::new()),
            (_, Contact::Down { error }) => {
                (false.into(), error.reason().as_str(), error.to_string())
            }
            (_, Contact::Up { version }) => {
                status.version = Some(version.clone());
                (true.into(), "Reachable", String::new())
            }
        };
        log_change(&cluster.key(), &status, ready.0, &ready.2);
        let findings = [
            Finding::new(ConditionType::Ready, ready.0, ready.1, ready.2),
            Finding::paused(cluster.spec.paused, "the cluster is paused"),
        ];
        let (generation, now) = (cluster.metadata.generation, Timestamp::now());
        status.conditions = findings
            .map(|finding| finding.dated(&status.conditions, generation, now))
            .into();
        status.observed_generation = generation;
        context.board.post_cluster(ClusterView {
            cluster,
            status: status.clone(),
        });
        tokio::select! {
            Ok(()) = spec.changed() => {}
            Ok(()) = contact.changed() => {}
            else => return,
        }
    }
}

fn log_change(cluster: &Key, before: &TargetClusterStatus, ready: ConditionStatus, error: &str) {
    match (
        before.conditions.first().map(|condition| condition.status),
        ready,
    ) {
        (Some(ConditionStatus::False), ConditionStatus::True) => {
            tracing::info!(%cluster, "cluster answers again");
        }
        (was, ConditionStatus::False) if was != Some(ready) => {
            tracing::warn!(%cluster, error, "cluster cannot be reached");
        }
        _ => {}
    }
}

/// Finds the sets that earlier runs left on the cluster, since some may no longer select it.
///
/// Only an inventory whose newest release we sealed counts. One of the same name that
/// `lockstep apply` or another daemon wrote is not ours to remove.
async fn survey(
    key: Key,
    line: Line,
    residents: Register,
    context: Arc<Context>,
    surveyed: Arc<Notify>,
) {
    let ours = |inventory: &InventorySummary| {
        let set = Key::new(&inventory.set.namespace, &inventory.set.name);
        let sealer = context.key.sealer(&set, &key);
        sealer
            .open::<Blueprint>(&inventory.record.current()?.release)
            .map(|_| set)
    };
    let mut backoff = Backoff::default();
    loop {
        let roll_call = line.roll_call.begin();
        let listed = line.cluster.inventories().await;
        roll_call.answer(listed.as_deref().ok());
        let news = {
            let mut residents = residents.lock();
            residents
                .sets
                .extend(listed.iter().flatten().filter_map(ours));
            std::mem::take(&mut residents.surveying) || listed.is_ok()
        };
        if news {
            surveyed.notify_one();
        }
        match listed {
            Err(error) if error.reason() != lockstep_sync::Reason::Forbidden => backoff.failed(),
            _ => return,
        }
        backoff.due().await;
    }
}
