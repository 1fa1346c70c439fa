//! What a package's Kptfile says of its name and its origin.

use lockstep_render::{
    Origin,
    yaml::{self, Dialect, Node},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Error, PackageName, Result,
    files::{File, Files},
};

pub(crate) const KPTFILE: &str = "Kptfile";
/// Where kpt's functions find the package's name.
const CONTEXT: &str = "package-context.yaml";
const IMAGE: &str = "lockstep.dev/upstream-image";
const DIGEST: &str = "lockstep.dev/upstream-digest";

/// `upstreamLock`: exactly what a clone was last taken from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Lock {
    Git {
        git: GitLock,
    },
    /// It stands in annotations, as kpt refuses a Kptfile with a field that it does not know.
    #[serde(skip)]
    Oci {
        oci: OciLock,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct GitLock {
    pub(crate) repo: String,
    #[serde(default)]
    pub(crate) directory: String,
    #[serde(rename = "ref")]
    pub(crate) reference: String,
    pub(crate) commit: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OciLock {
    /// With its tag.
    pub(crate) image: String,
    pub(crate) digest: String,
}

impl Lock {
    pub(crate) fn of(files: &Files) -> Result<Option<Self>> {
        let kptfile = read(files, KPTFILE)?;
        let annotation = |name| {
            let annotations = kptfile.as_ref()?.1.get("metadata")?.get("annotations")?;
            Some(annotations.get(name)?.as_str()?.to_owned())
        };
        if let (Some(image), Some(digest)) = (annotation(IMAGE), annotation(DIGEST)) {
            return Ok(Some(Self::Oci {
                oci: OciLock { image, digest },
            }));
        }
        let lock = kptfile.as_ref().and_then(|(_, it)| it.get("upstreamLock"));
        let lock = lock.map(Node::deserialize).transpose();
        Ok(lock.map_err(|error| error.in_file(&Origin::file(KPTFILE)))?)
    }

    /// With the repository, the folder and the ref that `upstream` has now, as people edit them there.
    pub(crate) fn redirected(&self, files: &Files) -> Result<Self> {
        let mut lock = self.clone();
        if let (Self::Git { git }, Some((_, kptfile))) = (&mut lock, read(files, KPTFILE)?) {
            let wanted = &kptfile.to_json()["upstream"]["git"];
            for (name, field) in [
                ("repo", &mut git.repo),
                ("directory", &mut git.directory),
                ("ref", &mut git.reference),
            ] {
                if let Some(text) = wanted[name].as_str() {
                    text.clone_into(field);
                }
            }
        }
        Ok(lock)
    }
}

/// The files of a package that has no objects yet.
pub(crate) fn empty(package: &PackageName) -> Files {
    let name = yaml::to_string(&package.base());
    let text = format!(
        "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: {name}  annotations:\n    config.kubernetes.io/local-config: \"true\"\n"
    );
    [(KPTFILE.to_owned(), File::plain(text))].into()
}

/// An upstream's `files` as those of the clone `package`: under its name, and with their origin.
pub(crate) fn adopt(mut files: Files, package: &PackageName, lock: &Lock) -> Result<Files> {
    if !files.contains_key(KPTFILE) {
        files.extend(empty(package));
    }
    let name = Node::from(json!(package.base()));
    edit(&mut files, CONTEXT, |it| {
        set(it, &["data"], "name", name.clone());
    })?;
    edit(&mut files, KPTFILE, |it| {
        set(it, &["metadata"], "name", name);
        let annotations = it.as_mapping_mut().and_then(|it| {
            it.get_mut("metadata")?
                .as_mapping_mut()?
                .get_mut("annotations")?
                .as_mapping_mut()
        });
        if let Some(annotations) = annotations {
            annotations.retain(|name, _| ![IMAGE, DIGEST].contains(&&**name));
        }
    })?;
    with_origin(files, lock)
}

/// `files`, with a Kptfile that says that they come from `lock`.
pub(crate) fn with_origin(mut files: Files, lock: &Lock) -> Result<Files> {
    let exact = matches!(lock, Lock::Git { .. })
        .then(|| ordered(lock))
        .transpose()?;
    edit(&mut files, KPTFILE, |it| {
        if let Lock::Oci { oci } = lock {
            for (name, value) in [(IMAGE, &oci.image), (DIGEST, &oci.digest)] {
                set(it, &["metadata", "annotations"], name, json!(value).into());
            }
        }
        if let Some(exact) = exact {
            let mut loose = exact.clone();
            loose
                .mapping_at(&["git"])
                .map(|it| it.shift_remove("commit"));
            set(
                &mut loose,
                &[],
                "updateStrategy",
                json!("resource-merge").into(),
            );
            set(it, &[], "upstream", loose);
            set(it, &[], "upstreamLock", exact);
        } else if let Some(fields) = it.as_mapping_mut() {
            fields.retain(|name, _| !["upstream", "upstreamLock"].contains(&&**name));
        }
    })?;
    Ok(files)
}

/// `value`, with its fields in the order of their declaration.
fn ordered(value: &impl Serialize) -> Result<Node> {
    parse(yaml::to_string(value).as_bytes(), KPTFILE)
}

fn set(node: &mut Node, parents: &[&str], field: &str, value: Node) {
    node.mapping_at(parents)
        .map(|it| it.insert(field.to_owned(), value));
}

fn edit(files: &mut Files, name: &str, change: impl FnOnce(&mut Node)) -> Result<()> {
    if let Some((text, mut node)) = read(files, name)? {
        change(&mut node);
        let text = yaml::rewrite(&text, Dialect::Kustomize, &[node]);
        let text = text.ok_or_else(|| {
            Error::Invalid(format!("{name} cannot be changed: write its aliases out"))
        })?;
        files.insert(name.to_owned(), File::plain(text));
    }
    Ok(())
}

fn read(files: &Files, name: &str) -> Result<Option<(String, Node)>> {
    let read = |file: &File| {
        let text =
            yaml::decode(&file.content).map_err(|error| error.in_file(&Origin::file(name)))?;
        Ok((text.into_owned(), parse(&file.content, name)?))
    };
    files.get(name).map(read).transpose()
}

fn parse(content: &[u8], name: &str) -> Result<Node> {
    let nodes = yaml::parse(content, Dialect::Kustomize)
        .map_err(|error| error.in_file(&Origin::file(name)))?;
    let [only] = nodes
        .try_into()
        .map_err(|_| Error::Invalid(format!("{name} must hold one object")))?;
    Ok(only)
}
