//! kpt packages: subpackages first, then the package's mutators, then its validators.

mod built_in;
mod in_place;
mod kptfile;
mod setters;

pub use self::in_place::{Edited, edit_package};
use self::kptfile::{Function, Kptfile};
use crate::{
    Error, Reason, Result, TreePath,
    context::Context,
    document::{self, Classified, Document},
    folder::{self, Found},
    functions::{self, Mode},
    unreadable,
    yaml::Dialect,
};

/// The objects of the package in `folder`.
pub(crate) fn build(context: &Context, folder: &TreePath) -> Result<Vec<Document>> {
    let mut documents = render_package(context, folder)?;
    documents.retain(|document| !is_kpt_config(document));
    Ok(documents)
}

/// Kptfiles, inventories and the configuration of functions are local, marked as such or not.
fn is_kpt_config(document: &Document) -> bool {
    let group = document.text(&["apiVersion"]).split('/').next();
    matches!(group, Some("kpt.dev" | "fn.kpt.dev"))
}

fn render_package(context: &Context, folder: &TreePath) -> Result<Vec<Document>> {
    let mut documents = read(context, &folder.join("Kptfile")?)?;
    let kptfile = Kptfile::parse(context, folder, &documents)?;
    documents.extend(contents(context, folder, render_package)?);
    for function in &kptfile.mutators {
        documents = run(context, folder, function, documents, Mode::Mutate)?;
    }
    for function in &kptfile.validators {
        let _scope = context.budget.scope();
        context.budget.spend(document::memory(&documents))?;
        run(context, folder, function, documents.clone(), Mode::Validate)?;
    }
    Ok(documents)
}

/// The objects of the package and its subpackages, as they are written.
fn read_package(context: &Context, folder: &TreePath) -> Result<Vec<Document>> {
    let mut documents = read(context, &folder.join("Kptfile")?)?;
    documents.extend(contents(context, folder, read_package)?);
    Ok(documents)
}

/// The objects beside the Kptfile in `folder`, and what `subpackage` gives for each of those.
fn contents(
    context: &Context,
    folder: &TreePath,
    subpackage: fn(&Context, &TreePath) -> Result<Vec<Document>>,
) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for found in folder::search_package(context, folder)? {
        documents.extend(match found {
            Found::File(path, _) => read(context, &path)?,
            Found::Folder(path, _) => subpackage(context, &path)?,
        });
    }
    Ok(documents)
}

fn read(context: &Context, path: &TreePath) -> Result<Vec<Document>> {
    let origin = context.source.origin(path);
    let parsed = context
        .reader(Dialect::Kustomize)
        .with_comments()
        .read_all(&context.source.read(path)?);
    let nodes = context.decrypt(parsed, &origin)?;
    nodes
        .iter()
        .try_for_each(|node| unreadable::check_document(node, &origin))?;
    let classified = Classified::new(nodes, &origin)?;
    context.warn_of_skipped(&classified.skipped);
    Ok(classified.objects)
}

/// Runs `function` on the documents that it selects. The others keep their places.
fn run(
    context: &Context,
    folder: &TreePath,
    function: &Function,
    documents: Vec<Document>,
    mode: Mode,
) -> Result<Vec<Document>> {
    let (mut selected, mut places) = (Vec::new(), Vec::new());
    for document in documents {
        if function.selects(&document) {
            selected.push(document);
            places.push(None);
        } else {
            places.push(Some(document));
        }
    }
    let Function {
        image,
        config,
        origin,
        ..
    } = function;
    let output = match built_in::find(image) {
        Some(built_in) => document::transform(selected, &context.budget, |selected| {
            built_in.run(context, folder, config.as_ref(), selected)
        })
        .map_err(|error| error.at(origin))?,
        None => functions::run(context, image, config.as_ref(), selected, mode, origin)?,
    };
    let mut output = output.into_iter();
    let mut documents: Vec<_> = places
        .into_iter()
        .filter_map(|place| place.or_else(|| output.next()))
        .collect();
    documents.extend(output);
    Ok(documents)
}

fn refuse(message: impl Into<String>) -> Error {
    Error::new(Reason::FunctionFailed, message)
}
