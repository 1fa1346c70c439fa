//! `replacements`: a field of one object is copied into fields of others.

mod embedded;
mod path;

use serde::Deserialize;
use serde_json::Value;

use self::path::Path;
use super::{
    decode, id::Id, limits, loader::Loader, nodes, refuse, resources::Resources, selector::Selector,
};
use crate::{
    Result,
    budget::Budget,
    yaml::{Dialect, Node, NodeValue},
};

const NAME: &str = "metadata.name";

/// An item of `replacements`: one replacement, or the path of a file with one or several.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Replacement {
    path: Option<String>,
    source: Option<Source>,
    source_value: Option<String>,
    targets: Option<Vec<Target>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    group: String,
    version: String,
    kind: String,
    name: Option<String>,
    namespace: Option<String>,
    field_path: Option<String>,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    select: Option<Selector>,
    reject: Vec<Selector>,
    field_paths: Vec<String>,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    /// With `index`, picks one part of a string.
    delimiter: String,
    index: isize,
    create: bool,
}

pub(super) fn apply(
    resources: &mut Resources,
    replacement: &Replacement,
    loader: &Loader,
    budget: &Budget,
) -> Result<()> {
    let Some(path) = &replacement.path else {
        return replacement.run(resources, budget);
    };
    if replacement.source.is_some() || replacement.targets.is_some() {
        return Err(refuse("give either `path`, or `source` and `targets`"));
    }
    let (documents, file) = loader.documents(path, Dialect::Kustomization)?;
    let document = documents
        .first()
        .ok_or_else(|| refuse(format!("{path} is empty")))?;
    for node in document
        .as_sequence()
        .unwrap_or(std::slice::from_ref(document))
    {
        let replacement: Replacement = decode::lenient(loader.context, node, &file)?;
        replacement
            .run(resources, budget)
            .map_err(|error| error.at(&file.at(node.line)))?;
    }
    Ok(())
}

impl Replacement {
    fn run(&self, resources: &mut Resources, budget: &Budget) -> Result<()> {
        let value = match (&self.source, &self.source_value) {
            (Some(source), None) => source.read(resources)?,
            (None, Some(text)) => nodes::string(text),
            _ => {
                return Err(refuse(
                    "a replacement needs one of `source` and `sourceValue`",
                ));
            }
        };
        let targets = self
            .targets
            .as_ref()
            .ok_or_else(|| refuse("a replacement needs `targets`"))?;
        targets
            .iter()
            .try_for_each(|target| target.write(resources, &value, budget))
    }
}

impl Source {
    fn read(&self, resources: &Resources) -> Result<Node> {
        let is_named = |id: &Id| {
            id.is_a(&self.group, &self.version, &self.kind)
                && self.name.as_ref().is_none_or(|name| *name == id.name)
                && self
                    .namespace
                    .as_ref()
                    .is_none_or(|namespace| namespace == id.scope() || id.is_cluster_scoped())
        };
        let indices = resources.find(self.name.as_deref(), |resource| {
            resource.ids().any(is_named)
        });
        let wanted = || {
            format!(
                "the source {} {}",
                self.kind,
                self.name.as_deref().unwrap_or("of any name")
            )
        };
        let source = resources.get(resources.only(&indices, wanted)?);

        let path = self.field_path.as_deref().unwrap_or(NAME);
        let value = Path::parse(path)?
            .read(&source.document.node)
            .filter(|value| !is_empty(value));
        let value = value
            .ok_or_else(|| refuse(format!("the source {} has nothing at {path}", source.id)))?;
        let Options {
            delimiter, index, ..
        } = &self.options;
        if delimiter.is_empty() {
            return Ok(value.clone());
        }
        let text = value
            .as_scalar()
            .ok_or_else(|| refuse("a delimiter needs a single value as the source"))?
            .text();
        let part = usize::try_from(*index)
            .ok()
            .and_then(|index| text.split(delimiter).nth(index));
        part.map(nodes::string)
            .ok_or_else(|| refuse(format!("{path} of {} has no part {index}", source.id)))
    }
}

impl Target {
    fn write(&self, resources: &mut Resources, value: &Node, budget: &Budget) -> Result<()> {
        let select = self
            .select
            .as_ref()
            .ok_or_else(|| refuse("a target needs `select`"))?
            .compile()?;
        let rejects = self
            .reject
            .iter()
            .map(Selector::compile)
            .collect::<Result<Vec<_>>>()?;
        let paths = self
            .field_paths
            .iter()
            .map(|path| &**path)
            .chain(self.field_paths.is_empty().then_some(NAME));
        let paths = paths.map(Path::parse).collect::<Result<Vec<_>>>()?;
        let indices = select.find(resources, |resource| {
            select.selects(resource) && !rejects.iter().any(|reject| reject.rejects(resource))
        });
        for index in indices {
            for path in &paths {
                resources.edit(index, |resource| {
                    path.write(resource.node(), self.options.create, budget, &mut |field| {
                        self.set(field, value)?;
                        limits::count_copy(field, path.depth(), budget)
                    })
                })?;
            }
        }
        Ok(())
    }

    /// A single value keeps the type that the field has. In a new field its text decides.
    fn set(&self, field: &mut Node, value: &Node) -> Result<()> {
        let splits = !self.options.delimiter.is_empty();
        let (Some(old), Some(new)) = (field.as_scalar(), value.as_scalar()) else {
            if splits || (field.as_scalar().is_some() && !field.is_null()) {
                return Err(refuse(format!(
                    "{} cannot be put into {}",
                    nodes::shape(value),
                    nodes::shape(field)
                )));
            }
            *field = value.clone();
            return Ok(());
        };
        let text = self
            .options
            .splice(if old.is_null() { "" } else { old.text() }, new.text());
        let bare = nodes::bare(&text);
        field.content = match (field.to_json(), bare.to_json()) {
            (Value::String(_), _) => nodes::string(text).content,
            (Value::Null, _)
            | (Value::Number(_), Value::Number(_))
            | (Value::Bool(_), Value::Bool(_)) => bare.content,
            (Value::Bool(_), _) => {
                return Err(refuse("the field is a boolean, and the new value is not"));
            }
            _ => return Err(refuse("the field is a number, and the new value is not")),
        };
        Ok(())
    }
}

impl Options {
    /// `old` with the chosen part replaced. An index out of range adds a part at that end.
    fn splice(&self, old: &str, new: &str) -> String {
        if self.delimiter.is_empty() {
            return new.to_owned();
        }
        let mut parts: Vec<_> = old.split(&self.delimiter).collect();
        match usize::try_from(self.index) {
            Err(_) => parts.insert(0, new),
            Ok(index) if index >= parts.len() => parts.push(new),
            Ok(index) => parts[index] = new,
        }
        parts.join(&self.delimiter)
    }
}

fn is_empty(node: &Node) -> bool {
    match &node.content {
        NodeValue::Scalar(scalar) => scalar.is_null(),
        NodeValue::Sequence(items) => items.is_empty(),
        NodeValue::Mapping(entries) => entries.is_empty(),
    }
}
