//! What must come about when no fault is left, with a person who does what the status asks.

use std::collections::BTreeSet;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    history::Deed,
    release::Release,
    stage::{FULL, SET, Sets, name_of, status},
    trial::Trial,
};
use crate::{
    chaos::{Fault, Violation},
    condition,
    scenario::targets,
};

impl Trial {
    /// Sees a flawed release rolled back, mends it, and waits until all is as declared.
    pub(super) async fn calm(&mut self) -> Result<(), Violation> {
        self.note("calm");
        if !self.story.is_sound(self.story.newest()) {
            self.until("a rollback", async |trial, sets| {
                trial.rolled_back(sets).await
            })
            .await?;
            self.read_pages().await?;
            self.story.mend().await;
            self.note(format_args!("mended with {}", self.story.newest()));
        }
        self.until("convergence", async |trial, sets| {
            trial.converged(sets).await
        })
        .await?;
        self.read_pages().await
    }

    /// Deletes every set, and kills the leader in the middle of that.
    pub(super) async fn remove_all(&mut self) -> Result<(), Violation> {
        self.note("removing all sets");
        let (leader, stage) = (self.leader().await?, &self.stage);
        let chunk = name_of(&self.chunks().await[0]).to_owned();
        let proxy = &stage.spokes[FULL].proxy;
        proxy.set_trap(Fault::KillInRemoval, Method::DELETE, &chunk);
        for (kind, name) in [
            ("SetGenerator", "apps"),
            ("SetGenerator", "previews"),
            (SET, "shop"),
            (SET, "site"),
            (SET, "bulk"),
        ] {
            stage.server.delete(kind, &stage.namespace, name).await;
        }
        self.story.claims.clear();
        self.until_trapped(Fault::KillInRemoval).await?;
        self.replicas.restart(leader).await;
        self.stage.spokes[FULL].proxy.clear_trap();
        self.tally.insert(Fault::KillInRemoval, 1);

        self.until("the sets to go", async |trial, sets| {
            trial.approve_prunes(sets).await;
            sets.is_empty()
                .then_some(())
                .ok_or(format!("{:?}", sets.keys()))
        })
        .await?;
        // The cluster takes its time over Jobs, claims and namespaces.
        let mut left = Vec::new();
        let emptied = self.until("the clusters to be empty", async |trial, _| {
            left.clear();
            for spoke in 0..trial.stage.spokes.len() {
                left.extend(trial.stage.contents(spoke).await);
            }
            left.is_empty() || left.iter().any(|path| path.contains("/secrets/"))
        });
        let emptied = emptied.await;
        if left.is_empty() {
            emptied
        } else {
            Err(Violation::LeftBehind(left.join(", ")))
        }
    }

    async fn rolled_back(&self, sets: &Sets) -> Result<(), String> {
        let shop = status(sets, "shop");
        let has_newest = shop["source"]["revision"] == *self.story.revision;
        if !has_newest || condition(shop, "Stalled")["status"] != "True" {
            return Err(format!("shop is not stalled: {}", condition(shop, "Ready")));
        }
        if self.sync_if_asked(shop).await {
            return Err("an inventory is lost".to_owned());
        }
        // A cluster that was rebuilt may have nothing to return to.
        let rebuilt = self.history.losses.iter().map(|loss| loss.cluster);
        let rebuilt: BTreeSet<_> = rebuilt.collect();
        for spoke in (0..self.stage.spokes.len()).filter(|it| !rebuilt.contains(it)) {
            match self.running(spoke).await {
                Some(release) if self.story.is_sound(release) => {}
                running => return Err(format!("cluster {spoke} runs {running:?}")),
            }
        }
        Ok(())
    }

    async fn converged(&mut self, sets: &Sets) -> Result<(), String> {
        let (shop, preview) = (status(sets, "shop"), format!("pr-{}", self.previews.number));
        self.sync_if_asked(shop).await;
        let mut wanted = self.story.apps.clone();
        wanted.extend(["shop", "bulk", "site", &preview].map(str::to_owned));
        if !sets.keys().eq(&wanted) {
            return Err(format!("the sets are {:?}", sets.keys()));
        }
        for name in &wanted {
            let ready = condition(status(sets, name), "Ready");
            if ready["status"] != "True" {
                return Err(format!("{name} is not ready: {ready}"));
            }
        }
        for spoke in 0..self.stage.spokes.len() {
            let running = self.running(spoke).await;
            if running != Some(self.story.newest()) {
                return Err(format!("cluster {spoke} runs {running:?}"));
            }
        }
        self.approve_prunes(sets).await;
        for spoke in &self.stage.spokes {
            let claims = self
                .stage
                .names("PersistentVolumeClaim", &spoke.namespace)
                .await;
            if !claims.iter().eq(&self.story.claims) {
                return Err(format!("{} has the claims {claims:?}", spoke.name));
            }
        }
        let (environments, chunks) = (self.stage.environments().await, self.chunks().await);
        if environments.len() != 1 || chunks.len() != 1 {
            return Err(format!(
                "there are {environments:?}, and {} chunks",
                chunks.len()
            ));
        }
        if !self.story.bulk().eq(self.bulk_on_cluster().await) {
            return Err("bulk has other members than it declares".to_owned());
        }
        if self.previews.comments().await[0].is_null() {
            return Err("the pull request has no comment".to_owned());
        }
        Ok(())
    }

    pub(super) async fn running(&self, spoke: usize) -> Option<Release> {
        let namespace = &self.stage.spokes[spoke].namespace;
        let web = self
            .stage
            .server
            .get("Deployment", namespace, "web")
            .await?;
        Release::of(&web["spec"]["template"])
    }

    pub(super) async fn bulk_on_cluster(&self) -> Vec<String> {
        let mut names = self
            .stage
            .names("ConfigMap", &self.stage.spokes[FULL].namespace)
            .await;
        names.retain(|name| name.starts_with("bulk-"));
        names
    }

    /// Those of `bulk`, which is the one set that has any.
    pub(super) async fn chunks(&self) -> Vec<Value> {
        let inventories = &self.stage.spokes[FULL].inventories;
        let mut secrets = self.stage.server.list("Secret", inventories).await;
        secrets.retain(|it| it["metadata"]["labels"]["lockstep.dev/chunk-of"].is_string());
        secrets
    }

    /// Asks for a sync if a target has lost its inventory, and tells whether one has.
    async fn sync_if_asked(&self, shop: &Value) -> bool {
        let is_lost = targets(shop).any(|it| it["reason"] == "InventoryLost");
        if is_lost {
            let annotations = json!({"lockstep.dev/sync-requested-at": Timestamp::now()});
            let patch = json!({"metadata": {"annotations": annotations}});
            self.stage.edit_set("shop", &patch).await;
        }
        is_lost
    }

    /// Approves what `shop` holds back, which is meant for the claims that are no longer declared.
    async fn approve_prunes(&mut self, sets: &Sets) {
        let mut approvals = Vec::new();
        for (cluster, spoke) in self.stage.spokes.iter().enumerate() {
            let target = targets(status(sets, "shop")).find(|it| it["cluster"] == *spoke.name);
            let Some(id) = target.and_then(|it| it["heldPrune"].as_str()) else {
                continue;
            };
            approvals.push(json!({"for": "prune", "id": id}));
            let claims = self
                .stage
                .names("PersistentVolumeClaim", &spoke.namespace)
                .await;
            let undeclared = claims
                .into_iter()
                .filter(|it| !self.story.claims.contains(it));
            let at = Timestamp::now();
            (self.history.approved_claims).extend(undeclared.map(|name| Deed {
                at,
                cluster,
                name,
            }));
        }
        if !approvals.is_empty() {
            let shop = format!(
                "/apis/lockstep.dev/v1alpha1/namespaces/{}/rootsyncsets/shop",
                self.stage.namespace
            );
            let patch = json!({"spec": {"approvals": approvals}});
            // The set may have gone by now.
            let call = self.stage.server.call(Method::PATCH, &shop);
            call.body("application/merge-patch+json", &patch)
                .send()
                .await;
        }
    }

    /// Searches all that people can read for the secrets.
    async fn read_pages(&mut self) -> Result<(), Violation> {
        let leader = self.until("a leader that has listed the sets", async |trial, _| {
            let leader = trial.replicas.leader().await?;
            (trial.replicas.daemons[leader].get("/api/v1/sets").await.0 == 200).then_some(leader)
        });
        let (leader, namespace) = (leader.await?, &self.stage.namespace);
        let mut pages = [
            "/",
            "/metrics",
            "/api/v1/sets",
            "/api/v1/clusters",
            "/api/v1/generators",
        ]
        .map(str::to_owned)
        .to_vec();
        // A set need not be on every cluster, nor have a diff at all times.
        let required = pages.len();
        for set in ["shop", "site"] {
            let page = format!("/sets/{namespace}/{set}");
            let clusters = self.stage.spokes.iter().map(|it| &it.name);
            pages.extend(clusters.map(|name| format!("{page}/clusters/{name}")));
            pages.extend([format!("{page}/diff"), format!("/api/v1{page}/diff"), page]);
        }
        for (index, page) in pages.iter().enumerate() {
            let (code, text) = self.replicas.daemons[leader].get(page).await;
            if index < required && code != 200 {
                return Err(Violation::Stuck(format!("{page} is answered with {code}")));
            }
            self.secrets.search(page, &text)?;
        }
        for kind in ["Event", "TargetCluster", "SetGenerator"] {
            let objects = self.stage.server.list(kind, namespace).await;
            self.secrets.search(kind, &json!(objects).to_string())?;
        }
        let comments = self.previews.comments().await;
        self.secrets.search("a comment", &comments.to_string())
    }
}
