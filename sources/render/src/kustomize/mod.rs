//! Kustomizations, built to the same objects as `kustomize build` gives.
//!
//! Each folder makes a [`layer::Layer`] from its resources and generators, and its transformers
//! then change it. Objects are found through indexes, so the work grows in line with their number.
//! Every object remembers the names that it has had: hash suffixes, references and vars are resolved
//! once, when the outermost layer is finished.

mod builder;
mod charts;
mod config;
mod decode;
mod field;
mod field_transformers;
mod file;
mod finish;
mod generate;
mod hash;
mod id;
mod label_selector;
mod layer;
mod limits;
mod loader;
mod metadata_index;
mod nodes;
mod order;
mod patch;
mod plugin;
mod provenance;
mod references;
mod remote;
mod replace;
mod resources;
mod selector;

mod transform;
mod vars;

use serde_json::{Map, Value};

use self::{builder::Builder, file::File, layer::Layer, loader::Loader, resources::Resource};
use crate::{Error, Reason, Result, TreePath, context::Context, document::Document, yaml::Node};

/// Builds the kustomization in a folder of the source. An `overlay` is a kustomization around it,
/// so it sees earlier names and generators, and the hash suffixes cover what it changes.
pub(crate) fn build(
    context: &Context,
    folder: &TreePath,
    overlay: Option<&Node>,
) -> Result<Vec<Document>> {
    let (loader, overlay_loader) = (
        Loader::root(context, folder),
        Loader::overlay(context, folder),
    );
    let file = File::find(&loader)?;
    let overlay = overlay
        .map(|fields| File::of_overlay(&overlay_loader, fields))
        .transpose()?;
    let mut builder = Builder::new(&file.fields.build_metadata);
    let mut layer = Layer::default();
    let namespace = overlay
        .as_ref()
        .map_or("", |overlay| &overlay.fields.namespace);
    builder.apply(&mut layer, &loader, &file, namespace)?;
    if let Some(overlay) = &overlay {
        // The namespace of an overlay holds for every object, as it does over a bare chart.
        layer.resources.edit_all(|resource| {
            resource.keeps_namespace = false;
            Ok(())
        })?;
        builder.apply(&mut layer, &overlay_loader, overlay, "")?;
    }
    finish::for_cluster(layer, &file.fields, &context.budget)
        .map_err(|error| error.at(&file.origin))
}

/// Builds the kustomization in a folder of the source, after `edits` as `kustomize edit` makes them.
pub(crate) fn build_edited(
    context: &Context,
    folder: &TreePath,
    edits: &Map<String, Value>,
) -> Result<Vec<Document>> {
    let loader = Loader::root(context, folder);
    build_alone(&loader, &File::find(&loader)?.edited(&loader, edits)?)
}

/// Builds a folder of the source as if it had a kustomization with these `fields`.
pub(crate) fn build_generated(
    context: &Context,
    folder: &TreePath,
    fields: &Node,
) -> Result<Vec<Document>> {
    let loader = Loader::root(context, folder);
    build_alone(&loader, &File::of_overlay(&loader, fields)?)
}

fn build_alone(loader: &Loader, file: &File) -> Result<Vec<Document>> {
    let mut layer = Layer::default();
    Builder::new(&file.fields.build_metadata).apply(&mut layer, loader, file, "")?;
    finish::for_cluster(layer, &file.fields, &loader.context.budget)
        .map_err(|error| error.at(&file.origin))
}

/// Transforms `documents` as a kustomization with these `fields` in `folder` would its resources.
/// Order, origins, annotations and local configuration are kept.
pub(crate) fn overlay(
    context: &Context,
    folder: &TreePath,
    documents: Vec<Document>,
    fields: &Node,
) -> Result<Vec<Document>> {
    let loader = Loader::overlay(context, folder);
    let file = File::of_overlay(&loader, fields)?;
    let mut layer = Layer::default();
    for document in documents {
        layer.resources.push(Resource::new(document, None));
    }
    Builder::new(&[]).apply(&mut layer, &loader, &file, "")?;
    let resources =
        finish::resolve_names(layer, &context.budget).map_err(|error| error.at(&file.origin))?;
    Ok(resources.into_iter().map(|found| found.document).collect())
}

fn refuse(message: impl Into<String>) -> Error {
    Error::new(Reason::KustomizeFailed, message)
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(Reason::Unsupported, message)
}
