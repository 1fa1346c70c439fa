//! The second step of a build: a draft fitted to one cluster.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use ahash::{HashMap, HashMapExt as _};
use lockstep_render::{Secrets, variables::Variables};
use lockstep_sync::Object;
use sha2::{Digest, Sha256};

use super::{BuildError, Hook, Recipe, builder::Slot, draft::Draft, hook::Role, host::Followed};

/// The objects of a target. Targets of one set with the same inputs share it.
#[derive(Debug)]
pub struct Built {
    /// A hash of the files that were read, the spec that shapes the objects and the variables that
    /// were used. The revision is no part of it, and neither are a chart's random values.
    pub input_digest: String,
    /// The objects, in the order of the source.
    pub objects: Arc<[Object]>,
    /// A chart's hooks, in the order in which they run. Its tests are dropped.
    pub hooks: Vec<Hook>,
    /// The namespace of namespaced objects that name none.
    pub namespace: String,
    /// What was skipped, and why.
    pub warnings: Vec<String>,
    /// How many objects were left out because their cluster selector does not match.
    pub unselected: usize,
    /// The values from Secrets and encrypted files. Text about the objects goes through it.
    pub secrets: Secrets,
    draft: Arc<Draft>,
    _slot: Arc<Slot>,
}

impl Built {
    /// Ends when a remote base or an upstream chart of one of them has moved on, which is the time
    /// to build again.
    pub fn any_outdated<'a>(
        all: impl Iterator<Item = &'a Self>,
    ) -> impl Future<Output = ()> + 'static {
        Followed::any_moved(
            all.map(|built| built.draft.followed.lock().clone())
                .collect(),
        )
    }

    fn new(
        draft: Arc<Draft>,
        recipe: &Recipe,
        input_digest: String,
        slot: Arc<Slot>,
    ) -> Result<Self, BuildError> {
        let (mut objects, mut hooks) = (Vec::with_capacity(draft.items.len()), Vec::new());
        let (mut warnings, mut unselected) = (draft.rendered.warnings.clone(), 0);
        for item in &draft.items {
            if !item.is_for(recipe.labels()) {
                unselected += 1;
                continue;
            }
            match item.fill(recipe)? {
                Role::Member(object) => objects.push(object),
                Role::Hook(hook) => hooks.push(hook),
                Role::UnknownHook(warning) => warnings.push(warning),
                Role::Test => {}
            }
        }
        hooks.sort_by(|a, b| {
            (a.weight, &a.object.key().name).cmp(&(b.weight, &b.object.key().name))
        });
        refuse_duplicates(&objects, recipe.namespace())?;
        Ok(Self {
            input_digest,
            objects: objects.into(),
            hooks,
            namespace: recipe.namespace().to_owned(),
            warnings,
            unselected,
            secrets: Secrets::default(),
            draft,
            _slot: slot,
        })
    }
}

/// The finished builds of one set and spec that are still in use, by draft and input digest.
#[derive(Debug, Default)]
pub(super) struct Finished(HashMap<(usize, String), Weak<Built>>);

impl Finished {
    pub(super) fn get(
        &mut self,
        draft: Arc<Draft>,
        recipe: &Recipe,
        slot: Arc<Slot>,
    ) -> Result<Arc<Built>, BuildError> {
        // A build that is still alive keeps its draft alive, so the address stands for the draft.
        let key = (Arc::as_ptr(&draft).addr(), input_digest(&draft, recipe));
        if let Some(built) = self.0.get(&key).and_then(Weak::upgrade) {
            return Ok(built);
        }
        let mut secrets = recipe.secrets();
        secrets.extend(&draft.rendered.secrets);
        let built = Built::new(draft, recipe, key.1.clone(), slot)
            .map_err(|error| error.redacted(&secrets))?;
        let warnings = built
            .warnings
            .iter()
            .map(|warning| secrets.redact(warning))
            .collect();
        let built = Arc::new(Built {
            warnings,
            secrets,
            ..built
        });
        self.0.retain(|_, built| built.strong_count() > 0);
        self.0.insert(key, Arc::downgrade(&built));
        Ok(built)
    }
}

/// Of the cluster, only what makes a difference is in it, so that clusters that differ in all else
/// have one digest.
fn input_digest(draft: &Draft, recipe: &Recipe) -> String {
    let (mut unselected, mut used) = (Vec::new(), BTreeMap::new());
    for (index, item) in draft.items.iter().enumerate() {
        if item.is_for(recipe.labels()) {
            used.extend(
                item.names()
                    .into_iter()
                    .flatten()
                    .map(|name| (name, recipe.get(name))),
            );
        } else {
            unselected.push(index);
        }
    }
    let fitting = serde_json::json!([recipe.namespace(), unselected, used]).to_string();
    hex::encode(
        Sha256::new_with_prefix(draft.rendered.digest)
            .chain_update(fitting)
            .finalize(),
    )
}

/// Of two objects with one identity, one would silently be lost.
fn refuse_duplicates(objects: &[Object], default_namespace: &str) -> Result<(), BuildError> {
    let mut seen = HashMap::with_capacity(objects.len());
    for object in objects {
        let key = object.key();
        let namespace = key.namespace.as_deref().unwrap_or(default_namespace);
        if let Some(first) = seen.insert((&key.kind, namespace, &key.name), object.origin()) {
            let message = format!("{}: {key} is already declared at {first}", object.origin());
            return Err(BuildError::new("DuplicateObject", message));
        }
    }
    Ok(())
}
