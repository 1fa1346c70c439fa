//! The renderer alone, from the files to the printed objects.

use std::{fs, path::Path, sync::Arc};

use lockstep_render::{
    BuildContext, Capabilities, Error, Input, MemoryTree, Reason, Remote, Spec, Tree, TreePath,
    render, yaml,
};

/// The command's allocator.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

pub fn build(folder: &Path) {
    let mut tree = MemoryTree::default();
    load(&mut tree, folder, &TreePath::default());
    let tree: Arc<dyn Tree> = Arc::new(tree);
    let input = Input {
        tree: &tree,
        spec: &Spec::default(),
        host: &Alone,
    };
    let manifests = render(&input, None).expect("it builds").manifests;
    let objects: Vec<_> = manifests
        .iter()
        .map(|manifest| yaml::to_string(&manifest.to_json()))
        .collect();
    print!("{}", objects.join("---\n"));
}

fn load(tree: &mut MemoryTree, folder: &Path, place: &TreePath) {
    for entry in fs::read_dir(folder)
        .expect("the folder was written")
        .flatten()
    {
        let path = place
            .join(&entry.file_name().to_string_lossy())
            .expect("a name stays inside");
        if entry.path().is_dir() {
            load(tree, &entry.path(), &path);
        } else {
            tree.add_file(&path, fs::read(entry.path()).expect("the file was written"));
        }
    }
}

/// A host with nothing to offer.
struct Alone;

impl BuildContext for Alone {
    fn fetch(&self, remote: &Remote) -> Result<Arc<dyn Tree>, Error> {
        Err(Error::new(Reason::FetchFailed, remote.to_string()))
    }

    fn capabilities(&self) -> Result<Option<Capabilities>, Error> {
        Ok(None)
    }

    fn helm(&self) -> &Path {
        Path::new("helm")
    }

    fn evaluate(&self, image: &str, _: Vec<u8>) -> Result<Vec<u8>, Error> {
        Err(Error::new(Reason::FunctionRunnerUnavailable, image))
    }
}
