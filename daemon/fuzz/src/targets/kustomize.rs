//! Any files are built or refused, and a build gives objects with an identity, the same each time.
//!
//! The input is a `kustomization.yaml`, and each line `-- PATH` starts another file, as in the
//! cases of the comparison with kustomize.

use std::{io, path::Path, sync::Arc};

use flate2::{Compression, write::GzEncoder};
use lockstep_render::{
    BuildContext, Capabilities, Error, Input, Manifest, MemoryTree, Reason, Remote, Rendered, Spec,
    Tree, render,
};

use crate::Target;

macro_rules! compared_cases {
    ($name:literal) => {
        include_str!(concat!(
            "../../../../sources/render/tests/render/kustomize/cases/",
            $name
        ))
    };
}

pub(super) const TARGET: Target = Target {
    name: "kustomize",
    check,
    seed_files: &[
        compared_cases!("generators.txt"),
        compared_cases!("json-patches.txt"),
        compared_cases!("layout.txt"),
        compared_cases!("merge-patches.txt"),
        compared_cases!("references.txt"),
        compared_cases!("replacements.txt"),
        compared_cases!("transformers.txt"),
    ],
    words: WORDS,
};

#[rustfmt::skip]
pub(super) const WORDS: &[&str] = &[
    "", "\"\"", "null", "[]", "{}", "[a]", "{a: b}", "[[]]", "0", "-1", "true", "é", "name",
    "kind", "metadata", "$patch", "*", "-", "/", "..", ".", "\\", "[=]", "$(", "~1",
    "-9223372036854775808", "99999999999999999999",
];

fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    builds_soundly(&format!("kustomization.yaml\n{text}"), &Spec::default());
}

/// `files` begins with a path, and so does each line that starts with `-- `.
pub(super) fn tree_of(files: &str) -> MemoryTree {
    let mut tree = MemoryTree::default();
    for file in files.split("\n-- ") {
        let (path, content) = file.split_once('\n').unwrap_or((file, ""));
        let content = match path.rsplit_once('.') {
            Some((_, "tgz")) => archive_of(content).expect("memory takes all"),
            _ => format!("{content}\n").into(),
        };
        if let Ok(path) = path.parse() {
            tree.add_file(&path, content);
        }
    }
    tree
}

/// A packaged chart in which each file has this `content`.
fn archive_of(content: &str) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for path in ["db/Chart.yaml", "db/values.yaml", "db/templates/all.yaml"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content.as_bytes())?;
    }
    archive.into_inner()?.finish()
}

pub(super) fn builds_soundly(files: &str, spec: &Spec) {
    let tree = tree_of(files);
    let Ok(built) = build(tree.clone(), spec) else {
        return;
    };
    assert!(built.holds_for_tree(&tree));
    let objects =
        |built: &Rendered| -> Vec<_> { built.manifests.iter().map(Manifest::to_json).collect() };
    for object in objects(&built) {
        for pointer in ["/apiVersion", "/kind", "/metadata/name"] {
            let text = object.pointer(pointer).and_then(|value| value.as_str());
            assert!(text.is_some_and(|text| !text.is_empty()), "{object}");
        }
    }
    let again = build(tree, spec).expect("what built once builds again");
    assert_eq!(
        (objects(&again), again.digest),
        (objects(&built), built.digest)
    );
}

pub(super) fn build(tree: MemoryTree, spec: &Spec) -> Result<Rendered, Error> {
    let input = Input {
        tree: &(Arc::new(tree) as Arc<dyn Tree>),
        spec,
        host: &Sealed,
    };
    render(&input, None)
}

/// Fetches nothing and runs nothing.
pub(super) struct Sealed;

impl BuildContext for Sealed {
    fn fetch(&self, remote: &Remote) -> Result<Arc<dyn Tree>, Error> {
        Err(Error::new(Reason::FetchFailed, remote.to_string()))
    }

    fn capabilities(&self) -> Result<Option<Capabilities>, Error> {
        Ok(None)
    }

    fn helm(&self) -> &Path {
        Path::new("")
    }

    fn evaluate(&self, image: &str, _: Vec<u8>) -> Result<Vec<u8>, Error> {
        Err(Error::new(Reason::FunctionRunnerUnavailable, image))
    }
}
