//! Publishes a release, and begins a fault at some point of its rollout.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    history::{CANARY, Loss},
    stage::{FULL, name_of, status},
    story::{BULK, bulk_name},
    trial::Trial,
};
use crate::{
    Authority, Port,
    chaos::{Fault, Violation},
    condition,
    scenario::targets,
    unique,
};

/// About as long as a release takes through both waves.
const ONE_ROLLOUT: Duration = Duration::from_secs(14);
const LAST: usize = 2;

impl Trial {
    pub(super) async fn inject(&mut self, fault: Fault) -> Result<(), Violation> {
        self.story.wander().await;
        self.note(format_args!("published {}", self.story.newest()));
        self.linger(ONE_ROLLOUT).await?;
        let spoke = self.rng.usize(..=LAST);
        // A set that is deleted while its cluster is no part of the fleet rightly leaves all there.
        let spoke = match (fault, spoke) {
            (Fault::ClusterRemoved, FULL) => CANARY,
            _ => spoke,
        };
        self.note(format_args!("{fault:?}, on cluster {spoke}"));
        match fault {
            Fault::CommitStorm => self.storm().await?,
            Fault::RemovalTakenBack => self.take_removal_back().await?,
            Fault::InventoryDeleted | Fault::InventoryRestored => {
                self.damage_inventory(spoke, "shop", fault == Fault::InventoryRestored)
                    .await;
                self.until_rewritten(spoke, "shop").await?;
            }
            Fault::ChunkDeleted => self.delete_chunk().await?,
            Fault::ChunksRestored => {
                self.damage_inventory(FULL, "bulk", true).await;
                self.until_rewritten(FULL, "bulk").await?;
            }
            Fault::InventoryLostWhileDown => self.lose_inventory(spoke).await,
            Fault::ClusterRebuilt => self.rebuild(spoke).await?,
            Fault::ClusterRenamed => self.rename(spoke).await?,
            Fault::ClusterPaused => {
                self.stage
                    .add_cluster(&self.stage.spokes[spoke], true)
                    .await;
            }
            Fault::ClusterRemoved => {
                self.stage
                    .remove_cluster(&self.stage.spokes[spoke].name)
                    .await;
            }
            Fault::ClockForward => self.replicas.clock.jump(1),
            Fault::ClockBack => self.replicas.clock.jump(-1),
            Fault::LeaderTerminated | Fault::LeaderKilled => {
                let leader = self.leader().await?;
                if fault == Fault::LeaderTerminated {
                    self.replicas.daemons[leader].terminate().await;
                }
                self.replicas.restart(leader).await;
            }
            Fault::LeaderStopped => self.stop_leader().await?,
            _ => panic!("{fault:?} is no fault of a fleet"),
        }
        *self.tally.entry(fault).or_default() += 1;
        self.linger(ONE_ROLLOUT / 4).await
    }

    pub(super) async fn back_up(&mut self) {
        for spoke in &self.stage.spokes {
            self.backup
                .extend(self.stage.server.list("Secret", &spoke.inventories).await);
        }
    }

    pub(super) async fn until_trapped(&mut self, fault: Fault) -> Result<(), Violation> {
        self.until(
            &format!("a request that meets {fault:?}"),
            async |trial, _| trial.stage.spokes[FULL].proxy.tally().contains_key(&fault),
        )
        .await
    }

    async fn storm(&mut self) -> Result<(), Violation> {
        self.story.mend().await;
        let before = self.story.newest().commit;
        let mut has_timed_out = false;
        self.until(
            "a commit of the storm on the last cluster, and the stuck workload to time out",
            async |trial, sets| {
                trial.story.commit_beside_stuck_workload();
                let mut targets = targets(status(sets, "bulk"));
                has_timed_out |= targets.any(|it| it["reason"] == "HealthTimeout");
                let running = trial.running(LAST).await;
                has_timed_out && running.is_some_and(|it| it.commit > before)
            },
        )
        .await?;
        self.story.remove_stuck_workload();
        Ok(())
    }

    async fn take_removal_back(&mut self) -> Result<(), Violation> {
        let select =
            |sets| json!({"spec": {"clusters": {"selector": {"matchLabels": {"sets": sets}}}}});
        self.stage.edit_set("bulk", &select("none")).await;
        let id = self.until("the removal to be held", async |_, sets| {
            let mut targets = targets(status(sets, "bulk"));
            targets.find_map(|it| it["heldPrune"].as_str().map(str::to_owned))
        });
        let approval = json!({"spec": {"approvals": [{"for": "prune", "id": id.await?}]}});
        let proxy = &self.stage.spokes[FULL].proxy;
        proxy.set_trap(
            Fault::RemovalTakenBack,
            Method::DELETE,
            &bulk_name(BULK / 2),
        );
        self.stage.edit_set("bulk", &approval).await;
        self.until_trapped(Fault::RemovalTakenBack).await?;
        self.stage.edit_set("bulk", &select("all")).await;
        self.linger(ONE_ROLLOUT / 4).await?;
        self.stage.spokes[FULL].proxy.clear_trap();
        self.until("bulk to be back", async |_, sets| {
            condition(status(sets, "bulk"), "Ready")["status"] == "True"
        })
        .await?;
        // Its next release may be on the way, which adds before it prunes.
        match self.bulk_on_cluster().await.len() {
            BULK.. => Ok(()),
            count => Err(Violation::FalselyReady(format!(
                "bulk, with {count} members"
            ))),
        }
    }

    /// Deletes a set's inventory, or puts it back from the backup as a tool for that would.
    async fn damage_inventory(&self, spoke: usize, set: &str, restores: bool) {
        let (server, head) = (&self.stage.server, self.inventory_name(set));
        if !restores {
            return server
                .delete("Secret", &self.stage.spokes[spoke].inventories, &head)
                .await;
        }
        // The chunks go first.
        for secret in self
            .backed_up(spoke)
            .rev()
            .filter(|it| name_of(it).starts_with(&head))
        {
            let fields = ["name", "namespace", "labels", "annotations"];
            let metadata: Value = fields
                .map(|it| (it, secret["metadata"][it].clone()))
                .into_iter()
                .collect();
            let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": secret["type"], "data": secret["data"]});
            server.apply_as("backup", &copy).await;
        }
    }

    async fn until_rewritten(&mut self, spoke: usize, set: &str) -> Result<(), Violation> {
        let head = self.inventory_name(set);
        self.until("the inventory to be written again", async |trial, _| {
            let inventories = &trial.stage.spokes[spoke].inventories;
            let stored = trial.stage.server.get("Secret", inventories, &head).await;
            stored.is_some_and(|stored| {
                trial
                    .backed_up(spoke)
                    .all(|it| it["data"] != stored["data"])
            })
        })
        .await
    }

    async fn delete_chunk(&mut self) -> Result<(), Violation> {
        let has_one =
            async |trial: &mut Self, _: &_| <[Value; 1]>::try_from(trial.chunks().await).ok();
        let [chunk] = self.until("one chunk", has_one).await?;
        let (inventories, name) = (&self.stage.spokes[FULL].inventories, name_of(&chunk));
        // A release may just have replaced it.
        let path = format!("/api/v1/namespaces/{inventories}/secrets/{name}");
        self.stage.server.call(Method::DELETE, &path).send().await;
        self.until("a new chunk", has_one).await.map(drop)
    }

    async fn lose_inventory(&mut self, spoke: usize) {
        for daemon in &self.replicas.daemons {
            daemon.terminate().await;
        }
        let restores = self.rng.bool();
        self.damage_inventory(spoke, "shop", restores).await;
        self.replicas.restart(0).await;
        self.replicas.restart(1).await;
        self.note_loss(spoke, false);
    }

    async fn rebuild(&mut self, spoke: usize) -> Result<(), Violation> {
        let (closed, cluster) = (Port::claim(), &self.stage.spokes[spoke]);
        let nowhere = format!("https://{closed}");
        let kubeconfig = cluster
            .account
            .kubeconfig_through(&nowhere, &Authority::generate());
        self.stage.connect(cluster, &kubeconfig).await;
        self.until("the cluster to be missed", async |trial, sets| {
            let name = &*trial.stage.spokes[spoke].name;
            targets(status(sets, "shop")).any(|it| {
                it["cluster"] == name && it["message"].to_string().contains(&closed.to_string())
            })
        })
        .await?;
        self.until("the cluster to be empty", async |trial, _| {
            trial.stage.wipe(spoke).await;
            trial.stage.contents(spoke).await.is_empty()
        })
        .await?;
        self.note_loss(spoke, true);
        let cluster = &self.stage.spokes[spoke];
        self.stage.connect(cluster, &cluster.proxy.kubeconfig).await;
        self.until("the cluster to get its inventory", async |trial, _| {
            let (inventories, head) = (
                &trial.stage.spokes[spoke].inventories,
                trial.inventory_name("shop"),
            );
            trial
                .stage
                .server
                .get("Secret", inventories, &head)
                .await
                .is_some()
        })
        .await
    }

    /// The new name may come before the old one goes, or after.
    async fn rename(&mut self, spoke: usize) -> Result<(), Violation> {
        let old = std::mem::replace(&mut self.stage.spokes[spoke].name, unique("renamed"));
        let adds_first = self.rng.bool() || spoke == FULL;
        for adds in [adds_first, !adds_first] {
            if adds {
                self.stage
                    .add_cluster(&self.stage.spokes[spoke], false)
                    .await;
            } else {
                self.stage.remove_cluster(&old).await;
            }
            self.linger(ONE_ROLLOUT / 4).await?;
        }
        Ok(())
    }

    /// It wakes with a rollout in mind that the other has long left behind.
    async fn stop_leader(&mut self) -> Result<(), Violation> {
        let leader = self.leader().await?;
        self.replicas.daemons[leader].process().freeze();
        self.story.wander().await;
        self.until("the other replica to lead", async |trial, _| {
            trial.replicas.leads(1 - leader).await
        })
        .await?;
        self.linger(ONE_ROLLOUT).await?;
        self.replicas.daemons[leader].process().thaw();
        self.note("the old leader goes on");
        Ok(())
    }

    fn backed_up(&self, spoke: usize) -> impl DoubleEndedIterator<Item = &Value> {
        let inventories = &*self.stage.spokes[spoke].inventories;
        self.backup
            .iter()
            .filter(move |it| it["metadata"]["namespace"] == inventories)
    }

    fn inventory_name(&self, set: &str) -> String {
        format!("lockstep.{}.{set}", self.stage.namespace)
    }

    fn note_loss(&mut self, cluster: usize, is_total: bool) {
        let at = Timestamp::now();
        self.history.losses.push(Loss {
            at,
            cluster,
            is_total,
        });
    }
}
