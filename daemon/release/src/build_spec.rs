//! All that is needed, beside a snapshot, to build a target's objects now or later.

use std::{collections::BTreeMap, fmt, sync::Arc};

use lockstep_api::{
    Build, Data, DataKind, DataRef, DataStore, Label, LookupError, NamespacedName, Period, Reason,
    RootSyncSet, TargetCluster,
};
use lockstep_model::ResolvedImage;
use lockstep_render::{
    Keys, Secrets, Values, parse_value, parse_values,
    variables::{self, Variables},
};

use crate::error::BuildError;

/// What one set builds for one cluster. It holds copies of the variables and values that the set
/// refers to, so it builds the same after they change, and is only stored sealed.
#[derive(Clone, PartialEq, Eq)]
pub struct BuildSpec {
    pub(crate) set: Arc<SetSpec>,
    pub(crate) cluster: Arc<ClusterVariables>,
    /// `apply.namespace` for this cluster; as written, if a variable in it has no value.
    pub(crate) namespace: String,
}

/// What is the same for all clusters of a set.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SetSpec {
    pub(crate) key: NamespacedName,
    pub(crate) build: Build,
    pub(crate) namespace: String,
    /// How often remote bases and charts are polled.
    pub(crate) interval: Period,
    /// The paths of plan steps, which are no part of the set's ordinary objects.
    pub(crate) plan_paths: Vec<String>,
    pub(crate) vars_from: BTreeMap<String, CopiedValue<String>>,
    /// One for each of `build.helm.valuesFrom`. That for a `targetPath` has the path as its only key.
    pub(crate) values_from: Vec<CopiedValue<Values>>,
    /// What the images that are followed, here or in the set that this one follows, were resolved to.
    pub(crate) images: Vec<ResolvedImage>,
    /// What the command line has decrypted into `build`. Such a spec is never built again.
    pub(crate) decrypted: Secrets,
    /// Whether encrypted files are read as they are. Such a build is only looked at.
    pub(crate) keeps_ciphertext: bool,
}

/// Something that was read from a Secret or a ConfigMap.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct CopiedValue<T> {
    pub(crate) value: T,
    pub(crate) secret: bool,
}

/// What a build may know of the cluster that it is for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ClusterVariables {
    /// The cluster's name, if it has one.
    pub name: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its variables, which win over the set's.
    pub vars: BTreeMap<String, String>,
}

impl From<&TargetCluster> for ClusterVariables {
    fn from(cluster: &TargetCluster) -> Self {
        Self {
            name: Some(cluster.metadata.name.clone()),
            labels: cluster.metadata.labels.clone(),
            vars: cluster.spec.vars.clone(),
        }
    }
}

impl BuildSpec {
    /// The spec of `set` for `cluster`.
    pub fn resolve(
        set: &RootSyncSet,
        cluster: &TargetCluster,
        store: &DataStore,
    ) -> Result<Self, BuildError> {
        Self::resolver(set, store)(cluster)
    }

    /// Gives the specs of `set` for many clusters. They share what is the same for all.
    pub fn resolver(
        set: &RootSyncSet,
        store: &DataStore,
    ) -> impl Fn(&TargetCluster) -> Result<Self, BuildError> + use<> {
        let steps = set
            .spec
            .plans
            .iter()
            .flat_map(|plan| &plan.phases)
            .flat_map(|phase| &phase.steps);
        let mut part = SetSpec::new(set.key(), set.spec.build.clone(), &set.spec.apply.namespace);
        part.interval = set.spec.source.interval;
        part.plan_paths = steps.map(|step| step.path.to_string()).collect();
        let part = part.copy_references(store).map(|()| Arc::new(part));
        move |cluster| {
            let spec = Self::new(part.clone()?, Arc::new(cluster.into()));
            spec.resolve_namespace()?;
            Ok(spec)
        }
    }

    /// A spec from the command line, for the set `default/NAME`.
    pub fn standalone(
        name: &str,
        build: Build,
        namespace: &str,
        cluster: ClusterVariables,
    ) -> Self {
        Self::new(
            Arc::new(SetSpec::new(
                NamespacedName::new("default", name),
                build,
                namespace,
            )),
            cluster.into(),
        )
    }

    /// Has its builds mask `decrypted`, as they do what they decrypt themselves.
    #[must_use]
    pub fn masking(mut self, decrypted: Secrets) -> Self {
        Arc::make_mut(&mut self.set).decrypted = decrypted;
        self
    }

    /// For an import, which reads objects and applies none: it needs no keys.
    #[must_use]
    pub fn keeping_ciphertext(mut self) -> Self {
        Arc::make_mut(&mut self.set).keeps_ciphertext = true;
        self
    }

    fn new(set: Arc<SetSpec>, cluster: Arc<ClusterVariables>) -> Self {
        let mut spec = Self {
            namespace: set.namespace.clone(),
            set,
            cluster,
        };
        if let Ok(namespace) = spec.resolve_namespace() {
            spec.namespace = namespace;
        }
        spec
    }

    /// Gives the specs of one set these `images`, but for those that they fix themselves. Specs that shared what is the
    /// same for all clusters still do.
    pub fn with_images(images: &[ResolvedImage]) -> impl FnMut(&Self) -> Self {
        let mut shared = None::<Arc<SetSpec>>;
        move |spec| {
            if images.is_empty() {
                return spec.clone();
            }
            let set = shared.get_or_insert_with(|| {
                let mut set = SetSpec::clone(&spec.set);
                let is_fixed = |name: &str| {
                    set.build
                        .images
                        .iter()
                        .any(|it| *it.name == *name && it.is_fixed())
                };
                set.images = images
                    .iter()
                    .filter(|it| !is_fixed(&it.name))
                    .cloned()
                    .collect();
                Arc::new(set)
            });
            Self {
                set: Arc::clone(set),
                ..spec.clone()
            }
        }
    }

    /// What its followed images were resolved to.
    pub fn images(&self) -> &[ResolvedImage] {
        &self.set.images
    }

    /// Those, and the ones that it fixes: what a set that follows is to take.
    pub fn promoted_images(&self) -> Vec<ResolvedImage> {
        self.images()
            .iter()
            .cloned()
            .chain(self.set.build.fixed_images())
            .collect()
    }

    /// The same set's spec for another cluster.
    pub fn for_cluster(&self, cluster: &TargetCluster) -> Self {
        Self::new(Arc::clone(&self.set), Arc::new(cluster.into()))
    }

    /// The same set's spec for the cluster of `other`, with the labels and variables it had then.
    pub fn for_cluster_of(&self, other: &Self) -> Self {
        Self::new(Arc::clone(&self.set), other.cluster.clone())
    }

    /// The spec for another path from the root of the same source, such as a plan step's. It keeps
    /// the variables, the keys, the namespace and the images, and drops what is written for the
    /// set's own objects: the chart, the components, the patches and the replicas.
    pub fn at_path(&self, path: &str) -> Self {
        let mut part = SetSpec::clone(&self.set);
        part.build = Build {
            path: path.to_owned(),
            helm: None,
            components: Vec::new(),
            patches: Vec::new(),
            replicas: Vec::new(),
            ..part.build
        };
        part.plan_paths.clear();
        part.values_from.clear();
        Self::new(Arc::new(part), self.cluster.clone())
    }

    /// The namespace of objects that name none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The value of `${vars.KEY}`. It may be from a Secret, so compare it and do not show it.
    pub fn var(&self, key: &str) -> Option<&str> {
        let copied = || self.set.vars_from.get(key).map(|copied| &copied.value);
        self.cluster
            .vars
            .get(key)
            .or_else(|| self.set.build.vars.get(key))
            .or_else(copied)
            .map(String::as_str)
    }

    pub(crate) fn runs_tests(&self) -> bool {
        self.set
            .build
            .helm
            .as_ref()
            .is_some_and(|helm| helm.run_tests)
    }

    pub(crate) fn resolve_namespace(&self) -> Result<String, BuildError> {
        let namespace = self.fill("apply.namespace", &self.set.namespace)?;
        match namespace.parse::<Label>() {
            Ok(_) => Ok(namespace),
            Err(error) => Err(BuildError::new(
                Reason::InvalidNamespace,
                format!("apply.namespace: {error}"),
            )
            .redacted(&self.secrets())),
        }
    }

    /// The text of a field of the spec, with its variables replaced.
    pub(crate) fn fill(&self, field: &str, text: &str) -> Result<String, BuildError> {
        variables::replace_in_text(text, self).map_err(|error| BuildError::in_field(field, error))
    }

    /// What it has copied from Secrets and encrypted files.
    pub(crate) fn secrets(&self) -> Secrets {
        let mut secrets = self.set.decrypted.clone();
        for var in self.set.vars_from.values().filter(|var| var.secret) {
            secrets.add(&var.value);
        }
        for values in self.set.values_from.iter().filter(|values| values.secret) {
            values
                .value
                .values()
                .for_each(|value| secrets.add_leaves(value));
        }
        secrets
    }
}

impl Variables for BuildSpec {
    fn get(&self, name: &str) -> Option<&str> {
        match (
            name.strip_prefix("vars."),
            name.strip_prefix("cluster.labels."),
        ) {
            (Some(key), _) => self.var(key),
            (_, Some(key)) => self.cluster.labels.get(key).map(String::as_str),
            (None, None) => self.cluster.name.as_deref(),
        }
    }
}

impl SetSpec {
    fn new(key: NamespacedName, build: Build, namespace: &str) -> Self {
        Self {
            key,
            build,
            namespace: namespace.to_owned(),
            interval: Period::from_secs(60),
            plan_paths: Vec::new(),
            vars_from: BTreeMap::new(),
            values_from: Vec::new(),
            images: Vec::new(),
            decrypted: Secrets::default(),
            keeps_ciphertext: false,
        }
    }

    fn copy_references(&mut self, store: &DataStore) -> Result<(), BuildError> {
        for from in &self.build.vars_from {
            let data = match look_up(store, &self.key.namespace, &from.data, |it| &it.name) {
                Err(_) if from.optional => continue,
                found => found?,
            };
            for (key, _) in data.entries() {
                self.vars_from.insert(
                    key.to_owned(),
                    CopiedValue::from(data, data.text(key)?.to_owned()),
                );
            }
        }
        // Flux's variables are often made of others, which the Kustomization above has replaced.
        let composed = self
            .build
            .vars
            .values_mut()
            .filter(|_| self.build.substitute);
        for value in composed {
            *value = variables::replace_in_text(value, &CopiedVariables(&self.vars_from))
                .map_err(|error| BuildError::in_field("build.vars", error))?;
        }
        for from in self.build.helm.iter().flat_map(|helm| &helm.values_from) {
            let data = match look_up(store, &self.key.namespace, &from.data, |it| &it.name) {
                Err(_) if from.optional => {
                    let (value, secret) = (Values::new(), false);
                    self.values_from.push(CopiedValue { value, secret });
                    continue;
                }
                found => found?,
            };
            let (DataRef::Secret(reference) | DataRef::ConfigMap(reference)) = &from.data;
            let key = reference.key.as_deref().unwrap_or("values.yaml");
            let values = if let Some(path) = &from.target_path {
                Values::from_iter([(path.to_string(), parse_value(data.text(key)?))])
            } else {
                let name = format!("{} {}, key {key}", data.kind(), data.key());
                let (keys, secrets) = (&Keys::default(), &mut Secrets::default());
                parse_values(&name, data.bytes(key)?, keys, secrets)?
            };
            self.values_from.push(CopiedValue::from(data, values));
        }
        Ok(())
    }
}

/// The variables of `varsFrom` alone.
struct CopiedVariables<'a>(&'a BTreeMap<String, CopiedValue<String>>);

impl Variables for CopiedVariables<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        Some(&self.0.get(name.strip_prefix("vars.")?)?.value)
    }
}

fn look_up<'a, R>(
    store: &'a DataStore,
    namespace: &str,
    from: &DataRef<R>,
    name: fn(&R) -> &str,
) -> Result<&'a Arc<Data>, LookupError> {
    match from {
        DataRef::Secret(reference) => store.secret(namespace, name(reference)),
        DataRef::ConfigMap(reference) => store.config_map(namespace, name(reference)),
    }
}

impl<T> CopiedValue<T> {
    fn from(data: &Data, value: T) -> Self {
        Self {
            value,
            secret: data.kind() == DataKind::Secret,
        }
    }
}

/// Shows none of the copied values.
impl fmt::Debug for BuildSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BuildSpec")
            .field("set", &self.set.key)
            .field("cluster", &self.cluster.name)
            .finish_non_exhaustive()
    }
}
