//! One seed's share of the API server: its specs, and the namespaces that stand for its clusters.

use std::{collections::BTreeMap, path::Path};

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};

use super::{history::SOAK, previews::Previews, story::Story};
use crate::{Account, Cluster, ClusterOptions, Run, chaos::proxy::Proxy, manifest, unique};

pub(super) const SET: &str = "RootSyncSet";
/// The value of the variable `password`, which comes from a Secret.
pub(super) const PASSWORD: &str = "open-sesame-4711";
/// The position of the cluster that has all sets. The others have only `shop`.
pub(super) const FULL: usize = 1;
/// The collections of all that a set or a plan puts into a cluster's namespace.
pub(super) const COLLECTIONS: [(&str, &str); 6] = [
    ("apis/apps/v1", "deployments"),
    ("apis/batch/v1", "jobs"),
    ("api/v1", "pods"),
    ("api/v1", "configmaps"),
    ("api/v1", "secrets"),
    ("api/v1", "persistentvolumeclaims"),
];

/// The sets on the hub, by name.
pub(super) type Sets = BTreeMap<String, Value>;

/// Starts the server that is every seed's hub and all its clusters.
pub(in crate::chaos) async fn start_server(program: &Path) -> Cluster {
    let options = ClusterOptions {
        audit_patches: true,
        // With one, a busy server cannot wipe `bulk` within its time for a request.
        api_server_flags: vec!["--delete-collection-workers=32".to_owned()],
        ..ClusterOptions::default()
    };
    let server = Cluster::start_with(options).await;
    server
        .apply_yaml(&Run::program(program).arg("crds").succeed().await)
        .await;
    server.wait_for_definitions().await;
    server.apply_yaml("
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, provisioner: example.com/none, volumeBindingMode: WaitForFirstConsumer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: previews}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: previews, namespace: default}]
").await;
    server
}

#[derive(Debug)]
pub(super) struct Stage {
    pub(super) server: Cluster,
    /// Where the specs are. It is also the name of their shard.
    pub(super) namespace: String,
    pub(super) spokes: Vec<Spoke>,
}

#[derive(Debug)]
pub(super) struct Spoke {
    /// The name of its TargetCluster.
    pub(super) name: String,
    labels: Value,
    /// Where its objects are.
    pub(super) namespace: String,
    /// Where its inventories are.
    pub(super) inventories: String,
    pub(super) account: Account,
    pub(super) proxy: Proxy,
}

impl Stage {
    pub(super) async fn new(server: &Cluster, rng: &mut Rng) -> Self {
        let mut stage = Self {
            server: server.clone(),
            namespace: server.create_namespace("hub").await,
            spokes: Vec::new(),
        };
        for (name, labels) in [
            ("canary", json!({"wave": "canary"})),
            ("prod-1", json!({"wave": "prod", "sets": "all"})),
            ("prod-2", json!({"wave": "prod"})),
        ] {
            let account = server.new_admin();
            let spoke = Spoke {
                name: name.to_owned(),
                labels,
                namespace: server.create_namespace(name).await,
                inventories: unique("inventories"),
                proxy: Proxy::start(server, &account, rng.fork()).await,
                account,
            };
            stage.connect(&spoke, &spoke.proxy.kubeconfig).await;
            stage.add_cluster(&spoke, false).await;
            stage.spokes.push(spoke);
        }
        stage
    }

    pub(super) async fn connect(&self, spoke: &Spoke, kubeconfig: &str) {
        self.add_secret(&spoke.namespace, "value", kubeconfig).await;
    }

    pub(super) async fn add_cluster(&self, spoke: &Spoke, paused: bool) {
        let spec = json!({
            "kubeconfig": {"secretRef": {"name": spoke.namespace}},
            "inventoryNamespace": spoke.inventories,
            "vars": {"namespace": spoke.namespace},
            "paused": paused,
        });
        let mut cluster = manifest::lockstep("TargetCluster", &self.namespace, &spoke.name, &spec);
        cluster["metadata"]["labels"] = spoke.labels.clone();
        self.server.apply(&cluster).await;
    }

    pub(super) async fn remove_cluster(&self, name: &str) {
        self.server
            .delete("TargetCluster", &self.namespace, name)
            .await;
    }

    pub(super) async fn add_sets(&self, story: &Story, previews: &Previews) {
        self.add_secret("vars", "password", PASSWORD).await;
        self.add_secret("forge", "token", previews.gitea.token())
            .await;
        let git = |url, interval| json!({"type": "Git", "git": {"url": url}, "interval": interval});
        let (source, forge) = (
            git(story.repository.url(), "2s"),
            git(previews.gitea.url(), "10s"),
        );
        let set = |path: &str, overlay: Value| {
            let spec = json!({
                "source": source,
                "build": {"path": path, "varsFrom": [{"secretRef": {"name": "vars"}}]},
                "clusters": {"selector": {"matchLabels": {"sets": "all"}}},
                "apply": {"namespace": "${vars.namespace}"},
                "deletionPolicy": "Delete",
            });
            manifest::merged(spec, &overlay)
        };
        let gitea = json!({"type": "Gitea", "secretRef": {"name": "forge"}});
        self.add(SET, "shop", &set("shop", rollout_of(story))).await;
        self.add(SET, "bulk", &set("bulk", json!({}))).await;
        self.add(
            SET,
            "site",
            &set("site", json!({"source": forge, "review": gitea})),
        )
        .await;

        let template = json!({"metadata": {"name": "${item.name}"}, "spec": set("${item.path}", json!({"source": null}))});
        let apps = json!({"source": source, "folders": {"include": ["apps/*"]}, "template": template, "deletionPolicy": "Delete"});
        self.add("SetGenerator", "apps", &apps).await;

        let apply = json!({
            "namespace": format!("{}-pr-${{item.number}}", self.namespace),
            "serviceAccountName": "previews",
            "serviceAccountNamespace": "default",
        });
        let template = json!({"metadata": {"name": "pr-${item.number}"}, "spec": set("preview", json!({"source": null, "apply": apply}))});
        let labelled = manifest::merged(gitea, &json!({"label": "preview"}));
        let previews = json!({"source": forge, "pullRequests": labelled, "template": template, "deletionPolicy": "Delete"});
        self.add("SetGenerator", "previews", &previews).await;
    }

    pub(super) async fn edit_set(&self, name: &str, patch: &Value) {
        self.server.patch(SET, &self.namespace, name, patch).await;
    }

    pub(super) async fn sets(&self) -> Sets {
        let sets = self.server.list(SET, &self.namespace).await;
        sets.into_iter()
            .map(|set| (name_of(&set).to_owned(), set))
            .collect()
    }

    /// The names of the objects of a kind in a namespace, or with `""` in the whole cluster.
    pub(super) async fn names(&self, kind: &str, namespace: &str) -> Vec<String> {
        let objects = self.server.list(kind, namespace).await;
        objects.iter().map(|it| name_of(it).to_owned()).collect()
    }

    /// The pull requests' namespaces.
    pub(super) async fn environments(&self) -> Vec<String> {
        let mut names = self.names("Namespace", "").await;
        names.retain(|name| name.starts_with(&format!("{}-pr-", self.namespace)));
        names
    }

    /// All that sets have put on a cluster, their inventories included, as paths.
    pub(super) async fn contents(&self, spoke: usize) -> Vec<String> {
        let mut paths = Vec::new();
        for collection in self.collections(spoke) {
            let list = self.server.call(Method::GET, &collection).succeed().await;
            let items = list["items"].as_array().into_iter().flatten();
            paths.extend(items.map(|it| format!("{collection}/{}", name_of(it))));
        }
        if spoke == FULL {
            let environments = self.environments().await.into_iter();
            paths.extend(environments.map(|name| format!("/api/v1/namespaces/{name}")));
        }
        paths
    }

    /// Begins to delete the [`contents`](Self::contents).
    pub(super) async fn wipe(&self, spoke: usize) {
        for collection in self.collections(spoke) {
            let path = format!("{collection}?propagationPolicy=Background");
            self.server.call(Method::DELETE, &path).succeed().await;
        }
        for path in self.contents(spoke).await {
            self.server.call(Method::DELETE, &path).send().await;
        }
    }

    fn collections(&self, spoke: usize) -> Vec<String> {
        let Spoke {
            namespace,
            inventories,
            ..
        } = &self.spokes[spoke];
        let own =
            COLLECTIONS.map(|(root, plural)| format!("/{root}/namespaces/{namespace}/{plural}"));
        [
            &own[..],
            &[format!("/api/v1/namespaces/{inventories}/secrets")],
        ]
        .concat()
    }

    async fn add(&self, kind: &str, name: &str, spec: &Value) {
        let mut object = manifest::lockstep(kind, &self.namespace, name, spec);
        object["metadata"]["labels"] = json!({"lockstep.dev/shard": self.namespace});
        self.server.apply(&object).await;
    }

    async fn add_secret(&self, name: &str, key: &str, value: &str) {
        self.server
            .apply(&manifest::secret(&self.namespace, name, key, value))
            .await;
    }
}

/// What `shop` has beyond the other sets.
fn rollout_of(story: &Story) -> Value {
    let check = json!({"name": "works", "webhook": {"url": story.checker.url()}, "interval": "1s"});
    let wave = |name| json!({"name": name, "selector": {"matchLabels": {"wave": name}}, "checks": [check]});
    let canary = manifest::merged(
        wave("canary"),
        &json!({"soak": format!("{}s", SOAK.as_secs())}),
    );
    let follow = json!({"semver": "1.x", "insecure": true, "interval": "2s"});
    let steps = json!([{"name": "job", "apply": "migrate"}]);
    json!({
        "build": {"images": [{"name": story.image(), "follow": follow}]},
        "clusters": {"selector": {"matchLabels": null}},
        "plans": [{"name": "migrate", "when": "BeforeSync", "phases": [{"name": "schema", "steps": steps}]}],
        "rollout": {"onFailure": "Rollback", "waves": [canary, wave("prod")]},
    })
}

pub(super) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The status of a set, if that is about its newest spec, or else null.
pub(super) fn status<'a>(sets: &'a Sets, name: &str) -> &'a Value {
    let is_current =
        |it: &&Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
    sets.get(name)
        .filter(is_current)
        .map_or(&Value::Null, |set| &set["status"])
}
