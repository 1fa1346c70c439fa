//! A test's own corner of a cluster, and a set in it.

use std::path::Path;

use kube::config::{KubeConfigOptions, Kubeconfig};
use lockstep_sync::{
    Action, Approvals, Cluster, ClusterOptions, Desired, Object, Policy, Reason, ReleaseInfo,
    RemovalMode, Report, SetId, ShortDigest, Target, WakeCause,
};
use lockstep_testbed::{self as testbed, Account, DEADLINE, Requests, manifest};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub const PART_OF: &str = "applyset.kubernetes.io/part-of";

pub struct Site {
    pub server: testbed::Cluster,
    /// The engine's account, which no other test uses.
    pub admin: Account,
    pub cluster: Cluster,
    pub namespace: String,
    pub inventories: String,
}

impl Site {
    pub async fn shared() -> Self {
        Self::on(testbed::Cluster::shared(0).await).await
    }

    pub async fn on(server: testbed::Cluster) -> Self {
        let (admin, namespace) = (server.new_admin(), server.create_namespace("engine").await);
        let inventories = format!("{namespace}-inventories");
        let cluster = Cluster::new(options(admin.kubeconfig(), &inventories).await);
        Self {
            server,
            admin,
            cluster,
            namespace,
            inventories,
        }
    }

    /// Forgets all that is in memory, as a new process would.
    pub async fn restart(&mut self) {
        self.cluster = Cluster::new(options(self.admin.kubeconfig(), &self.inventories).await);
    }

    pub fn id(name: &str) -> SetId {
        SetId::new("team", name)
    }

    pub async fn open(&self, name: &str) -> Set {
        self.open_with(name, |_| ()).await
    }

    pub async fn open_with(&self, name: &str, edit: impl FnOnce(&mut Policy)) -> Set {
        let mut policy = Policy {
            namespace: self.namespace.clone(),
            ..Policy::default()
        };
        edit(&mut policy);
        let target = Target::open(&self.cluster, Self::id(name), policy.clone().into())
            .await
            .unwrap();
        Set {
            target,
            policy,
            desired: Desired::default(),
        }
    }

    pub fn config_map(&self, name: &str, value: &str) -> Value {
        manifest::config_map(&self.namespace, name, value)
    }

    /// `item-0`, `item-1` and so on.
    pub fn config_maps(&self, count: usize) -> Vec<Value> {
        (0..count)
            .map(|index| self.config_map(&format!("item-{index}"), "1"))
            .collect()
    }

    pub fn deployment(&self, name: &str, replicas: u32) -> Value {
        manifest::deployment(&self.namespace, name, "web:1", replicas)
    }

    /// An API group of this test's own.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.namespace)
    }

    pub fn widget(&self, name: &str, spec: &Value) -> Value {
        json!({"apiVersion": format!("{}/v1", self.group()), "kind": "Widget", "metadata": {"name": name}, "spec": spec})
    }

    pub async fn get(&self, kind: &str, name: &str) -> Value {
        self.server
            .get(kind, &self.namespace, name)
            .await
            .unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    pub async fn has(&self, kind: &str, name: &str) -> bool {
        self.server.get(kind, &self.namespace, name).await.is_some()
    }

    pub async fn uid(&self, kind: &str, name: &str) -> Value {
        self.get(kind, name).await["metadata"]["uid"].take()
    }

    pub async fn count(&self, kind: &str) -> usize {
        self.server.list(kind, &self.namespace).await.len()
    }

    pub async fn edit(&self, manager: &str, kind: &str, name: &str, patch: &Value) -> Value {
        self.server
            .patch_as(manager, kind, &self.namespace, name, patch)
            .await
    }

    /// The engine's requests during `work`, watches aside.
    pub async fn requests(&self, work: impl Future) -> Requests {
        let audit = self.server.audit();
        work.await;
        audit
            .requests()
            .by_user(self.admin.user())
            .matching(|request| request.verb != "watch")
    }

    /// Makes the account `deployer`, with these verbs on ConfigMaps in the test's namespace.
    pub async fn grant(&self, verbs: &[&str]) -> Account {
        let account = self
            .server
            .service_account(&self.namespace, "deployer")
            .await;
        for mut object in role_and_binding("deployer", verbs) {
            object["metadata"]["namespace"] = self.namespace.as_str().into();
            self.server.apply(&object).await;
        }
        self.server
            .wait_until_allowed(
                account.user(),
                verbs[verbs.len() - 1],
                "configmaps",
                &self.namespace,
            )
            .await;
        account
    }

    pub async fn open_as_deployer(&self, name: &str) -> Set {
        let account = lockstep_sync::Account {
            namespace: self.namespace.clone(),
            name: "deployer".into(),
        };
        self.open_with(name, |policy| policy.account = Some(account))
            .await
    }
}

pub async fn options(kubeconfig: &Path, inventories: &str) -> ClusterOptions {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
        .await
        .unwrap();
    ClusterOptions {
        inventory_namespace: inventories.to_owned(),
        ..ClusterOptions::new(config)
    }
}

/// A Role on ConfigMaps, and its binding to the ServiceAccount of the same name.
pub fn role_and_binding(name: &str, verbs: &[&str]) -> [Value; 2] {
    let rbac = "rbac.authorization.k8s.io";
    [
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": name},
               "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]}),
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": name},
               "roleRef": {"apiGroup": rbac, "kind": "Role", "name": name},
               "subjects": [{"kind": "ServiceAccount", "name": name}]}),
    ]
}

pub fn annotated(mut object: Value, name: &str, value: &str) -> Value {
    object["metadata"]["annotations"][name] = value.into();
    object
}

pub fn release(manifests: &[Value]) -> Desired {
    let digest = ShortDigest::of_bytes(&serde_json::to_vec(manifests).unwrap());
    let objects = manifests
        .iter()
        .zip(1..)
        .map(|(json, line)| Object::new(json, format!("app.yaml:{line}")).unwrap());
    let release = ReleaseInfo {
        id: digest.short(),
        input_digest: digest.to_string(),
        ..ReleaseInfo::default()
    };
    Desired {
        objects: objects.collect(),
        release,
        ..Desired::default()
    }
}

pub struct Set {
    pub target: Target,
    policy: Policy,
    desired: Desired,
}

impl Set {
    pub fn edit_policy(&mut self, edit: impl FnOnce(&mut Policy)) {
        edit(&mut self.policy);
        self.target.set_policy(self.policy.clone().into());
    }

    pub fn approve(&mut self, report: &Report) {
        let id = report.hold.as_ref().expect("a hold").id.clone();
        self.edit_policy(|policy| policy.approvals = Approvals::Ids([id].into()));
    }

    pub async fn try_sync(&mut self, manifests: &[Value]) -> Report {
        // As a build does, it keeps the objects that have not changed.
        let (old, mut new) = (std::mem::take(&mut self.desired), release(manifests));
        let objects = new.objects.iter().enumerate().map(|(index, object)| {
            let same = old.objects.get(index).filter(|it| *it == object);
            same.unwrap_or(object).clone()
        });
        new.objects = objects.collect();
        self.desired = new;
        self.sync_again().await
    }

    pub async fn sync_again(&mut self) -> Report {
        self.target
            .sync(&self.desired, &CancellationToken::new())
            .await
    }

    /// A sync that must succeed.
    pub async fn sync(&mut self, manifests: &[Value]) -> Report {
        let report = self.try_sync(manifests).await;
        assert!(
            report.complete && report.errors.is_empty(),
            "{:#?}",
            report.errors
        );
        report
    }

    pub async fn remove(&mut self, removal: RemovalMode) -> Report {
        self.target.remove(removal, &CancellationToken::new()).await
    }

    /// Waits until the target asks for this, with no timer of the test's.
    pub async fn until(&mut self, wanted: WakeCause) {
        let asked = async { while self.target.changed().await != wanted {} };
        tokio::time::timeout(DEADLINE, asked)
            .await
            .unwrap_or_else(|_| panic!("no {wanted:?} came"));
    }

    /// Waits until the target suspects drift, and repairs it.
    pub async fn repair(&mut self) -> Report {
        self.until(WakeCause::Drift).await;
        self.target
            .repair(&self.desired.objects, &CancellationToken::new())
            .await
    }

    pub async fn until_ready(&mut self) {
        while !self.target.health().is_ready() {
            self.until(WakeCause::Health).await;
        }
    }

    /// Makes sure that the watch on ConfigMaps has passed all earlier edits, by editing the member
    /// `canary` and repairing it. Returns all that was repaired on the way.
    pub async fn flush(&mut self, site: &Site) -> Vec<String> {
        site.edit(
            "vandal",
            "ConfigMap",
            "canary",
            &json!({"data": {"value": "edited"}}),
        )
        .await;
        let mut repaired = Vec::new();
        while !repaired.iter().any(|name| name == "canary") {
            repaired.extend(
                self.repair()
                    .await
                    .drift
                    .into_iter()
                    .map(|drift| drift.key.name.clone()),
            );
        }
        repaired
    }
}

/// What a report changed, in kubectl's words, sorted.
pub fn changes(report: &Report) -> Vec<String> {
    let mut lines: Vec<_> = report.changes().map(ToString::to_string).collect();
    lines.sort();
    lines
}

/// Why the one object that a report kept is kept.
pub fn kept(report: &Report) -> &str {
    let kept: Vec<_> = report
        .outcomes
        .iter()
        .filter(|outcome| outcome.action == Action::Kept)
        .collect();
    assert_eq!(kept.len(), 1, "{report:#?}");
    kept[0].note.as_deref().unwrap()
}

/// The text of a report's one error, which must have this reason.
#[track_caller]
pub fn only_error(report: &Report, reason: Reason) -> String {
    let reasons: Vec<_> = report
        .errors
        .iter()
        .map(lockstep_sync::Error::reason)
        .collect();
    assert_eq!(reasons, [reason], "{report:#?}");
    report.errors[0].to_string()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
