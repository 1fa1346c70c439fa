//! One set on one cluster, in a take-over.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt as _, TryStreamExt as _, stream};
use lockstep_api::{FleetPolicy, NamespacedName, RootSyncSet, listed};
use lockstep_import::{OldName, trackers};
use lockstep_model::{ObjectKey, Policy};
use lockstep_release::{Comparison, Deployer, ReleaseBuilder, set_id};
use lockstep_review::diff::{Inputs, PARALLEL};
use lockstep_specs::SelectedCluster;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::cli::{Error, direct::tell, fleet::Fleet, output};

pub(super) struct Target {
    pub(super) set: NamespacedName,
    cluster: String,
    policy: Arc<Policy>,
    deployer: Deployer,
    comparison: Comparison,
    /// The `metadata` of the members as they were found.
    before: BTreeMap<ObjectKey, Value>,
    pub(super) obstacles: Vec<String>,
}

impl Target {
    /// `old` are the objects that the members may belong to. Writes nothing.
    pub(super) async fn compare(
        fleet: &Fleet,
        builder: &ReleaseBuilder,
        (set, inputs): (&RootSyncSet, &Inputs),
        SelectedCluster {
            cluster: spec,
            granted_as,
        }: SelectedCluster<'_>,
        old: &[OldName],
    ) -> Result<Self, Error> {
        let (name, cluster) = (&spec.metadata.name, fleet.connect(spec).await?);
        let built = inputs
            .build(builder, (set, &fleet.specs.data), spec, Some(&cluster))
            .await?;
        let policy = set.policy(
            name,
            granted_as,
            &built.objects.namespace,
            &FleetPolicy::default(),
        );
        // Those that have not ended are an obstacle.
        let policy = Arc::new(Policy {
            paused: Vec::new(),
            ..policy
        });
        let mut deployer =
            Deployer::open(&cluster, set_id(&set.key()), policy.clone(), None).await?;
        let comparison = deployer.compare(&built, &policy).await?;
        let mut target = Self {
            set: set.key(),
            cluster: name.clone(),
            policy,
            deployer,
            comparison,
            before: BTreeMap::new(),
            obstacles: Vec::new(),
        };
        target.before = target.read_members().await?;
        // Several charts may bring one CRD, which stays with the first.
        let own = target
            .before
            .iter()
            .filter(|(key, _)| key.kind.kind != "CustomResourceDefinition");
        let own: Vec<_> = own
            .map(|(_, metadata)| json!({"metadata": metadata}))
            .collect();
        let live = fleet.live(spec).await?;
        let others = trackers(&live, &own, old)
            .await?
            .into_iter()
            .chain(target.other_sets(&own));
        target.obstacles = others
            .map(|other| format!("{name}: an object of the set also belongs to {other}"))
            .collect();
        let now = jiff::Timestamp::now();
        let mut pauses = set.spec.pauses.iter().filter(|it| it.until > now);
        if set.spec.paused || spec.spec.paused || pauses.any(|it| it.is_on(name)) {
            target.obstacles.push(format!(
                "{name}: set {} or the cluster is paused",
                target.set
            ));
        }
        Ok(target)
    }

    fn other_sets(&self, objects: &[Value]) -> Option<String> {
        let is_foreign = |it: &&Value| self.deployer.target().is_of_other_set(it);
        let names = objects
            .iter()
            .filter(is_foreign)
            .filter_map(|it| it["metadata"]["name"].as_str());
        let names: Vec<_> = names.collect();
        (!names.is_empty()).then(|| format!("another set: {}", listed(names, ", ")))
    }

    pub(super) fn digest(&self) -> &str {
        self.comparison.release.digest()
    }

    pub(super) fn differences(&self) -> impl Iterator<Item = String> {
        self.comparison
            .differences
            .iter()
            .map(|line| format!("{}: {line}", self.cluster))
    }

    /// The `metadata` of the members that are on the cluster.
    pub(super) fn members(&self) -> impl Iterator<Item = &Value> {
        self.before.values()
    }

    /// Whether the release has the object `key`, as a member or a hook.
    pub(super) fn declares(&self, key: &ObjectKey) -> bool {
        let release = &self.comparison.release;
        let mut all = release.objects.members.iter().chain(release.non_members());
        all.any(|it| it.is(key, &release.objects.namespace))
    }

    /// Makes the objects members of the release `id`, and checks that they are the same ones.
    pub(super) async fn adopt(&mut self, id: &str) -> Result<(), Error> {
        let release = &self.comparison.release;
        let report = self
            .deployer
            .adopt(id, release, &self.policy, &CancellationToken::new())
            .await;
        tell::problems(&report, &release.objects.secrets);
        if !report.complete {
            return Err(Error::failed(format!(
                "{}: not all objects were adopted; mend that, and repeat the command",
                self.cluster
            )));
        }
        let after = self.read_members().await?;
        let is_replaced = |(key, before): &(&ObjectKey, &Value)| {
            after.get(*key).is_none_or(|it| it["uid"] != before["uid"])
        };
        let replaced: Vec<_> = self
            .before
            .iter()
            .filter(is_replaced)
            .map(|(key, _)| key)
            .collect();
        if !replaced.is_empty() {
            let replaced = listed(replaced, ", ");
            return Err(Error::failed(format!(
                "{}: these were deleted or replaced meanwhile: {replaced}; look at them, and repeat the command",
                self.cluster
            )));
        }
        output::print_line(format_args!(
            "{}: {} adopted, with the same UIDs",
            self.cluster,
            lockstep_status::explain::counted(self.before.len(), "object")
        ))
    }

    async fn read_members(&self) -> Result<BTreeMap<ObjectKey, Value>, Error> {
        let (objects, mut reader) = (
            &self.comparison.release.objects,
            self.deployer.target().reader(&self.policy),
        );
        reader.set_namespace(&objects.namespace);
        let read = async |object: &lockstep_sync::Object| {
            let live = reader.live(object).await?;
            Ok::<_, Error>(live.map(|mut it| (object.key().clone(), it["metadata"].take())))
        };
        let found: Vec<_> = stream::iter(objects.members.iter())
            .map(read)
            .buffered(PARALLEL)
            .try_collect()
            .await?;
        Ok(found.into_iter().flatten().collect())
    }
}
