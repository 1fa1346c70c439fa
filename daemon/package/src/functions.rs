//! Runs a package's pipeline, or one function, on its files.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use lockstep_render::{BuildContext, Capabilities, MemoryTree, Reason, Remote, Tree, edit_package};
use serde::Serialize;
use serde_json::json;

use crate::{
    Error, Result,
    files::{File, Files},
};

/// Has the function of an image that is not built in turn one `ResourceList` into another.
pub type Evaluate<'a> = &'a dyn Fn(&str, Vec<u8>) -> lockstep_render::Result<Vec<u8>>;

/// A function with its configuration, as a pipeline would list it.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    /// Its image.
    pub image: String,
    /// Its settings.
    pub config_map: Option<BTreeMap<String, String>>,
    /// Or the file of the package that holds them.
    pub config_path: Option<String>,
}

/// Runs `function`, or without one the pipeline, and returns the warnings. Encrypted files are left out.
pub(crate) fn run(
    files: &mut Files,
    function: Option<&Function>,
    evaluate: Evaluate<'_>,
) -> Result<Vec<String>> {
    let mut tree = MemoryTree::default();
    for (path, file) in files.iter().filter(|(_, it)| !it.is_encrypted()) {
        tree.add_file(
            &path.parse().map_err(lockstep_render::Error::from)?,
            file.content.clone(),
        );
    }
    let tree: Arc<dyn Tree> = Arc::new(tree);
    let edited = edit_package(&tree, &Host(evaluate), function.map(|it| json!(it)))?;
    for (path, text) in edited.files {
        match text {
            _ if files.get(&path).is_some_and(File::is_encrypted) => {
                return Err(Error::Refused(format!(
                    "a function would replace {path}, which is encrypted"
                )));
            }
            Some(text) => files.entry(path).or_insert(File::plain("")).content = text.into(),
            None => drop(files.remove(&path)),
        }
    }
    Ok(edited.warnings)
}

/// A pipeline asks for nothing but functions.
struct Host<'a>(Evaluate<'a>);

impl BuildContext for Host<'_> {
    fn fetch(&self, remote: &Remote) -> lockstep_render::Result<Arc<dyn Tree>> {
        Err(lockstep_render::Error::new(
            Reason::Unsupported,
            format!("a package cannot refer to {remote}"),
        ))
    }

    fn capabilities(&self) -> lockstep_render::Result<Option<Capabilities>> {
        Ok(None)
    }

    fn helm(&self) -> &Path {
        Path::new("helm")
    }

    fn evaluate(&self, image: &str, resource_list: Vec<u8>) -> lockstep_render::Result<Vec<u8>> {
        self.0(image, resource_list)
    }
}
