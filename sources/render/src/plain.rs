//! Files of plain manifests, each parsed once for as long as its content stays the same.

use std::sync::Arc;

use ahash::HashMap;

use crate::{
    ContentId, Manifest, Origin, Result, TreePath, context::Context, document::Sorted,
    yaml::Dialect,
};

/// What a build made of its plain files, for the next build to reuse.
pub(crate) type ParsedFiles = HashMap<TreePath, Arc<ParsedFile>>;

#[derive(Debug)]
pub(crate) struct ParsedFile {
    id: ContentId,
    manifests: Vec<Manifest>,
    foreign: Vec<Origin>,
}

/// The objects in one file of the source.
pub(crate) fn file(context: &Context, path: &TreePath, id: ContentId) -> Result<Vec<Manifest>> {
    context.source.depend_on(path, id);
    let known = context
        .previous
        .and_then(|parsed| parsed.get(path))
        .filter(|file| file.id == id);
    let file = match known {
        Some(file) => Arc::clone(file),
        None => Arc::new(parse(context, path, id)?),
    };
    context.warn_of_foreign(&file.foreign);
    let manifests = file.manifests.clone();
    context.parsed.borrow_mut().insert(path.clone(), file);
    Ok(manifests)
}

fn parse(context: &Context, path: &TreePath, id: ContentId) -> Result<ParsedFile> {
    let origin = context.source.origin(path);
    let bytes = context.source.read(path)?;
    let sorted = Sorted::new(context.parse(&bytes, &origin, Dialect::Kubectl)?, &origin)?;
    Ok(ParsedFile {
        id,
        manifests: Manifest::from_documents(sorted.objects),
        foreign: sorted.foreign,
    })
}
