//! Helm's output as documents, each traced to its template.

use std::collections::{BTreeSet, HashMap};

use super::{chart::ChartFolder, ciphertext::Ciphertexts, dependencies, refuse};
use crate::{
    Lookup, Origin, Result,
    context::Context,
    document::{Classified, Document},
    yaml::{Dialect, Mapping, Node},
};

/// What Helm puts before each document, followed by the chart's name and the template's path.
const SEPARATOR: &str = "---\n# Source: ";

/// The documents that Helm has printed.
#[derive(Default)]
pub(super) struct Printed {
    pub(super) documents: Vec<Document>,
    /// The origins of those from a `crds` folder.
    pub(super) crd_files: BTreeSet<String>,
}

pub(super) fn read(
    context: &Context,
    output: &str,
    ChartFolder {
        files,
        path: folder,
        ..
    }: &ChartFolder,
    ciphertexts: &Ciphertexts,
) -> Result<Printed> {
    let _output = context.budget.hold(output.len())?;
    let starts = output.match_indices(SEPARATOR).map(|(start, _)| start);
    let mut bounds: Vec<_> = starts
        .filter(|&start| start == 0 || output[..start].ends_with('\n'))
        .collect();
    bounds.push(output.len());

    let part = |bounds: &[usize]| {
        let part = &output[bounds[0] + SEPARATOR.len()..bounds[1]];
        let (source, text) = part.split_once('\n').unwrap_or((part, ""));
        (source.split_once('/').map_or(source, |it| it.1), text)
    };
    let mut parts: Vec<_> = bounds.windows(2).map(part).collect();
    // Helm prints the `crds` folders first, and those of undeclared subcharts in random order.
    let declared = dependencies::declared(context, files, folder)?;
    let crds = parts.partition_point(|(template, _)| is_in_crds(template));
    parts[..crds].sort_by_key(|(template, _)| {
        let subchart = template.strip_prefix("charts/")?.split('/').next()?;
        let mut names = declared
            .iter()
            .map(|it| it.alias.as_ref().unwrap_or(&it.name));
        let owner = template.split_once("/crds/")?.0;
        Some((names.position(|name| name == subchart), owner))
    });

    let mut printed = Printed::default();
    for (template, text) in parts {
        let is_in_crds = is_in_crds(template);
        let template = files.origin(&folder.join(template).unwrap_or_else(|_| folder.clone()));
        printed
            .crd_files
            .extend(is_in_crds.then(|| template.to_string()));
        // Lines are those of the output, which the template does not have.
        let rendered = Origin::file(format!("{template} (rendered)"));
        let parsed = context.reader(Dialect::Helm).read_all(text.as_bytes());
        for document in parsed.iter().flatten() {
            ciphertexts
                .refuse_in(document)
                .map_err(|error| error.at(&template))?;
        }
        let mut nodes = context.decrypt(parsed, &rendered)?;
        nodes.retain(|node| !node.as_mapping().is_some_and(Mapping::is_empty));
        let classified = Classified::new(nodes, &rendered)?;
        if let Some(skipped) = classified.skipped.first() {
            return Err(
                refuse("this is no Kubernetes object: it has no kind and no metadata").at(skipped),
            );
        }
        printed
            .documents
            .extend(classified.objects.into_iter().map(|document| Document {
                origin: template.clone(),
                ..document
            }));
    }
    Ok(printed)
}

fn is_in_crds(path: &str) -> bool {
    match path.split_once('/') {
        Some(("charts", subchart)) => subchart.split_once('/').is_some_and(|it| is_in_crds(it.1)),
        Some((folder, _)) => folder == "crds",
        None => false,
    }
}

impl Printed {
    fn is_from_crds(&self, document: &Document) -> bool {
        self.crd_files.contains(document.origin.file_name())
    }

    /// Notes in its origin how to look each object up. Those without a namespace are in `namespace`.
    pub(super) fn note_lookups(&mut self, namespace: &str) {
        for document in &mut self.documents {
            let [_, kind, namespace, name] = key(document, namespace).map(str::to_owned);
            let lookup = Lookup {
                api_version: document.text(&["apiVersion"]).to_owned(),
                kind,
                namespace: Some(namespace),
                name: Some(name),
            };
            document.origin.set_lookup(Some(lookup));
        }
    }

    /// What the `crds` folders add to a cluster's API versions.
    pub(super) fn defined_kinds(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for crd in self.documents.iter().filter(|it| self.is_from_crds(it)) {
            let (group, kind) = (
                crd.text(&["spec", "group"]),
                crd.text(&["spec", "names", "kind"]),
            );
            let versions = crd.field(&["spec", "versions"]).and_then(Node::as_sequence);
            for version in versions.unwrap_or_default() {
                let is_served = version.get("served").is_some_and(|it| it.to_json() == true);
                if is_served && let Some(name) = version.get("name").and_then(Node::as_str) {
                    names.extend([format!("{group}/{name}"), format!("{group}/{name}/{kind}")]);
                }
            }
        }
        names
    }

    /// Keeps one copy of an object that was printed twice, the one that Helm leaves on the cluster:
    /// the last from a template, or else the first from a `crds` folder.
    pub(super) fn drop_repeats(&mut self, context: &Context, namespace: &str) {
        let mut places = HashMap::new();
        for document in std::mem::take(&mut self.documents) {
            let next = self.documents.len();
            let place = identity(&document, namespace)
                .map_or(next, |identity| *places.entry(identity).or_insert(next));
            let Some(earlier) = self.documents.get(place) else {
                self.documents.push(document);
                continue;
            };
            let (kept, dropped) = if self.is_from_crds(&document) {
                (earlier, &document)
            } else {
                (&document, earlier)
            };
            if kept.node.to_json() != dropped.node.to_json() {
                let (kind, name) = (kept.text(&["kind"]), kept.text(&["metadata", "name"]));
                let message = format!("{kind} {name} is taken from {} instead", kept.origin);
                context.warn(&dropped.origin, &message);
            }
            if !self.is_from_crds(&document) {
                self.documents[place] = document;
            }
        }
    }
}

/// There is none where two of one name can both be meant: for hooks, and for different clusters.
fn identity(document: &Document, default_namespace: &str) -> Option<[String; 5]> {
    let annotation = |name| document.text(&["metadata", "annotations", name]);
    let [group, kind, namespace, name] = key(document, default_namespace);
    let clusters = annotation("lockstep.dev/cluster-selector");
    (!name.is_empty() && annotation("helm.sh/hook").is_empty())
        .then(|| [group, kind, namespace, name, clusters].map(str::to_owned))
}

/// The group, kind, namespace and name.
fn key<'a>(document: &'a Document, default_namespace: &'a str) -> [&'a str; 4] {
    let group = document.text(&["apiVersion"]).split_once('/');
    let namespace = Some(document.text(&["metadata", "namespace"])).filter(|it| !it.is_empty());
    [
        group.map_or("", |(group, _)| group),
        document.text(&["kind"]),
        namespace.unwrap_or(default_namespace),
        document.text(&["metadata", "name"]),
    ]
}
