//! The second step of a build: a rendered source fitted to one cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use ahash::{HashMap, HashMapExt as _};
use lockstep_api::{Reason, listed};
use lockstep_render::{Lookup, RenderedChart, Secrets, variables::Variables};
use lockstep_sync::{Object, ObjectKey};
use sha2::{Digest, Sha256};

use super::{
    hook::{Hook, HookEvent, Role},
    imports::ImportInput,
    memory::{Charge, SetMemory},
    rendered::{RenderCache, RenderedSource},
    selection::Selected,
};
use crate::{build_spec::BuildSpec, concealed, error::BuildError};

/// What is known of the builds of one set and spec. Its lock makes the second cluster wait for the
/// first one's spec, instead of repeating it.
pub(super) type BuildCache = tokio::sync::Mutex<(RenderCache, ClusterObjectsCache)>;

/// The objects of a target. Targets of one set with the same inputs share it.
#[derive(Debug, Clone)]
pub struct BuiltObjects {
    /// A hash of the files that were read, the spec that shapes the objects and the variables that
    /// were used. The revision is no part of it, and neither are a chart's random values.
    pub input_digest: String,
    /// The members, in the order of the source.
    pub members: Arc<[Object]>,
    /// The hooks, in the order in which they run. A chart's tests are among them only if the set
    /// asks for that.
    pub hooks: Vec<Hook>,
    /// In an imported set, the other tools' own objects and the ConfigMaps.
    pub import_inputs: Vec<ImportInput>,
    /// Flux's variables that have no value and no default, and so gave nothing.
    pub unset: BTreeSet<String>,
    /// The namespace of namespaced objects that name none.
    pub namespace: String,
    /// What was skipped, and why.
    pub warnings: Vec<String>,
    /// How many objects were left out because their cluster selector does not match.
    pub unselected: usize,
    /// The values from Secrets and encrypted files. Text about the objects goes through it.
    pub secrets: Secrets,
    /// The [marks](concealed) of the members' values that hold one of those, outside Secrets.
    pub(crate) concealed: Arc<[String]>,
    /// The objects of charts that use `lookup`: as they were printed, and as they have ended up.
    pub(crate) placements: Vec<(Arc<Lookup>, ObjectKey)>,
    pub(super) source: Arc<RenderedSource>,
    /// It lives for as long as one of its builds does.
    pub(super) cache: Arc<BuildCache>,
    pub(super) memory: Arc<Charge>,
}

impl BuiltObjects {
    /// The charts that they are from.
    pub(crate) fn charts(&self) -> &[RenderedChart] {
        &self.source.rendered.charts
    }

    pub(crate) fn have_read_secrets(&self) -> bool {
        self.secrets != Secrets::default()
            || self
                .charts()
                .iter()
                .any(|it| it.looks_up || !it.lookups.is_empty())
    }

    pub(crate) fn remotes(&self) -> Vec<lockstep_fetch::Source> {
        self.source.remotes.lock().remotes()
    }

    /// Whether they are a draft, which every cluster has to render for itself.
    pub fn vary(&self) -> bool {
        self.charts().iter().any(RenderedChart::varies)
    }

    /// Whether a function has had them to change. It may make values up, and nothing tells which.
    pub(crate) fn are_from_function(&self) -> bool {
        self.source.rendered.has_run_function
    }

    /// Whether they lack a chart that cannot be rendered without its cluster.
    pub fn are_incomplete(&self) -> bool {
        self.charts().iter().any(|chart| chart.failure.is_some())
    }

    /// The CRDs from the charts' `crds` folders.
    pub(crate) fn shared_crds(&self) -> Arc<[ObjectKey]> {
        let of_chart = |chart| {
            let members = self.members.iter();
            members.filter(move |it| RenderedChart::has_in_crds(chart, it.origin()))
        };
        let keys = self.charts().iter().flat_map(of_chart).map(Object::key);
        let crds = keys.filter(|key| key.kind.kind == "CustomResourceDefinition");
        crds.map(|key| key.within(None)).collect()
    }

    /// Counts memory towards that of their set's builds.
    pub(crate) fn charge(&self) -> Charge {
        Charge::new(self.memory.set())
    }

    /// Takes in values that others must not see, and that are in the members now.
    pub(crate) fn conceal(&mut self, secrets: &Secrets) {
        self.secrets.extend(secrets);
        self.concealed = concealed::marks(&self.members, &self.secrets);
    }

    /// What a plan's step acts on. A Job that was taken from a chart's output may still be marked as
    /// a hook.
    pub(crate) fn of_step(&self) -> Arc<[Object]> {
        let hooks = self
            .hooks
            .iter()
            .filter(|_| !self.source.rendered.has_chart());
        let objects = self.members.iter().chain(hooks.map(|hook| &hook.object));
        objects.cloned().collect()
    }

    /// A member needs a name, or each sync would create another.
    pub(crate) fn refuse_unnamed(&self) -> Result<(), BuildError> {
        let Some(object) = self.members.iter().find(|object| object.is_unnamed()) else {
            return Ok(());
        };
        let message = format!(
            "{}: metadata.name is missing, and an object with only a generateName cannot be kept in sync; give it a name, or move it to a plan",
            object.origin()
        );
        Err(BuildError::new(Reason::InvalidManifest, message))
    }

    fn new(
        source: Arc<RenderedSource>,
        (spec, selected): (&BuildSpec, &[Selected]),
        input_digest: String,
        cache: Arc<BuildCache>,
        kept: &Arc<SetMemory>,
    ) -> Result<Self, BuildError> {
        let (mut objects, mut hooks) = (Vec::with_capacity(source.manifests.len()), Vec::new());
        let (mut warnings, mut memory) = (source.rendered.warnings.clone(), Charge::new(kept));
        let (mut import_inputs, mut unset) = (Vec::new(), BTreeSet::new());
        let mut placements = Vec::new();
        let manifests = source.manifests.iter().zip(selected);
        for (manifest, _) in manifests.filter(|(_, it)| **it == Selected::Yes) {
            let role = manifest.fill(spec, &mut memory, &mut unset)?;
            import_inputs.extend(manifest.fingerprint.clone().map(|it| ImportInput {
                object: role.object().clone(),
                fingerprint: *it,
            }));
            let lookup = manifest.lookup.clone();
            placements.extend(lookup.map(|it| (it, role.object().key().clone())));
            match role {
                Role::Member(object) => objects.push(object),
                Role::OfOtherTool(_) => {}
                Role::Test(_) if !spec.runs_tests() => {}
                Role::Hook(mut hook) | Role::Test(mut hook) => {
                    let mut charts = source.rendered.charts.iter();
                    let chart = charts.find(|chart| chart.has(hook.object.origin()));
                    hook.release = chart.map(|chart| chart.release.clone());
                    hook.events
                        .retain(|it| *it != HookEvent::Test || spec.runs_tests());
                    hooks.push(hook);
                }
                Role::UnknownHook(_, warning) => warnings.push(warning),
                Role::Refused(_, problem) => {
                    return Err(BuildError::new(Reason::InvalidManifest, problem));
                }
            }
        }
        if !unset.is_empty() {
            let names = listed(&unset, ", ");
            warnings.push(format!(
                "these variables are not set, and were replaced by nothing: {names}"
            ));
        }
        tell_apart(
            objects
                .iter_mut()
                .chain(hooks.iter_mut().map(|it| &mut it.object)),
        )?;
        hooks.sort_by(|a, b| {
            (a.weight, &a.object.key().name).cmp(&(b.weight, &b.object.key().name))
        });
        Ok(Self {
            input_digest,
            members: objects.into(),
            hooks,
            namespace: spec.namespace().to_owned(),
            warnings,
            import_inputs,
            unset,
            unselected: selected
                .iter()
                .filter(|it| **it == Selected::ForOthers)
                .count(),
            secrets: Secrets::default(),
            concealed: Arc::default(),
            placements,
            source,
            cache,
            memory: memory.into(),
        })
    }
}

/// The builds of one set and spec that are still in use, by source and input digest.
#[derive(Debug, Default)]
pub(super) struct ClusterObjectsCache(HashMap<(usize, String), Weak<BuiltObjects>>);

impl ClusterObjectsCache {
    pub(super) fn get(
        &mut self,
        source: Arc<RenderedSource>,
        spec: &BuildSpec,
        cache: Arc<BuildCache>,
        kept: &Arc<SetMemory>,
    ) -> Result<Arc<BuiltObjects>, BuildError> {
        let selected = source.select(spec)?;
        // A build that is still alive keeps its rendered source alive, so the address stands for that.
        let key = (
            Arc::as_ptr(&source).addr(),
            input_digest(&source, spec, &selected),
        );
        if let Some(built) = self.0.get(&key).and_then(Weak::upgrade) {
            return Ok(built);
        }
        let mut secrets = spec.secrets();
        secrets.extend(&source.rendered.secrets);
        let built = BuiltObjects::new(source, (spec, &selected), key.1.clone(), cache, kept)
            .and_then(|built| self.refuse_duplicates(&built).map(|()| built))
            .map_err(|error| error.redacted(&secrets))?;
        let warnings = built
            .warnings
            .iter()
            .map(|warning| secrets.redact(warning))
            .collect();
        let built = Arc::new(BuiltObjects {
            warnings,
            concealed: concealed::marks(&built.members, &secrets),
            secrets,
            ..built
        });
        self.0.retain(|_, built| built.strong_count() > 0);
        self.0.insert(key, Arc::downgrade(&built));
        Ok(built)
    }

    /// Most builds have the very keys of one that has passed, which is quicker to see.
    fn refuse_duplicates(&self, built: &BuiltObjects) -> Result<(), BuildError> {
        let is_alike = |known: Arc<BuiltObjects>| {
            let mut pairs = known.members.iter().zip(&*built.members);
            (&known.namespace, known.members.len()) == (&built.namespace, built.members.len())
                && pairs.all(|(old, new)| old.has_same_identity(new))
        };
        if self
            .0
            .values()
            .find_map(Weak::upgrade)
            .is_some_and(is_alike)
        {
            return Ok(());
        }
        refuse_duplicates(&built.members, &built.namespace)
    }
}

/// Of the cluster, only what makes a difference is in it, so that clusters that differ in all else
/// have one digest.
fn input_digest(source: &RenderedSource, spec: &BuildSpec, selected: &[Selected]) -> String {
    let (mut unselected, mut used) = (Vec::new(), BTreeMap::new());
    for (index, manifest) in source.manifests.iter().enumerate() {
        if selected[index] == Selected::Yes {
            used.extend(
                manifest
                    .names()
                    .into_iter()
                    .flatten()
                    .map(|name| (name.as_str(), spec.get(name))),
            );
        } else {
            unselected.push(index);
        }
    }
    used.extend(
        source
            .rendered
            .variable_names()
            .map(|name| (name.as_str(), spec.get(name))),
    );
    let fitting = serde_json::json!([spec.namespace(), unselected, used]).to_string();
    hex::encode(
        Sha256::new_with_prefix(source.rendered.digest)
            .chain_update(fitting)
            .finalize(),
    )
}

/// Objects with only a `generateName` are known by their origin, and one template can print many.
fn tell_apart<'a>(objects: impl Iterator<Item = &'a mut Object>) -> Result<(), BuildError> {
    let mut counts = HashMap::new();
    for object in objects.filter(|object| object.is_unnamed()) {
        let count = counts.entry(object.origin().to_owned()).or_insert(0);
        *count += 1;
        if *count > 1 {
            *object =
                object.rewritten(&object.to_json(), format!("{} ({count})", object.origin()))?;
        }
    }
    Ok(())
}

/// Of two objects with one identity, one would silently be lost.
fn refuse_duplicates(objects: &[Object], default_namespace: &str) -> Result<(), BuildError> {
    let mut seen = HashMap::with_capacity(objects.len());
    for object in objects.iter().filter(|object| !object.is_unnamed()) {
        let key = object.key();
        let namespace = key.namespace.as_deref().unwrap_or(default_namespace);
        if let Some(first) = seen.insert((&key.kind, namespace, &key.name), object.origin()) {
            let message = format!("{}: {key} is already declared at {first}", object.origin());
            return Err(BuildError::new(Reason::DuplicateObject, message));
        }
    }
    Ok(())
}
