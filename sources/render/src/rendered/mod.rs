//! A whole build, from the path to the manifests and the digest of what went in.

mod edits;

use std::{collections::HashMap, fmt, sync::Arc};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    BuildContext, Capabilities, CommonMetadata, ContentId, Conventions, Destination, Entry, Error,
    Manifest, Reason, Remote, RenderedChart, Result, Secrets, Spec, Tree, TreePath,
    context::Context,
    document::Document,
    folder::{self, Format, Found},
    helm::{self, ChartFolder},
    jsonnet, kpt, kustomize,
    plain::{ParsedFile, PlainReader},
    tree::ReadSet,
    variables::UsedVariables,
};

/// All that a build depends on.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The source.
    pub tree: &'a Arc<dyn Tree>,
    /// What to build from it.
    pub spec: &'a Spec,
    /// The world outside.
    pub host: &'a dyn BuildContext,
}

/// The outcome of a build.
#[derive(Debug)]
pub struct Rendered {
    /// The objects, in the order of the source. A chart's hooks are among them.
    pub manifests: Vec<Manifest>,
    /// What was skipped, and why.
    pub warnings: Vec<String>,
    /// A hash of what went in, and never of what came out: a chart's random values are not in it.
    /// Neither are the values of variables, which the caller adds: see [`Self::variable_names`].
    pub digest: [u8; 32],
    /// The charts that were rendered.
    pub charts: Vec<RenderedChart>,
    /// The values that were decrypted, or looked up in Secrets.
    pub secrets: Secrets,
    /// Whether a function in the runner has had the objects to change.
    pub has_run_function: bool,
    spec: Spec,
    read_set: ReadSet,
    remotes: Vec<(Remote, ReadSet)>,
    capabilities: Option<Capabilities>,
    variables: UsedVariables,
    parsed: Vec<Arc<ParsedFile>>,
    /// In a build of nothing but plain files, the digest before those went into it.
    before_files: Option<Sha256>,
}

/// Builds the objects. Plain files that are the same as in `previous` are not read again.
pub fn render(input: &Input, previous: Option<&Rendered>) -> Result<Rendered> {
    let previous = previous.filter(|previous| previous.spec == *input.spec);
    let context = Context::new(input.tree, input.spec, input.host);
    let mut plain = PlainReader::new(previous.map_or(&[], |previous| &previous.parsed));
    if let Some(previous) = previous {
        context.secrets.replace(previous.secrets.clone());
    }
    let outcome = build(&context, &mut plain).and_then(|it| with_metadata(&context, it));
    let secrets = context.secrets.take();
    let mut charts = context.charts.take();
    for chart in &mut charts {
        chart.failure = chart.failure.take().map(|it| it.redacted(&secrets));
    }
    let mut manifests =
        outcome.map_err(
            |error| match charts.iter().find_map(|it| it.failure.clone()) {
                // A patch has missed the objects of a chart that was left out.
                Some(cause) if error.reason() == Reason::KustomizeFailed => cause,
                _ => error.redacted(&secrets),
            },
        )?;
    if let Some(previous) = previous.filter(|_| !context.is_plain.get()) {
        share_with(&mut manifests, &previous.manifests);
    }

    let read_set = context.source.take_read_set();
    let remotes = context.remotes.take().into_iter();
    let remotes: Vec<_> = remotes
        .map(|(remote, files)| (remote, files.take_read_set()))
        .collect();
    let mut hasher = context.hasher.take();
    let before_files = context.is_plain.get().then(|| hasher.clone());
    read_set.hash_into(&mut hasher);
    for (_, read_set) in &remotes {
        hasher.update([0]);
        read_set.hash_into(&mut hasher);
    }
    Ok(Rendered {
        manifests,
        warnings: context
            .warnings
            .take()
            .iter()
            .map(|text| secrets.redact(text))
            .collect(),
        digest: hasher.finalize().into(),
        charts,
        secrets,
        has_run_function: context.has_run_function.get(),
        spec: input.spec.clone(),
        read_set,
        remotes,
        capabilities: context.capabilities.take(),
        variables: context.variables.take(),
        parsed: plain.finish(),
        before_files,
    })
}

/// Most objects are the same in the next revision, and a chart's on every cluster. They need to be in
/// memory only once, and what follows the build can pass over them.
fn share_with(manifests: &mut [Manifest], known: &[Manifest]) {
    let known: HashMap<_, _> = known.iter().map(|it| (it.text(), it)).collect();
    for manifest in manifests {
        let same = known.get(manifest.text());
        if let Some(&same) = same.filter(|it| it.origin() == manifest.origin()) {
            *manifest = same.clone();
        }
    }
}

fn build(context: &Context, plain: &mut PlainReader) -> Result<Vec<Manifest>> {
    let Context { spec, source, .. } = context;
    let (folder, found) = match source.require(&spec.path)? {
        Entry::File(id) => (
            spec.path.parent().unwrap_or_default(),
            Found::File(spec.path.clone(), id),
        ),
        _ => (
            spec.path.clone(),
            Found::Folder(spec.path.clone(), Format::of(source, &spec.path)?),
        ),
    };
    let refuse =
        |message| Err(Error::new(Reason::HelmFailed, message).at(&source.origin(&spec.path)));
    let overlay = (!spec.overlay.is_empty()).then(|| Value::Object(spec.overlay.clone()).into());
    let mut manifests = match (found, &spec.helm.chart) {
        (Found::Folder(_, Format::Chart), None) => {
            let chart = ChartFolder {
                files: source.clone(),
                path: folder.clone(),
                is_packaged: source.is_chart_archive(),
            };
            finish(context, || helm::release(context, &chart))?
        }
        (Found::Folder(_, Format::Chart), Some(_)) => {
            return refuse(
                "this is a chart and build.helm.chart names another, so the values could be meant for either",
            );
        }
        (_, None) if spec.helm.explicit => {
            return refuse(
                "there are settings for Helm, but no Chart.yaml here and no build.helm.chart",
            );
        }
        (Found::Folder(_, Format::Kustomization), None)
            if matches!(spec.conventions, Conventions::Flux | Conventions::ArgoCd) =>
        {
            return finish(context, || {
                kustomize::build_edited(context, &folder, &spec.overlay)
            });
        }
        (Found::Folder(_, Format::Plain), None) if spec.conventions == Conventions::Flux => {
            return finish(context, || build_as_kustomization(context, &folder));
        }
        (Found::Folder(_, Format::Kustomization), None) => {
            return finish(context, || {
                kustomize::build(context, &folder, overlay.as_ref())
            });
        }
        (Found::Folder(_, format), _) => build_folder(context, plain, &folder, format)?,
        (Found::File(path, _), Some(_)) if helm::values_files(context)?.contains(&path) => {
            Vec::new()
        }
        (Found::File(path, id), chart) => {
            let manifests = read_file(context, plain, &path, id)?;
            if manifests.is_empty() && chart.is_none() && plain.skipped_part_of(&path) {
                let message = "the path names this file, but it is not a Kubernetes manifest";
                return Err(Error::new(Reason::InvalidManifest, message).at(&source.origin(&path)));
            }
            manifests
        }
    };
    if let Some(chart) = &spec.helm.chart {
        let chart = ChartFolder::fetch(context, chart)?;
        manifests.extend(finish(context, || helm::release(context, &chart))?);
    }
    let Some(fields) = overlay else {
        return Ok(manifests);
    };
    context.budget.restart_objects();
    finish(context, || {
        let documents = manifests
            .into_iter()
            .map(|manifest| manifest.to_document(&context.budget));
        kustomize::overlay(context, &folder, documents.collect::<Result<_>>()?, &fields)
    })
}

fn read_file(
    context: &Context,
    plain: &mut PlainReader,
    path: &TreePath,
    id: ContentId,
) -> Result<Vec<Manifest>> {
    if jsonnet::is_program(path.name()) {
        finish(context, || jsonnet::build(context, path))
    } else {
        plain.read(context, path, id)
    }
}

fn build_as_kustomization(context: &Context, folder: &TreePath) -> Result<Vec<Document>> {
    let found = folder::search(context, folder)?;
    let resources = found.iter().filter_map(|found| {
        let (Found::File(path, _) | Found::Folder(path, _)) = found;
        Some(format!("./{}", path.below(folder)?))
    });
    let mut fields = context.spec.overlay.clone();
    fields.insert("resources".to_owned(), resources.collect());
    kustomize::build_generated(context, folder, &Value::Object(fields).into())
}

fn with_metadata(context: &Context, manifests: Vec<Manifest>) -> Result<Vec<Manifest>> {
    let CommonMetadata {
        labels,
        annotations,
    } = &context.spec.common_metadata;
    if labels.is_empty() && annotations.is_empty() {
        return Ok(manifests);
    }
    context.is_plain.set(false);
    context.budget.restart_objects();
    let mut marked = Vec::with_capacity(manifests.len());
    for manifest in manifests {
        marked.extend(finish(context, || {
            let mut document = manifest.to_document(&context.budget)?;
            for (field, pairs) in [("labels", labels), ("annotations", annotations)] {
                for (key, value) in pairs {
                    if let Some(map) = document.node.mapping_at(&["metadata", field]) {
                        map.insert(key.clone(), Value::from(&**value).into());
                    }
                }
            }
            Ok(vec![document])
        })?);
    }
    Ok(marked)
}

/// Runs a builder and turns its documents into text, which frees the memory that it worked in.
fn finish(
    context: &Context,
    builder: impl FnOnce() -> Result<Vec<Document>>,
) -> Result<Vec<Manifest>> {
    context.is_plain.set(false);
    let _scope = context.budget.scope();
    Manifest::from_documents(builder()?, &context.budget)
}

fn build_folder(
    context: &Context,
    plain: &mut PlainReader,
    folder: &TreePath,
    format: Format,
) -> Result<Vec<Manifest>> {
    match format {
        Format::Kustomization => finish(context, || kustomize::build(context, folder, None)),
        Format::Package => finish(context, || kpt::build(context, folder)),
        Format::Chart => {
            let message = "a chart needs a set of its own, with this as its path; or list it in .lockstepignore";
            Err(Error::new(Reason::HelmFailed, message).at(&context.source.origin(folder)))
        }
        Format::Plain => {
            let values_files = helm::values_files(context)?;
            let mut manifests = Vec::new();
            for found in folder::search(context, folder)? {
                manifests.extend(match found {
                    Found::File(path, _) if values_files.contains(&path) => continue,
                    Found::File(path, id) => read_file(context, plain, &path, id)?,
                    Found::Folder(path, format) => build_folder(context, plain, &path, format)?,
                });
            }
            Ok(manifests)
        }
    }
}

impl Rendered {
    /// Whether a build from `tree` would read exactly what this build read. It reads no file.
    pub fn holds_for_tree(&self, tree: &dyn Tree) -> bool {
        self.read_set.holds_for(tree)
    }

    /// The variables in a chart's values, and in branches that it may take. With those that the
    /// manifests refer to, they are all that the objects depend on.
    pub fn variable_names(&self) -> impl Iterator<Item = &String> {
        let in_templates = self.charts.iter().flat_map(|chart| &chart.variables);
        self.variables.names().chain(in_templates)
    }

    /// Whether a chart was rendered.
    pub fn has_chart(&self) -> bool {
        !self.charts.is_empty()
    }

    /// What it was built by.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Whether a change in its cluster's capabilities can change the digest.
    pub fn follows_capabilities(&self) -> bool {
        let mut charts = self.charts.iter();
        self.capabilities.is_some() && charts.any(|chart| !chart.capabilities.is_empty())
    }

    /// Whether a capability that a chart names is another `now` than it was for this build.
    pub fn is_outdated_by(&self, now: &Capabilities) -> bool {
        let mut uses = self.charts.iter().map(|chart| &chart.capabilities);
        let then = self.capabilities.as_ref();
        then.is_some_and(|then| uses.any(|used| used.of(then) != used.of(now)))
    }

    /// Whether `host` gives the variables, capabilities, revisions and remote files that this build
    /// was given. What a chart has looked up is not compared.
    pub fn holds_for_host(&self, host: &dyn BuildContext) -> Result<bool> {
        let destination = host.destination();
        let holds = |chart: &RenderedChart| {
            let revision = destination.revision_of(&chart.release);
            chart.revision.is_none_or(|told| told == revision)
                && (chart.failure.is_none() || matches!(destination, Destination::Draft))
        };
        if !self.variables.are_the_same_in(host.variables()) || !self.charts.iter().all(holds) {
            return Ok(false);
        }
        if self.capabilities.is_some() && host.capabilities()? != self.capabilities {
            return Ok(false);
        }
        for (remote, read_set) in &self.remotes {
            if !read_set.holds_for(&*host.fetch(remote)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input")
            .field("spec", self.spec)
            .finish_non_exhaustive()
    }
}
