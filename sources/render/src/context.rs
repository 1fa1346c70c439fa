//! What the steps of one build share: the trees, the keys, and the record of what went in.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
};

use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    BuildContext, Capabilities, Origin, Remote, Result, Secrets, Spec, Tree, TreePath,
    budget::Budget,
    rendered_chart::RenderedChart,
    sops,
    tree::Files,
    variables::{self, UsedVariables, Variables},
    yaml::{self, Dialect, Node, Reader},
};

pub(crate) const MAX_WARNINGS: usize = 1000;

/// One build in progress.
pub(crate) struct Context<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) host: &'a dyn BuildContext,
    pub(crate) source: Files,
    pub(crate) budget: Rc<Budget>,
    pub(crate) remotes: RefCell<BTreeMap<Remote, Files>>,
    /// The host's answer, once it has been asked.
    pub(crate) capabilities: RefCell<Option<Capabilities>>,
    /// Hashes the inputs that are not files.
    pub(crate) hasher: RefCell<Sha256>,
    /// The variables that were replaced during the build.
    pub(crate) variables: RefCell<UsedVariables>,
    pub(crate) secrets: RefCell<Secrets>,
    pub(crate) warnings: RefCell<Vec<String>>,
    pub(crate) charts: RefCell<Vec<RenderedChart>>,
    /// Whether the objects are just those of its plain files, one after the other.
    pub(crate) is_plain: Cell<bool>,
    pub(crate) has_run_function: Cell<bool>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(tree: &Arc<dyn Tree>, spec: &'a Spec, host: &'a dyn BuildContext) -> Self {
        let budget = Rc::new(Budget::shared());
        let context = Self {
            spec,
            host,
            source: Files::new(Arc::clone(tree), "", &budget),
            budget,
            remotes: RefCell::default(),
            capabilities: RefCell::default(),
            hasher: RefCell::default(),
            variables: RefCell::default(),
            secrets: RefCell::default(),
            warnings: RefCell::default(),
            charts: RefCell::default(),
            is_plain: Cell::new(true),
            has_run_function: Cell::default(),
        };
        context.depend_on(spec);
        context
    }

    pub(crate) fn warn(&self, origin: &Origin, message: &str) {
        let mut warnings = self.warnings.borrow_mut();
        match warnings.len() {
            ..MAX_WARNINGS => warnings.push(format!("{origin}: {message}")),
            MAX_WARNINGS => warnings.push("further warnings are left out".to_owned()),
            _ => {}
        }
    }

    pub(crate) fn warn_of_skipped(&self, documents: &[Origin]) {
        for origin in documents {
            self.warn(origin, "skipped: not a Kubernetes manifest");
        }
    }

    /// Puts an input that is no file into the digest.
    pub(crate) fn depend_on(&self, input: &impl Serialize) {
        let json = serde_json::to_vec(input).expect("an input is plain data");
        self.hasher.borrow_mut().update(json);
    }

    /// The files of a remote base or a chart. What is read of them is recorded too.
    pub(crate) fn remote(&self, remote: &Remote) -> Result<Files> {
        if let Some(files) = self.remotes.borrow().get(remote) {
            return Ok(files.clone());
        }
        let files = Files::new(
            self.host.fetch(remote)?,
            &format!("{remote}//"),
            &self.budget,
        );
        self.remotes
            .borrow_mut()
            .insert(remote.clone(), files.clone());
        Ok(files)
    }

    /// The file at `url`.
    pub(crate) fn download(&self, url: &str) -> Result<(Bytes, Origin)> {
        let url = url.to_owned();
        let (remote, name) = (Remote::File { url }, Remote::FILE_NAME.parse()?);
        let content = self.remote(&remote)?.read(&name)?;
        Ok((content, Origin::file(remote.to_string())))
    }

    /// What the target cluster offers. Asking ties the build to clusters that offer the same.
    pub(crate) fn capabilities(&self) -> Result<Option<Capabilities>> {
        let capabilities = self.host.capabilities()?;
        self.capabilities.replace(capabilities.clone());
        Ok(capabilities)
    }

    /// Replaces variables in a value that will be encoded, and so cannot wait for its object.
    /// That ties the build to clusters for which they are the same.
    pub(crate) fn replace_variables(&self, value: &mut Value) -> Result<()> {
        let Some(variables) = self.host.variables() else {
            return Ok(());
        };
        let context = self;
        let replaced = variables::replace_in_value(value, &Recorder { variables, context });
        // The recorder withholds values once the budget is used up, so that error comes first.
        self.budget.spend(0).and(replaced)
    }

    /// The content of a file, decrypted if SOPS has encrypted it.
    pub(crate) fn plaintext(&self, files: &Files, path: &TreePath) -> Result<Bytes> {
        let secrets = &mut self.secrets.borrow_mut();
        let content = files.read(path)?;
        self.before_decrypting(|| sops::may_be_encrypted(&content));
        self.budget
            .spend(content.len())
            .and_then(|()| {
                sops::decrypt_file_within(
                    path.name(),
                    content,
                    &self.spec.keys,
                    secrets,
                    &self.budget,
                )
            })
            .map_err(|error| error.at(&files.origin(path)))
    }

    pub(crate) fn reader(&self, dialect: Dialect) -> Reader<'_> {
        Reader::new(dialect, &self.budget)
    }

    /// The documents of a file, decrypted if SOPS has encrypted them.
    pub(crate) fn parse(&self, bytes: &[u8], file: &Origin, dialect: Dialect) -> Result<Vec<Node>> {
        self.decrypt(self.reader(dialect).read_all(bytes), file)
    }

    /// Like [`Self::parse`], for a caller that has parsed the file in its own way.
    pub(crate) fn decrypt(
        &self,
        parsed: Result<Vec<Node>, yaml::Error>,
        file: &Origin,
    ) -> Result<Vec<Node>> {
        let mut nodes = parsed.map_err(|error| error.in_file(file))?;
        self.before_decrypting(|| nodes.iter().any(|it| it.get("sops").is_some()));
        sops::decrypt_documents(&mut nodes, &self.spec.keys, &mut self.secrets.borrow_mut())
            .map_err(|error| error.at(file))?;
        Ok(nodes)
    }

    /// A key service that hangs must not hold up the builds of other sets.
    fn before_decrypting(&self, is_encrypted: impl FnOnce() -> bool) {
        if self.spec.keys.has_service() && is_encrypted() {
            self.host.before_program();
        }
    }
}

struct Recorder<'a> {
    variables: &'a dyn Variables,
    context: &'a Context<'a>,
}

impl Variables for Recorder<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name);
        self.context.variables.borrow_mut().add(name, value);
        value.filter(|value| self.context.budget.spend(value.len()).is_ok())
    }
}
