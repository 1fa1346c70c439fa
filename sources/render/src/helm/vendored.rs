//! The subcharts that a chart has in its `charts` folder.

use std::{collections::BTreeMap, io::Read};

use bytes::Bytes;
use flate2::read::GzDecoder;
use lockstep_version::{VersionRange, parse};

use crate::{TreePath, context::Context, yaml::Dialect};

/// The most of an archive that is searched for its `Chart.yaml`, and the most of that file.
const MOST_SEARCHED: u64 = 100 << 20;
const LARGEST_MANIFEST: u64 = 1 << 20;

/// Their names and versions.
pub(super) struct Vendored(Vec<(String, String)>);

impl Vendored {
    /// Those among `files` that are in the folder `charts`, as folders or as archives.
    pub(super) fn of(
        context: &Context,
        files: &BTreeMap<TreePath, Bytes>,
        charts: &TreePath,
    ) -> Self {
        let identify = |(path, content): (&TreePath, &Bytes)| {
            let manifest = match path.below(charts)?.split_once('/') {
                Some((_, "Chart.yaml")) => content.clone(),
                Some(_) => return None,
                None => manifest_in(content)?,
            };
            let manifest = context.reader(Dialect::Helm).read_all(&manifest).ok()?;
            let field = |name| Some(manifest.first()?.get(name)?.as_scalar()?.text().to_owned());
            Some((field("name")?, field("version").unwrap_or_default()))
        };
        Self(files.iter().filter_map(identify).collect())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    /// What is wrong, if the chart `name` is there and only at versions outside `range`. Helm would
    /// take it all the same, but without its alias and its condition.
    pub(super) fn misfit(&self, name: &str, range: &str) -> Option<String> {
        let wanted: VersionRange = range.parse().ok()?;
        let versions = self.0.iter().filter(|(own, _)| own == name);
        let versions: Vec<_> = versions.map(|(_, version)| version.as_str()).collect();
        let fits = |version: &&str| parse::lenient(version).is_none_or(|it| wanted.contains(&it));
        (!versions.is_empty() && !versions.iter().any(fits)).then(|| {
            let found = versions.join(" and ");
            format!("the dependency {name} must be {range}, and charts/ has {found}")
        })
    }
}

fn manifest_in(archive: &[u8]) -> Option<Bytes> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(MOST_SEARCHED));
    let entry = archive
        .entries()
        .ok()?
        .map_while(Result::ok)
        .find(|entry| {
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            matches!(path.split_once('/'), Some((_, "Chart.yaml")))
        })?;
    let mut manifest = Vec::new();
    entry
        .take(LARGEST_MANIFEST)
        .read_to_end(&mut manifest)
        .ok()?;
    Some(manifest.into())
}
