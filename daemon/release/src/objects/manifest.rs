//! One rendered manifest, with all the work done on it that is the same for every cluster.

use std::{collections::BTreeSet, sync::Arc};

use lockstep_render::{
    Lookup, Manifest, substitution,
    variables::{self, Variables},
};
use lockstep_sync::Object;
use serde_json::Value;

use super::{
    hook::{Reading, Role},
    imports::Fingerprint,
    memory::{Charge, SetMemory, turn_to_parse},
    selection::Selection,
};
use crate::error::BuildError;

/// What an object takes beside its text: its key, its origin, and what was read from it.
const BYTES_PER_OBJECT: usize = 512;

#[derive(Debug)]
pub(super) struct PreparedManifest {
    pub(super) selection: Option<Box<Selection>>,
    /// There is one only in an imported set.
    pub(super) fingerprint: Option<Box<Fingerprint>>,
    /// How its chart looks for it.
    pub(super) lookup: Option<Arc<Lookup>>,
    form: Form,
    _memory: Charge,
}

#[derive(Debug)]
enum Form {
    Fixed(Role),
    Template {
        manifest: Manifest,
        names: BTreeSet<String>,
        reading: Reading,
    },
}

impl PreparedManifest {
    /// Counts what `manifest` will keep once it is prepared.
    pub(super) fn charge(manifest: &Manifest, kept: &Arc<SetMemory>) -> Result<Charge, BuildError> {
        let mut memory = Charge::new(kept);
        // The renderer has the text, and the object has it again.
        memory.add(2 * manifest.text().len() + BYTES_PER_OBJECT)?;
        Ok(memory)
    }

    pub(super) fn new(
        manifest: &Manifest,
        mut reading: Reading,
        memory: Charge,
    ) -> Result<Self, BuildError> {
        let _turn = turn_to_parse(manifest);
        let json = manifest.to_json();
        let of_flux = reading
            .substitutes
            .then(|| substitution::names_in(manifest, &json))
            .flatten();
        reading.substitutes = of_flux.is_some();
        let names = [of_flux, variables::names_in(manifest)]
            .into_iter()
            .flatten();
        let selection = Selection::of(&json, manifest.origin())?;
        let fingerprint = reading.is_imported().then(|| Fingerprint::of(&json));
        let form = match names.reduce(|one, other| &one | &other) {
            Some(names) => Form::Template {
                manifest: manifest.clone(),
                names,
                reading,
            },
            None => Form::Fixed(role(json, manifest, reading)?),
        };
        Ok(Self {
            selection,
            fingerprint: fingerprint.flatten(),
            lookup: manifest.origin().lookup().cloned(),
            form,
            _memory: memory,
        })
    }

    /// The namespace that it names, as it is written.
    pub(super) fn namespace(&self) -> Option<String> {
        match &self.form {
            Form::Fixed(role) => role.object().key().namespace.clone(),
            Form::Template { manifest, .. } => Some(
                manifest.to_json()["metadata"]["namespace"]
                    .as_str()?
                    .to_owned(),
            ),
        }
    }

    /// The variables that it uses.
    pub(super) fn names(&self) -> Option<&BTreeSet<String>> {
        match &self.form {
            Form::Fixed(_) => None,
            Form::Template { names, .. } => Some(names),
        }
    }

    /// The object with these values. One that is made for them is added to `memory`, and Flux's
    /// variables that it lacks to `unset`.
    pub(super) fn fill(
        &self,
        values: &dyn Variables,
        memory: &mut Charge,
        unset: &mut BTreeSet<String>,
    ) -> Result<Role, BuildError> {
        match &self.form {
            Form::Fixed(role) => Ok(role.clone()),
            Form::Template {
                manifest, reading, ..
            } => {
                let _turn = turn_to_parse(manifest);
                let mut json = manifest.to_json();
                let placed = |error: lockstep_render::Error| error.at(manifest.origin());
                if reading.substitutes {
                    unset.extend(substitution::replace(&mut json, values).map_err(placed)?);
                }
                variables::replace_in_value(&mut json, values).map_err(placed)?;
                let role = role(json, manifest, *reading)?;
                memory
                    .add(role.object().text().len() + BYTES_PER_OBJECT)
                    .map(|()| role)
            }
        }
    }
}

fn role(json: Value, manifest: &Manifest, reading: Reading) -> Result<Role, BuildError> {
    let annotations = json["metadata"]["annotations"].clone();
    let object = Object::from_owned(json, manifest.origin().to_string())?;
    Ok(Role::of(object, &annotations, reading))
}
