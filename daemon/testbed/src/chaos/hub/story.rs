//! What is published for a hub's sets, and the webhook that finds the flaws in it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use axum::{Json, Router, extract::State, routing::post};
use fastrand::Rng;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    history::Verdict,
    jobs::FAILING_JOB,
    release::{self, COMMIT, Release},
};
use crate::{HttpServer, Registry, Repository, manifest};

/// Enough for the inventory to have a chunk.
pub(super) const BULK: usize = 520;
/// How many of them give way at a time: within the prune budget, and too many for the journal.
const BULK_REPLACED: usize = 255;
/// How the value begins that is written into a Secret. In base64 it has no padding.
pub(super) const LITERAL: &str = "written-in-commit-";
const IMAGE: &str = "web";

/// What is wrong with a commit or an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Flaw {
    /// The checks of this wave fail it.
    FailsIn(&'static str),
    /// The server rejects it, and quotes the password as it does.
    Invalid,
    /// The Job of this name fails.
    FailsJob(&'static str),
}

/// What the webhook knows, and what it has said.
#[derive(Debug, Default)]
struct Catalogue {
    commits: Vec<Option<Flaw>>,
    images: Vec<Option<Flaw>>,
    /// The number of the commit to `shop` that each revision has.
    revisions: HashMap<String, usize>,
    verdicts: Vec<Verdict>,
}

#[derive(Debug)]
pub(super) struct Story {
    rng: Rng,
    pub(super) repository: Repository,
    registry: Registry,
    pub(super) checker: HttpServer,
    catalogue: Arc<Mutex<Catalogue>>,
    /// The claims that `shop` declares.
    pub(super) claims: BTreeSet<String>,
    /// The number of the first member of `bulk`.
    first_of_bulk: usize,
    /// The folders that sets are generated from.
    pub(super) apps: BTreeSet<String>,
    /// The newest.
    pub(super) revision: String,
}

impl Story {
    /// Publishes a first, sound release.
    pub(super) async fn begin(rng: Rng) -> Self {
        let catalogue = Arc::<Mutex<Catalogue>>::default();
        let checks = Router::new().route("/", post(check));
        let mut story = Self {
            rng,
            repository: Repository::start(),
            registry: Registry::start().await,
            checker: HttpServer::start(checks.with_state(Arc::clone(&catalogue))),
            catalogue,
            claims: ["data".to_owned()].into(),
            first_of_bulk: 0,
            apps: BTreeSet::new(),
            revision: String::new(),
        };
        story.write_bulk();
        story.add_app("app-a".to_owned());
        story.add_app("app-b".to_owned());
        story.push_image(None).await;
        story.commit(None);
        story
    }

    pub(super) fn image(&self) -> String {
        self.registry.image(IMAGE)
    }

    pub(super) fn newest(&self) -> Release {
        let catalogue = self.catalogue.lock();
        Release {
            commit: catalogue.commits.len() - 1,
            image: catalogue.images.len() - 1,
        }
    }

    pub(super) fn is_sound(&self, release: Release) -> bool {
        self.catalogue.lock().flaws(release).next().is_none()
    }

    pub(super) fn verdicts(&self) -> Vec<Verdict> {
        self.catalogue.lock().verdicts.clone()
    }

    /// Publishes a new release, of which two in five have a flaw of its own.
    pub(super) async fn wander(&mut self) {
        if self.rng.u8(..5) == 0 {
            self.first_of_bulk = BULK_REPLACED - self.first_of_bulk;
            self.write_bulk();
            self.commit_sound();
        }
        match self.rng.u8(..15) {
            0 => self.commit(Some(Flaw::FailsIn("canary"))),
            1 => self.commit(Some(Flaw::FailsIn("prod"))),
            2 => self.commit(Some(Flaw::Invalid)),
            3 => self.push_image(Some(Flaw::FailsIn("canary"))).await,
            4..7 => self.push_image(None).await,
            7..9 => {
                self.claims.pop_first();
                self.claims.insert(format!("data-{}", self.newest().commit));
                self.commit_sound();
            }
            9 => self.commit(Some(Flaw::FailsJob("migrate"))),
            10 => self.commit(Some(Flaw::FailsJob("smoke"))),
            _ => self.commit_sound(),
        }
    }

    /// Publishes what it takes for the newest release to be sound.
    pub(super) async fn mend(&mut self) {
        let is_flawed = |flaws: &[Option<Flaw>]| flaws.last().is_some_and(Option::is_some);
        if is_flawed(&self.catalogue.lock().images) {
            self.push_image(None).await;
        }
        if is_flawed(&self.catalogue.lock().commits) {
            self.commit_sound();
        }
    }

    pub(super) fn commit_sound(&mut self) {
        self.commit(None);
    }

    /// Commits to `shop` and to `bulk`, which has a workload beside that which never gets ready.
    pub(super) fn commit_beside_stuck_workload(&mut self) {
        let metadata = json!({"namespace": null, "annotations": {"lockstep.dev/timeout": "5s"}});
        let stuck = manifest::deployment("", "stuck", "example.com/stuck", 1);
        let stuck = manifest::merged(stuck, &json!({"metadata": metadata}));
        self.write("bulk/storm", &[stuck, settings("tick", &self.revision)]);
        self.commit_sound();
    }

    pub(super) fn remove_stuck_workload(&mut self) {
        self.repository.remove("bulk/storm");
        self.commit_sound();
    }

    /// The names that `bulk` declares, in order.
    pub(super) fn bulk(&self) -> impl Iterator<Item = String> + use<> {
        (self.first_of_bulk..).take(BULK).map(bulk_name)
    }

    pub(super) fn commit_invalid(&mut self) {
        self.commit(Some(Flaw::Invalid));
    }

    /// Lets the oldest generated set give way to a new one.
    pub(super) fn replace_app(&mut self) {
        let old = self.apps.pop_first().expect("there are always two");
        self.repository.remove(format!("apps/{old}"));
        let last = self.apps.last().expect("there are always two");
        self.add_app(format!("{last}b"));
        self.publish();
    }

    fn write_bulk(&self) {
        let members: Vec<_> = self.bulk().map(|name| settings(&name, "")).collect();
        self.write("bulk", &members);
    }

    fn add_app(&mut self, name: String) {
        self.write(&format!("apps/{name}"), &[settings(&name, "")]);
        self.apps.insert(name);
    }

    async fn push_image(&mut self, flaw: Option<Flaw>) {
        let tag = release::tag_of(self.catalogue.lock().images.len());
        self.catalogue.lock().images.push(flaw);
        let layer = [("version", tag.as_str())];
        self.registry.push_image(IMAGE, &tag, &[&layer]).await;
    }

    fn commit(&mut self, flaw: Option<Flaw>) {
        self.catalogue.lock().commits.push(flaw);
        let commit = self.newest().commit;
        let mut template = json!({
            "metadata": {"annotations": {COMMIT: commit.to_string()}},
            "spec": {"containers": [{"name": "main", "image": self.image()}]},
        });
        if let Some(Flaw::FailsJob(name)) = flaw {
            template["metadata"]["annotations"][FAILING_JOB] = name.into();
        }
        let web = manifest::merged(
            manifest::deployment("", "web", "", 0),
            &json!({"metadata": {"namespace": null}, "spec": {"template": template}}),
        );
        let mut smoke = job("smoke", &template);
        smoke["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "PostSync"});
        let mut objects = vec![
            web,
            smoke,
            login(commit),
            settings("settings", "${vars.password}"),
        ];
        objects.extend(self.claims.iter().map(|name| claim(name)));
        if flaw == Some(Flaw::Invalid) {
            objects[0]["metadata"]["labels"] = json!({"login": "${vars.password}!"});
        }
        self.write("shop", &objects);
        self.write("migrate", &[job("migrate", &template)]);
        self.publish();
    }

    fn write(&self, folder: &str, objects: &[Value]) {
        let path = format!("{folder}/objects.yaml");
        self.repository.write(path, manifest::print(objects));
    }

    fn publish(&mut self) {
        self.revision = self.repository.commit("Edit the objects");
        let commit = self.newest().commit;
        let revisions = &mut self.catalogue.lock().revisions;
        revisions.insert(self.revision.clone(), commit);
    }
}

impl Catalogue {
    fn flaws(&self, release: Release) -> impl Iterator<Item = Flaw> {
        let flaws = [self.commits[release.commit], self.images[release.image]];
        flaws.into_iter().flatten()
    }

    fn judge(&mut self, question: &Value) -> Option<bool> {
        let release = Release {
            commit: *self.revisions.get(question["revision"].as_str()?)?,
            image: release::image_of(question["images"][0]["tag"].as_str()?)?,
        };
        let wave = question["wave"].as_str()?;
        let fails = |flaw| matches!(flaw, Flaw::FailsIn(there) if there == wave);
        let passes = !self.flaws(release).any(fails);
        self.verdicts.push(Verdict {
            at: Timestamp::now(),
            release,
            is_of_canary: wave == "canary",
            passes,
        });
        Some(passes)
    }
}

/// An answer with no verdict is inconclusive.
async fn check(
    State(catalogue): State<Arc<Mutex<Catalogue>>>,
    Json(question): Json<Value>,
) -> Json<Value> {
    Json(json!({"pass": catalogue.lock().judge(&question)}))
}

pub(super) fn bulk_name(number: usize) -> String {
    format!("bulk-{number:03}")
}

pub(super) fn settings(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

/// Its class binds a claim only for a pod, so it is ready as it is.
pub(super) fn claim(name: &str) -> Value {
    let resources = json!({"requests": {"storage": "1Gi"}});
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name},
        "spec": {"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": resources},
    })
}

fn login(commit: usize) -> Value {
    let values = json!({"password": "${vars.password}", "key": format!("{LITERAL}{commit}")});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": values})
}

fn job(name: &str, template: &Value) -> Value {
    let template = manifest::merged(
        template.clone(),
        &json!({"spec": {"restartPolicy": "Never"}}),
    );
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "ttlSecondsAfterFinished": 1, "template": template},
    })
}
