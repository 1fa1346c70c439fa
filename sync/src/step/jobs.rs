//! The Jobs and Pods that the runs of a plan have started. Their labels say so, which outlasts a
//! restart, a timeout and a lost inventory.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    Cluster, Object, ObjectKey, Policy, Result, SetId, ShortDigest,
    client::{ApiError, Client, Request},
    escape::escape,
    object::{
        ttl,
        well_known::{JOB, POD},
    },
};

const PLAN: &str = "lockstep.dev/plan-id";
const RUN: &str = "lockstep.dev/run-id";

/// The Jobs and Pods of one plan of one set.
#[derive(Debug, Clone, Copy)]
pub struct PlanJobs<'a> {
    /// The cluster.
    pub cluster: &'a Cluster,
    /// The set.
    pub set: &'a SetId,
    /// That set's account, scope, default namespace and health rules.
    pub policy: &'a Policy,
    /// The plan's name. Those that agree up to a colon, as a chart's hooks do, count as one.
    pub plan: &'a str,
}

/// A Job or a Pod, as it was listed.
struct Listed {
    key: ObjectKey,
    path: String,
    object: Value,
}

pub(super) fn is_job(key: &ObjectKey) -> bool {
    matches!(key.kind.as_pair(), JOB | POD)
}

impl PlanJobs<'_> {
    /// The namespaces of the Jobs and Pods among `objects`.
    pub fn namespaces<'o>(&self, objects: impl Iterator<Item = &'o Object>) -> Vec<String> {
        let jobs = objects.map(Object::key).filter(|key| is_job(key));
        let namespaces = jobs.map(|key| key.namespace.as_ref().unwrap_or(&self.policy.namespace));
        let distinct: BTreeSet<_> = namespaces.collect();
        distinct.into_iter().cloned().collect()
    }

    /// Whether one that `run` has started is at work, or may be for all that can be found out.
    pub async fn is_at_work(&self, run: &str, namespaces: &[String]) -> bool {
        let Ok(listed) = self.list(&format!("{RUN}={}", id(run)), namespaces).await else {
            return true;
        };
        !matches!(self.first_at_work(&listed).await, Ok(None))
    }

    /// Deletes those that have not finished, whichever run has started them.
    pub async fn stop(&self, namespaces: &[String]) -> Result<()> {
        let stop = async {
            self.delete_unfinished(&self.list(RUN, namespaces).await?)
                .await
        };
        let stopped = stop.await;
        stopped.map_err(|error| error.during("stop the plan's Jobs and Pods"))
    }

    /// Gives the Jobs their TTL, once the outcome of their run is recorded.
    pub async fn let_expire(&self, namespaces: &[String]) -> Result<()> {
        let grant = async {
            for Listed { path, object, .. } in self.list(RUN, namespaces).await? {
                if let (Some(seconds), Some(uid)) =
                    (ttl::withheld(&object), object["metadata"]["uid"].as_str())
                {
                    let request = Request::merge_patch(path, &ttl::grant(uid, seconds));
                    if let Err(error) = self.client().send(&request).await
                        && !error.is_object_missing()
                    {
                        return Err(error);
                    }
                }
            }
            Ok(())
        };
        grant
            .await
            .map_err(|error| error.during("set the TTL of the plan's Jobs"))
    }

    /// One that another run than `run` has started, and that is at work. If there is none, those that
    /// have yet to start are deleted, so that they never do.
    pub(super) async fn clear_earlier(
        &self,
        run: &str,
        namespaces: &[String],
    ) -> Result<Option<ObjectKey>, ApiError> {
        let mut listed = self
            .list(&format!("{RUN}!={}", id(run)), namespaces)
            .await?;
        listed.retain(|it| !is_endless(&it.object));
        let busy = self.first_at_work(&listed).await?;
        if busy.is_none() {
            self.delete_unfinished(&listed).await?;
        }
        Ok(busy)
    }

    pub(super) fn label(&self, manifest: &mut Value, run: &str) {
        let labels = &mut manifest["metadata"]["labels"];
        (labels[PLAN], labels[RUN]) = (self.id().into(), id(run).into());
    }

    /// Whether a run has started `live`, so that [`Self::stop`] would find it.
    pub(super) fn has_started(&self, live: &Value) -> bool {
        live["metadata"]["labels"][PLAN] == *self.id()
    }

    fn id(&self) -> String {
        let set = self.set.label(&self.cluster.bounds().inventory_namespace);
        let family = self.plan.split_inclusive(':').next().unwrap_or_default();
        id(&format!("{set} {family}"))
    }

    fn client(&self) -> Client {
        self.cluster.client().acting_as(self.policy.account.clone())
    }

    async fn first_at_work(&self, listed: &[Listed]) -> Result<Option<ObjectKey>, ApiError> {
        for Listed { key, object, .. } in listed {
            if is_at_work(&self.client(), key, object).await? {
                return Ok(Some(key.clone()));
            }
        }
        Ok(None)
    }

    async fn delete_unfinished(&self, listed: &[Listed]) -> Result<(), ApiError> {
        for Listed { path, object, .. } in listed {
            let request = Request::delete(path.clone(), &json!({"uid": object["metadata"]["uid"]}));
            if !is_finished(object)
                && let Err(error) = self.client().send(&request).await
                && !error.is_object_missing()
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// An account may lack the right to list one of the two kinds, which its plans then do not use.
    async fn list(&self, selector: &str, namespaces: &[String]) -> Result<Vec<Listed>, ApiError> {
        let (selector, mut listed) = (format!("{PLAN}={},{selector}", self.id()), Vec::new());
        for namespace in namespaces {
            for (kind, root, plural) in [(JOB, "/apis/batch/v1", "jobs"), (POD, "/api/v1", "pods")]
            {
                let collection = format!("{root}/namespaces/{}/{plural}", escape(namespace));
                let request = Request::list(collection.clone()).query("labelSelector", &selector);
                let objects = match self.client().list_all(request, |object| object).await {
                    Err(error) if error.code() == Some(403) => continue,
                    answer => answer?.0,
                };
                listed.extend(objects.into_iter().filter_map(|object| {
                    let name = object["metadata"]["name"].as_str()?;
                    let key = ObjectKey::new(kind, Some(namespace), name);
                    let path = format!("{collection}/{}", escape(name));
                    Some(Listed { key, path, object })
                }));
            }
        }
        Ok(listed)
    }
}

fn id(text: &str) -> String {
    ShortDigest::of_bytes(text.as_bytes()).short()
}

pub(super) fn is_finished(live: &Value) -> bool {
    let status = &live["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"))
        || conditions.any(|it| {
            matches!(it["type"].as_str(), Some("Complete" | "Failed")) && it["status"] == "True"
        })
}

fn is_endless(pod: &Value) -> bool {
    pod["spec"]["restartPolicy"] == "Always"
}

/// Whether the Job or Pod has begun its work and can go on with it, also between two containers or
/// two tries.
pub(super) async fn is_at_work(
    client: &Client,
    key: &ObjectKey,
    live: &Value,
) -> Result<bool, ApiError> {
    if is_finished(live) || is_endless(live) {
        return Ok(false);
    }
    if key.kind.as_pair() == POD {
        return Ok(PodProgress::of(live).is_at_work());
    }
    let counts = |name| live["status"][name].as_u64().is_some_and(|it| it > 0);
    if counts("ready") {
        return Ok(true);
    }
    let namespace = escape(key.namespace.as_deref().unwrap_or_default());
    let uid = live["metadata"]["uid"].as_str().unwrap_or_default();
    let request = Request::list(format!("/api/v1/namespaces/{namespace}/pods")).query(
        "labelSelector",
        &format!("batch.kubernetes.io/controller-uid={uid}"),
    );
    match client.list_all(request, |pod| PodProgress::of(&pod)).await {
        Ok((pods, _)) => Ok(pods.into_iter().max().is_some_and(PodProgress::is_at_work)),
        Err(error) if error.code() == Some(403) => Ok(counts("succeeded") || counts("failed")),
        Err(error) => Err(error),
    }
}

/// How far a pod is. Of a Job's pods, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PodProgress {
    NotStarted,
    Started,
    /// A container cannot start, as for a mistyped image.
    Stuck,
    Running,
}

impl PodProgress {
    fn of(pod: &Value) -> Self {
        const STUCK: [&str; 4] = [
            "CreateContainerConfigError",
            "ErrImagePull",
            "ImagePullBackOff",
            "InvalidImageName",
        ];
        let containers = |list: &str| pod["status"][list].as_array().into_iter().flatten();
        let all = || containers("initContainerStatuses").chain(containers("containerStatuses"));
        let is_stuck = |it: &Value| {
            STUCK
                .iter()
                .any(|&why| it["state"]["waiting"]["reason"] == why)
        };
        let has_started = |it: &Value| {
            let (state, last) = (&it["state"], &it["lastState"]);
            [&state["running"], &state["terminated"], &last["terminated"]]
                .into_iter()
                .any(Value::is_object)
        };
        if containers("containerStatuses").any(|it| it["state"]["running"].is_object()) {
            Self::Running
        } else if all().any(is_stuck) {
            Self::Stuck
        } else if all().any(has_started) {
            Self::Started
        } else {
            Self::NotStarted
        }
    }

    fn is_at_work(self) -> bool {
        matches!(self, Self::Started | Self::Running)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_at_work_from_its_first_container_on_unless_one_cannot_start() {
        let waiting = |reason| json!({"waiting": {"reason": reason}});
        let (running, ended) = (json!({"running": {}}), json!({"terminated": {}}));
        for (init, main, is_at_work) in [
            (
                &waiting("PodInitializing"),
                &waiting("PodInitializing"),
                false,
            ),
            (&running, &waiting("PodInitializing"), true),
            (&ended, &waiting("PodInitializing"), true),
            (&ended, &waiting("ImagePullBackOff"), false),
            (&ended, &running, true),
            (&ended, &ended, true),
        ] {
            let status = json!({"initContainerStatuses": [{"state": init}], "containerStatuses": [{"state": main}]});
            let progress = PodProgress::of(&json!({"status": status}));
            assert_eq!(progress.is_at_work(), is_at_work, "{status}");
        }
    }
}
