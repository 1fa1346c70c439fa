//! What becomes of a build when files are edited, and none is added, removed or renamed.
//!
//! Edits are given by the contents that they have replaced, not by paths, as a build may have read a
//! file through a link.

use std::sync::Arc;

use ahash::HashSet;
use sha2::Digest as _;

use super::{Input, Rendered};
use crate::{
    ContentId, Entry, Tree, context::Context, plain::ParsedFile, variables::UsedVariables,
};

impl Rendered {
    /// [`Self::holds_for_tree`] for a `tree` that differs only by edits from one for which it holds.
    pub fn holds_after_edits(
        &self,
        tree: &dyn Tree,
        is_replaced: &dyn Fn(ContentId) -> bool,
    ) -> bool {
        self.read_set.edited(tree, is_replaced).next().is_none()
    }

    /// What [`render`](super::render) would give after such edits, with no search for files. There is
    /// none unless the build is of plain files alone, and just those were edited, and are sound.
    pub fn after_edits(
        &self,
        input: &Input,
        is_replaced: &dyn Fn(ContentId) -> bool,
    ) -> Option<Self> {
        let before_files = self.before_files.as_ref();
        let mut hasher = before_files.filter(|_| self.spec == *input.spec)?.clone();
        let mut edited: HashSet<_> = self.read_set.edited(&**input.tree, is_replaced).collect();
        let context = Context::new(input.tree, input.spec, input.host);
        context.secrets.replace(self.secrets.clone());

        let mut read_set = self.read_set.clone();
        let mut parsed = Vec::with_capacity(self.parsed.len());
        let mut manifests = Vec::with_capacity(self.manifests.len());
        for old in &self.parsed {
            let file = if is_replaced(old.id) && edited.remove(&old.path) {
                let new = parse_again(&context, input, old)?;
                read_set.replace(&new.path, new.id);
                Arc::new(new)
            } else {
                old.count_again(&context).ok()?;
                Arc::clone(old)
            };
            manifests.extend_from_slice(&file.manifests);
            parsed.push(file);
        }
        read_set.hash_into(&mut hasher);
        edited.is_empty().then(|| Self {
            manifests,
            warnings: self.warnings.clone(),
            digest: hasher.finalize().into(),
            charts: Vec::new(),
            secrets: context.secrets.take(),
            has_run_function: false,
            spec: self.spec.clone(),
            read_set,
            remotes: Vec::new(),
            capabilities: None,
            variables: UsedVariables::default(),
            parsed,
            before_files: self.before_files.clone(),
        })
    }
}

/// Errors and warnings are left to a whole build.
fn parse_again(context: &Context, input: &Input, old: &ParsedFile) -> Option<ParsedFile> {
    let Entry::File(id) = input.tree.entry(&old.path)? else {
        return None;
    };
    let new = ParsedFile::parse(context, &old.path, id).ok()?;
    (old.skipped.is_empty() && new.skipped.is_empty()).then_some(new)
}
