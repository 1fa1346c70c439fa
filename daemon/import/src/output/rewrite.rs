//! Writes an object into a configuration folder that may have it from an earlier import.

use lockstep_api::IMPORTED_FROM;
use lockstep_model::COMMAND_FIELDS;
use lockstep_render::yaml::{self, Dialect, Node};
use lockstep_sync::ShortDigest;
use serde_json::Value;

use super::{Imported, text};

/// The annotation with a hash of what was written, which tells whether a person has changed that.
const DIGEST: &str = "lockstep.dev/imported-digest";

/// What is to become of an object's file.
#[derive(Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// The import gives what it gave before.
    Keep,
    /// This is its new text.
    Write(String),
    /// It has a person's work in it, and this text has to be merged with that.
    Conflict(String),
}

impl Imported {
    /// `existing` is the file's content, if there is one.
    pub fn rewrite(&self, existing: Option<&[u8]>) -> Rewrite {
        let (mut manifest, new_digest) = (self.manifest.clone(), digest(&self.manifest));
        manifest["metadata"]["annotations"][DIGEST] = new_digest.as_str().into();
        let Some(existing) = existing else {
            return Rewrite::Write(text::of(&manifest, &self.notes));
        };
        let documents = yaml::parse(existing, Dialect::Kubectl).unwrap_or_default();
        let old = documents.first().map(Node::to_json).unwrap_or_default();
        let recorded = &old["metadata"]["annotations"][DIGEST];
        if *recorded == new_digest {
            return Rewrite::Keep;
        }
        let [was, is] = [&old, &manifest].map(|it| {
            Some(
                it["metadata"]["annotations"][IMPORTED_FROM]
                    .as_str()?
                    .split(',')
                    .next()?
                    .to_owned(),
            )
        });
        if was == is
            && let Some(spec) = manifest.get_mut("spec").and_then(Value::as_object_mut)
        {
            for field in COMMAND_FIELDS {
                spec.remove(field);
                spec.extend(
                    old["spec"]
                        .get(field)
                        .map(|it| (field.to_owned(), it.clone())),
                );
            }
        }
        let template = manifest
            .pointer_mut("/spec/template/spec")
            .and_then(Value::as_object_mut);
        if let Some(spec) =
            template.filter(|_| was == is && old["spec"]["template"]["spec"]["shadow"].is_null())
        {
            spec.remove("shadow");
        }
        let text = text::of(&manifest, &self.notes);
        if was == is && documents.len() == 1 && *recorded == digest(&old) {
            Rewrite::Write(text)
        } else {
            Rewrite::Conflict(text)
        }
    }
}

fn digest(manifest: &Value) -> String {
    let mut spec = manifest["spec"].as_object().cloned().unwrap_or_default();
    spec.retain(|field, _| !COMMAND_FIELDS.contains(&&**field) && field != "approvedRemoval");
    let template = spec
        .get_mut("template")
        .and_then(|it| it.get_mut("spec")?.as_object_mut());
    template.map(|it| it.remove("shadow"));
    let parts = [
        &spec.into(),
        &manifest["data"],
        &manifest["metadata"]["labels"],
    ]
    .map(Value::to_string);
    ShortDigest::of_bytes(parts.concat().as_bytes()).short()
}
