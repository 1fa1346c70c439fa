//! A chart's files, with the dependencies that `helm dependency build` would add.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::{
    dependencies::{self, Dependency},
    helmignore::{self, HelmIgnore},
    refuse,
    vendored::Vendored,
};
use crate::{Entry, Remote, Result, Revision, TreePath, context::Context, tree::Files};

/// Helm's own limit on a chart, unpacked.
pub(super) const MAX_BYTES: usize = 100 << 20;
const MAX_NESTING: usize = 16;

/// Files by their path from the chart's root.
#[derive(Default)]
pub(super) struct Chart {
    pub(super) files: BTreeMap<TreePath, Bytes>,
    bytes: usize,
}

/// A folder that holds a chart.
pub(crate) struct ChartFolder {
    pub(crate) files: Files,
    pub(crate) path: TreePath,
    /// Whether it is the content of an archive. Helm loads all of that, whatever `.helmignore` says.
    pub(crate) is_packaged: bool,
}

impl ChartFolder {
    /// A chart from a repository.
    pub(crate) fn fetch(context: &Context, chart: &Remote) -> Result<Self> {
        Ok(Self {
            files: context.remote(chart)?,
            path: TreePath::default(),
            is_packaged: true,
        })
    }
}

impl Chart {
    pub(super) fn collect(context: &Context, folder: &ChartFolder) -> Result<Self> {
        let mut chart = Self::default();
        let root = TreePath::default();
        let rules = chart.add(context, folder, &root)?;
        // The rules have been applied. Helm would apply them again to the folder that it is given,
        // and so to the files of dependencies, which it otherwise gets as archives.
        if chart
            .files
            .keys()
            .any(|path| rules.hides_file(path.as_str()))
        {
            chart.files.remove(&root.join(helmignore::FILE_NAME)?);
        }
        Ok(chart)
    }

    /// Adds a template that gives `.Release` its revision, for which `helm template` has no flag.
    /// All templates share that map, and Helm runs the one with the most folders in its path first.
    pub(super) fn set_revision(&mut self, Revision { number, is_install }: Revision) -> Result<()> {
        let path = format!("templates/{}revision.yaml", "0/".repeat(4 * MAX_NESTING));
        let is_upgrade = !is_install;
        let template = format!(
            r#"{{{{ $_ := set (set (set .Release "Revision" {number}) "IsInstall" {is_install}) "IsUpgrade" {is_upgrade} }}}}"#
        );
        self.files.insert(path.parse()?, template.into());
        // Its rules have been applied, and must not hide this file.
        self.files.remove(&helmignore::FILE_NAME.parse()?);
        Ok(())
    }

    /// Puts the chart in `folder` and its dependencies at `target`, and returns its rules.
    fn add(
        &mut self,
        context: &Context,
        folder: &ChartFolder,
        target: &TreePath,
    ) -> Result<HelmIgnore> {
        let manifest = folder.files.origin(&folder.path.join("Chart.yaml")?);
        if target.names().count() > 2 * MAX_NESTING {
            return Err(refuse("the chart's dependencies form a cycle").at(&manifest));
        }
        let rules = HelmIgnore::read(&folder.files, &folder.path)?;
        self.copy(context, folder, &folder.path, &rules, target)?;
        let subcharts = target.join("charts")?;
        let vendored = Vendored::of(context, &self.files, &subcharts);
        let mut fetched = BTreeSet::new();
        for Dependency {
            name,
            repository,
            range,
            version,
            ..
        } in dependencies::declared(context, &folder.files, &folder.path)?
        {
            match range.and_then(|range| vendored.misfit(&name, &range)) {
                // Nobody but its publisher could mend it.
                Some(misfit) if folder.is_packaged => context.warn(&manifest, &misfit),
                Some(misfit) => {
                    let message = format!("{misfit}: run `helm dependency update`");
                    return Err(refuse(message).at(&manifest));
                }
                None => {}
            }
            let url = repository.unwrap_or_default();
            // One chart may be listed under several aliases.
            if url.is_empty()
                || vendored.has(&name)
                || !fetched.insert((name.clone(), version.clone()))
            {
                continue;
            }
            let dependency =
                locate(context, folder, url, name, version).map_err(|error| error.at(&manifest))?;
            // Helm goes by the name in a subchart's Chart.yaml, and not by that of its folder.
            let target = subcharts.join(&format!("dependency-{}", fetched.len()))?;
            self.add(context, &dependency, &target)?;
        }
        Ok(rules)
    }

    /// Copies what is in `current`, which is `folder` or inside it.
    fn copy(
        &mut self,
        context: &Context,
        folder: &ChartFolder,
        current: &TreePath,
        rules: &HelmIgnore,
        target: &TreePath,
    ) -> Result<()> {
        let files = &folder.files;
        for (path, entry) in files.list(current, |_, _| true)? {
            let inside = path.below(&folder.path).unwrap_or_default();
            let is_excluded = files.is(&context.source) && context.spec.exclude.contains(&path);
            if is_excluded || (!folder.is_packaged && rules.matches(inside, entry == Entry::Folder))
            {
                continue;
            }
            if entry == Entry::Folder {
                self.copy(context, folder, &path, rules, target)?;
                continue;
            }
            // What the chart's author calls irrelevant, such as a subchart's README, makes no release.
            let bytes = if folder.is_packaged && rules.hides_file(inside) && !shapes_objects(inside)
            {
                files.read_outside_digest(&path)?
            } else {
                files.read(&path)?
            };
            self.bytes += bytes.len();
            if self.bytes > MAX_BYTES {
                let message = format!(
                    "the chart is larger than the limit of {} MiB",
                    MAX_BYTES >> 20
                );
                return Err(refuse(message).at(&files.origin(&folder.path)));
            }
            context.budget.spend(bytes.len())?;
            // Helm adds this rule to those of every folder that it loads.
            if folder.is_packaged || !inside.starts_with("templates/.") {
                self.files.insert(target.join(inside)?, bytes);
            }
        }
        Ok(())
    }
}

fn locate(
    context: &Context,
    parent: &ChartFolder,
    url: String,
    name: String,
    version: Option<String>,
) -> Result<ChartFolder> {
    let folder = if let Some(path) = url.strip_prefix("file://") {
        ChartFolder {
            files: parent.files.clone(),
            path: parent.path.join(path)?,
            is_packaged: false,
        }
    } else if url.contains("://") {
        ChartFolder::fetch(context, &Remote::Chart { url, name, version })?
    } else {
        return Err(refuse(format!(
            "the dependency {name} names its repository as {url:?}: give the URL instead"
        )));
    };
    folder.files.require(&folder.path.join("Chart.yaml")?)?;
    Ok(folder)
}

/// Whether Helm itself reads the file, and not only a template that asks for it.
fn shapes_objects(path: &str) -> bool {
    match path.split_once('/') {
        Some(("charts", subchart)) => subchart
            .split_once('/')
            .is_none_or(|(_, inside)| shapes_objects(inside)),
        Some((folder, _)) => matches!(folder, "templates" | "crds"),
        None => matches!(path, "Chart.yaml" | "values.yaml"),
    }
}
