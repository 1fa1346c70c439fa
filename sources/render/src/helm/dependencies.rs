//! The dependencies that a chart declares.

use serde::Deserialize;

use crate::{
    Result, TreePath,
    context::Context,
    tree::Files,
    yaml::{Dialect, Node, Size},
};

#[derive(Deserialize)]
pub(super) struct Dependency {
    pub(super) name: String,
    pub(super) alias: Option<String>,
    pub(super) repository: Option<String>,
    /// The version as it is declared.
    #[serde(skip)]
    pub(super) range: Option<String>,
    /// The same, or the locked one.
    #[serde(skip)]
    pub(super) version: Option<String>,
}

/// The declared dependencies, at their locked versions where there is a lock.
pub(super) fn declared(
    context: &Context,
    files: &Files,
    folder: &TreePath,
) -> Result<Vec<Dependency>> {
    let mut declared = listed(context, files, folder, ["Chart.yaml", "requirements.yaml"])?;
    let locked = listed(context, files, folder, ["Chart.lock", "requirements.lock"])?;
    for (dependency, lock) in declared.iter_mut().zip(locked) {
        let is_range = dependency
            .version
            .as_ref()
            .is_none_or(|version| !is_exact(version));
        if is_range && (&lock.name, &lock.repository) == (&dependency.name, &dependency.repository)
        {
            dependency.version = lock.version;
        }
    }
    Ok(declared)
}

fn listed(
    context: &Context,
    files: &Files,
    folder: &TreePath,
    names: [&str; 2],
) -> Result<Vec<Dependency>> {
    let mut dependencies = Vec::new();
    for name in names {
        let path = folder.join(name)?;
        if !files.is_file(&path)? {
            continue;
        }
        let origin = files.origin(&path);
        let documents = context.parse(&files.read(&path)?, &origin, Dialect::Helm)?;
        let list = documents
            .first()
            .and_then(|document| document.get("dependencies")?.as_sequence());
        for node in list.unwrap_or_default() {
            context.budget.spend(Size::of(node).json_memory())?;
            let dependency = node.deserialize().map_err(|error| error.in_file(&origin))?;
            // `version: 1.10` is text to Helm.
            let version = node
                .get("version")
                .and_then(Node::as_scalar)
                .filter(|version| !version.is_null());
            let version = version.map(|version| version.text().to_owned());
            dependencies.push(Dependency {
                range: version.clone(),
                version,
                ..dependency
            });
        }
    }
    Ok(dependencies)
}

fn is_exact(version: &str) -> bool {
    let core = version
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()
        .unwrap_or_default();
    core.split('.')
        .map(|part| part.parse::<u64>().is_ok())
        .eq([true; 3])
}
