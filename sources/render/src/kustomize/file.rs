//! The kustomization file.

use std::rc::Rc;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};

use super::{
    charts, decode, generate,
    loader::Loader,
    nodes::Pairs,
    order::SortOptions,
    patch::{OpenApi, Patch},
    provenance::Provenance,
    refuse,
    replace::Replacement,
    transform,
    vars::Var,
};
use crate::{
    Origin, Result,
    yaml::{self, Dialect, Node, NodeValue, Problem},
};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A kustomization and where it is written.
pub(super) struct File {
    pub(super) fields: Fields,
    pub(super) origin: Origin,
    pub(super) provenance: Rc<Provenance>,
    node: Node,
}

/// What a kustomization says, deprecated spellings included.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Fields {
    api_version: Option<String>,
    pub(super) kind: Kind,
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,

    pub(super) resources: Vec<String>,
    pub(super) bases: Vec<String>,
    pub(super) components: Vec<String>,
    pub(super) configurations: Vec<String>,
    pub(super) crds: Vec<String>,
    pub(super) openapi: OpenApi,

    pub(super) config_map_generator: Vec<generate::Generator>,
    pub(super) secret_generator: Vec<generate::Generator>,
    pub(super) generator_options: generate::Options,
    pub(super) helm_charts: Vec<charts::Chart>,
    pub(super) helm_chart_inflation_generator: Vec<charts::Chart>,
    pub(super) helm_globals: charts::Globals,
    pub(super) generators: Vec<String>,

    pub(super) patches_strategic_merge: Vec<String>,
    pub(super) patches: Vec<Patch>,
    pub(super) namespace: String,
    pub(super) name_prefix: String,
    pub(super) name_suffix: String,
    pub(super) labels: Vec<transform::Labels>,
    pub(super) common_labels: Pairs,
    pub(super) common_annotations: Pairs,
    pub(super) patches_json6902: Vec<Patch>,
    pub(super) replicas: Vec<transform::Replicas>,
    pub(super) images: Vec<transform::Image>,
    pub(super) image_tags: Vec<transform::Image>,
    pub(super) replacements: Vec<Replacement>,
    pub(super) transformers: Vec<String>,
    pub(super) validators: Vec<String>,

    pub(super) vars: Vec<Var>,
    pub(super) sort_options: Option<SortOptions>,
    pub(super) build_metadata: Vec<BuildMetadata>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) enum Kind {
    #[default]
    Kustomization,
    Component,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum BuildMetadata {
    ManagedByLabel,
    OriginAnnotations,
    TransformerAnnotations,
}

impl File {
    /// Reads the kustomization of a folder.
    pub(super) fn find(loader: &Loader) -> Result<Self> {
        let mut present = Vec::new();
        for name in NAMES {
            if loader.files.is_file(&loader.folder.join(name)?)? {
                present.push(name);
            }
        }
        let name = match present[..] {
            [name] => name,
            [] => {
                return Err(refuse(format!(
                    "the folder {} has no kustomization.yaml",
                    loader.origin()
                )));
            }
            _ => {
                return Err(refuse(format!(
                    "the folder {} has both {}",
                    loader.origin(),
                    present.join(" and ")
                )));
            }
        };
        let (bytes, origin) = loader.read(name)?;
        let parse = |dialect| loader.context.reader(dialect).read_all(&bytes);
        let parsed = match parse(Dialect::Kustomization) {
            // kustomize lets the last one win here, so there are kustomizations that have two.
            Err(yaml::Error {
                line,
                problem: problem @ Problem::DuplicateKey { .. },
            }) => {
                loader.context.warn(
                    &origin.at(line),
                    &format!("{problem}; only the last one counts"),
                );
                parse(Dialect::Helm)
            }
            parsed => parsed,
        };
        let mut documents = loader.context.decrypt(parsed, &origin)?.into_iter();
        let Some(node) = documents.next().filter(has_content) else {
            return Err(refuse(
                "the kustomization is empty; write `resources: []` if it is meant to be",
            )
            .at(&origin));
        };
        if let Some(second) = documents.next() {
            loader.context.warn(
                &origin.at(second.line),
                "only the first document of a kustomization is read",
            );
        }
        Self::new(loader, node, origin, loader.provenance(name))
    }

    /// A kustomization that is in no file.
    pub(super) fn of_overlay(loader: &Loader, fields: &Node) -> Result<Self> {
        let origin = Origin::file(format!("the overlay of {}", loader.origin()));
        Self::new(loader, fields.clone(), origin, Rc::default())
    }

    /// The same with other fields. Lists and maps are added to, and an item replaces one of its name.
    pub(super) fn edited(mut self, loader: &Loader, edits: &Map<String, Value>) -> Result<Self> {
        for (name, value) in edits {
            let Some(fields) = self.node.as_mapping_mut() else {
                break;
            };
            let field = fields.get_or_insert_with(name, || Value::Null.into());
            match (&mut field.content, Node::from(value.clone()).content) {
                (NodeValue::Sequence(items), NodeValue::Sequence(added)) => {
                    let name = |item: &Node| item.get("name").map(Node::to_json);
                    items.retain(|old| {
                        name(old).is_none() || added.iter().all(|new| name(new) != name(old))
                    });
                    items.extend(added);
                }
                (NodeValue::Mapping(entries), NodeValue::Mapping(added)) => entries.extend(added),
                (content, new) => *content = new,
            }
        }
        Self::new(loader, self.node, self.origin, self.provenance)
    }

    fn new(
        loader: &Loader,
        node: Node,
        origin: Origin,
        provenance: Rc<Provenance>,
    ) -> Result<Self> {
        let fields: Fields = decode::strict(loader.context, &node, &origin)?;
        let expected = match fields.kind {
            Kind::Kustomization => "kustomize.config.k8s.io/v1beta1",
            Kind::Component => "kustomize.config.k8s.io/v1alpha1",
        };
        if fields
            .api_version
            .as_ref()
            .is_some_and(|version| version != expected)
        {
            let here = origin.at(node.line_of(["apiVersion"]));
            return Err(refuse(format!("apiVersion must be {expected}")).at(&here));
        }
        Ok(Self {
            fields,
            origin,
            provenance,
            node,
        })
    }

    /// Where a field is written.
    pub(super) fn at(&self, field: &str) -> Origin {
        self.origin.at(self.node.line_of([field]))
    }

    /// Runs `step` on each item of a list, and places its error at that item.
    pub(super) fn each<T>(
        &self,
        field: &str,
        items: &[T],
        mut step: impl FnMut(&T, &Origin) -> Result<()>,
    ) -> Result<()> {
        items.iter().enumerate().try_for_each(|(index, item)| {
            let here = self
                .origin
                .at(self.node.line_of([field, &index.to_string()]));
            step(item, &here).map_err(|error| error.at(&here))
        })
    }
}

/// A file that was cut short must not be taken for an empty list of objects.
fn has_content(node: &Node) -> bool {
    node.as_mapping().is_none_or(|entries| {
        entries
            .iter()
            .any(|(key, value)| key != "apiVersion" && key != "kind" && !value.is_null())
    })
}
