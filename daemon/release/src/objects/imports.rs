//! The objects of an imported set that were read to make other sets. An edit to one has no effect
//! until the next import, so it must not go unnoticed.

use lockstep_api::{Imported, Tool};
use lockstep_sync::{Object, ShortDigest};
use serde_json::Value;

/// One of another tool's own objects, or a ConfigMap, from which those take values.
#[derive(Debug, Clone)]
pub struct ImportInput {
    /// The object, with its variables replaced.
    pub object: Object,
    /// The object as it was before that.
    pub fingerprint: Fingerprint,
}

/// An entry of `build.imported.objects`.
#[derive(Debug, Clone)]
pub struct Fingerprint {
    /// `KIND/NAMESPACE/NAME`, or `KIND/NAME`.
    pub name: String,
    /// The hash of the manifest.
    pub digest: String,
}

impl Fingerprint {
    /// That of `object`, if an import may read it.
    pub(super) fn of(object: &Value) -> Option<Box<Self>> {
        let (kind, metadata) = (object["kind"].as_str()?, &object["metadata"]);
        let group = object["apiVersion"].as_str()?.split('/').next()?;
        if kind != "ConfigMap" {
            Tool::of_kind(group, kind)?;
        }
        let parts = [
            Some(kind),
            metadata["namespace"].as_str(),
            metadata["name"].as_str(),
        ];
        // The order of the fields makes no difference.
        let mut sorted = object.clone();
        sorted.sort_all_objects();
        Some(Box::new(Self {
            name: parts.into_iter().flatten().collect::<Vec<_>>().join("/"),
            digest: ShortDigest::of_bytes(sorted.to_string().as_bytes()).short(),
        }))
    }
}

impl ImportInput {
    /// Whether it gives orders to a tool, and so is not applied.
    pub fn is_of_tool(&self) -> bool {
        self.object.key().kind.kind != "ConfigMap"
    }
}

/// How `inputs` differ from those that were imported.
pub(crate) fn changes(inputs: &[ImportInput], imported: &Imported) -> Vec<String> {
    let (mut known, mut changes) = (imported.objects.clone(), Vec::new());
    for input in inputs {
        let Fingerprint { name, digest } = &input.fingerprint;
        let origin = input.object.origin();
        match known.remove(name) {
            Some(then) if then != *digest => {
                changes.push(format!("{name} at {origin} was changed"));
            }
            None if input.is_of_tool() => changes.push(format!("{name} at {origin} is new")),
            _ => {}
        }
    }
    changes.extend(known.into_keys().map(|name| format!("{name} was removed")));
    changes
}
