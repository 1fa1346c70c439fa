//! Files of plain manifests, each parsed once for as long as its content stays the same.

use std::{ops::ControlFlow, sync::Arc};

use ahash::HashMap;

use crate::{
    ContentId, Manifest, Origin, Result, TreePath,
    budget::Budget,
    context::{Context, MAX_WARNINGS},
    document::Classified,
    sops, unreadable,
    yaml::{Dialect, Node, Problem},
};

/// What a build made of one plain file, for the next build to reuse.
#[derive(Debug)]
pub(crate) struct ParsedFile {
    pub(crate) path: TreePath,
    pub(crate) id: ContentId,
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) skipped: Vec<Origin>,
    alias_bytes: usize,
}

/// Reads the plain files of one build.
pub(crate) struct PlainReader<'a> {
    previous: HashMap<&'a TreePath, &'a Arc<ParsedFile>>,
    parsed: Vec<Arc<ParsedFile>>,
}

impl<'a> PlainReader<'a> {
    pub(crate) fn new(previous: &'a [Arc<ParsedFile>]) -> Self {
        Self {
            previous: previous.iter().map(|file| (&file.path, file)).collect(),
            parsed: Vec::with_capacity(previous.len()),
        }
    }

    /// The objects in one file of the source.
    pub(crate) fn read(
        &mut self,
        context: &Context,
        path: &TreePath,
        id: ContentId,
    ) -> Result<Vec<Manifest>> {
        context.source.depend_on(path, id);
        let file = match self.previous.get(path).filter(|file| file.id == id) {
            Some(file) => file.count_again(context).map(|()| Arc::clone(file))?,
            None => Arc::new(ParsedFile::parse(context, path, id)?),
        };
        context.warn_of_skipped(&file.skipped);
        let manifests = file.manifests.clone();
        self.parsed.push(file);
        Ok(manifests)
    }

    /// Whether a file that was read has a document that is no manifest.
    pub(crate) fn skipped_part_of(&self, path: &TreePath) -> bool {
        let mut files = self.parsed.iter();
        files.any(|file| file.path == *path && !file.skipped.is_empty())
    }

    /// The files in the order in which they were read.
    pub(crate) fn finish(self) -> Vec<Arc<ParsedFile>> {
        self.parsed
    }
}

impl ParsedFile {
    pub(crate) fn parse(context: &Context, path: &TreePath, id: ContentId) -> Result<Self> {
        let (origin, bytes) = (context.source.origin(path), context.source.read(path)?);
        let budget = &context.budget;
        let alias_bytes = budget.alias_bytes();
        let mut file = Self {
            path: path.clone(),
            id,
            manifests: Vec::new(),
            skipped: Vec::new(),
            alias_bytes: 0,
        };
        let reader = context.reader(Dialect::Kubectl);
        let scope = budget.scope();
        if sops::may_be_encrypted(&bytes) {
            // One MAC spans all the documents.
            for node in context.decrypt(reader.read_all(&bytes), &origin)? {
                file.add(node, &origin, budget)?;
            }
        } else {
            let mut outcome = Ok(());
            let parsed = reader.read_each(&bytes, |node| {
                outcome = file.add(node, &origin, budget);
                scope.release();
                if outcome.is_ok() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            outcome.and(parsed.map_err(|error| error.in_file(&origin)))?;
        }
        file.alias_bytes = budget.alias_bytes() - alias_bytes;
        Ok(file)
    }

    fn add(&mut self, node: Node, file: &Origin, budget: &Budget) -> Result<()> {
        unreadable::check_document(&node, file)?;
        let classified = Classified::new(vec![node], file)?;
        self.manifests
            .extend(Manifest::from_documents(classified.objects, budget)?);
        if self.skipped.len() <= MAX_WARNINGS {
            self.skipped.extend(classified.skipped);
        }
        Ok(())
    }

    /// Counts the file as if it were parsed again, so that a restart does not change what builds.
    pub(crate) fn count_again(&self, context: &Context) -> Result<()> {
        let budget = &context.budget;
        if !budget.add_alias_bytes(self.alias_bytes) {
            let origin = context.source.origin(&self.path);
            return Err(Problem::TooManyAliases.at(0).in_file(&origin));
        }
        self.manifests.iter().try_for_each(|manifest| {
            budget
                .add_object(manifest.text().len())
                .map_err(|error| error.at(manifest.origin()))
        })
    }
}
