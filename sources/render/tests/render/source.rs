//! A source in memory, and its builds.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use lockstep_render::{
    BuildContext, Capabilities, ContentId, Error, Input, Manifest, MemoryTree, Reason, Remote,
    Rendered, Spec, Tree, functions::RunnerClient, variables::Variables,
};
use serde_json::Value;

#[derive(Clone, Default)]
pub struct Source {
    tree: MemoryTree,
    pub spec: Spec,
    pub world: World,
}

impl Source {
    pub fn with(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.tree
            .add_file(&path.parse().unwrap(), content.as_ref().to_vec());
        self
    }

    pub fn at(mut self, path: &str) -> Self {
        self.spec.path = path.parse().unwrap();
        self
    }

    pub fn render_after(&self, previous: Option<&Rendered>) -> Result<Rendered, Error> {
        let tree: Arc<dyn Tree> = Arc::new(self.tree.clone());
        lockstep_render::render(
            &Input {
                tree: &tree,
                spec: &self.spec,
                host: &self.world,
            },
            previous,
        )
    }

    /// The build that follows from `previous` by edits alone, which have `replaced` these contents.
    pub fn edit(&self, previous: &Rendered, replaced: &[&str]) -> Option<Rendered> {
        let (tree, spec, host) = (Arc::new(self.tree.clone()), &self.spec, &self.world);
        let tree = &(tree as Arc<dyn Tree>);
        let is_replaced = |id| replaced.iter().any(|it| ContentId::of(it.as_bytes()) == id);
        assert_eq!(
            previous.holds_after_edits(&**tree, &is_replaced),
            previous.holds_for_tree(&**tree)
        );
        previous.after_edits(&Input { tree, spec, host }, &is_replaced)
    }

    pub fn render(&self) -> Rendered {
        self.render_after(None).unwrap()
    }

    pub fn objects(&self) -> Vec<Value> {
        self.render()
            .manifests
            .iter()
            .map(Manifest::to_json)
            .collect()
    }

    pub fn names(&self) -> Vec<String> {
        let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
        self.objects().iter().map(name).collect()
    }

    pub fn error(&self) -> String {
        self.render_after(None).unwrap_err().to_string()
    }

    pub fn is_built_by(&self, rendered: &Rendered) -> bool {
        rendered.holds_for_tree(&self.tree) && rendered.holds_for_host(&self.world).unwrap()
    }

    /// Makes the files of `remote` available under that name.
    pub fn with_remote(mut self, name: Remote, remote: Self) -> Self {
        self.world.remotes.insert(name, remote.tree);
        self
    }
}

/// What lies outside a source.
#[derive(Clone)]
pub struct World {
    remotes: HashMap<Remote, MemoryTree>,
    pub capabilities: Option<Capabilities>,
    pub variables: HashMap<&'static str, &'static str>,
    pub helm: PathBuf,
    pub runner: Option<RunnerClient>,
}

impl Default for World {
    fn default() -> Self {
        Self {
            remotes: HashMap::new(),
            capabilities: None,
            variables: HashMap::new(),
            helm: lockstep_testbed::tool("helm"),
            runner: None,
        }
    }
}

impl BuildContext for World {
    fn fetch(&self, remote: &Remote) -> Result<Arc<dyn Tree>, Error> {
        let tree = self
            .remotes
            .get(remote)
            .ok_or_else(|| Error::new(Reason::FetchFailed, format!("no {remote:?}")))?;
        Ok(Arc::new(tree.clone()))
    }

    fn capabilities(&self) -> Result<Option<Capabilities>, Error> {
        Ok(self.capabilities.clone())
    }

    fn variables(&self) -> Option<&dyn Variables> {
        Some(self)
    }

    fn helm(&self) -> &Path {
        &self.helm
    }

    fn evaluate(&self, image: &str, resource_list: Vec<u8>) -> Result<Vec<u8>, Error> {
        let runner = self
            .runner
            .as_ref()
            .ok_or_else(|| Error::new(Reason::FunctionRunnerUnavailable, image))?;
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(runner.evaluate(image, resource_list, None))
    }
}

impl Variables for World {
    fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).copied()
    }
}

pub fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}
