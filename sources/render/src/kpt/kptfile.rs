//! The pipeline in a Kptfile.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use crate::{
    Error, Origin, Reason, Result, TreePath,
    context::Context,
    document::Document,
    yaml::{Node, Scalar},
};

pub(super) struct Kptfile {
    pub(super) mutators: Vec<Function>,
    pub(super) validators: Vec<Function>,
}

pub(super) struct Function {
    pub(super) image: String,
    pub(super) config: Option<Node>,
    pub(super) origin: Origin,
    selectors: Vec<Selector>,
    exclude: Vec<Selector>,
}

/// The fields of a Kptfile that we know. A misspelt `pipeline` must not pass for no pipeline.
const FIELDS: [&str; 9] = [
    "apiVersion",
    "kind",
    "metadata",
    "upstream",
    "upstreamLock",
    "info",
    "inventory",
    "pipeline",
    "status",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct FunctionFields {
    image: Option<String>,
    exec: Option<IgnoredAny>,
    #[serde(rename = "name")]
    _name: Option<String>,
    config_path: Option<String>,
    config_map: Option<Map<String, Value>>,
    selectors: Option<Vec<Selector>>,
    exclude: Option<Vec<Selector>>,
}

/// Every field that is given must match.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Selector {
    api_version: String,
    kind: String,
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl Kptfile {
    pub(super) fn parse(
        context: &Context,
        folder: &TreePath,
        documents: &[Document],
    ) -> Result<Self> {
        let file = context.source.origin(&folder.join("Kptfile")?);
        let kptfile = match documents {
            [only]
                if (only.text(&["apiVersion"]), only.text(&["kind"]))
                    == ("kpt.dev/v1", "Kptfile") =>
            {
                only
            }
            _ => {
                return Err(refuse(
                    "expected one object of kind Kptfile and apiVersion kpt.dev/v1",
                    &file,
                ));
            }
        };
        refuse_unknown(Some(&kptfile.node), &FIELDS, &file)?;
        refuse_unknown(
            kptfile.field(&["pipeline"]),
            &["mutators", "validators"],
            &file,
        )?;
        let functions = |list| match kptfile
            .field(&["pipeline", list])
            .filter(|node| !node.is_null())
        {
            None => Ok(Vec::new()),
            Some(node) => {
                let items = node
                    .as_sequence()
                    .ok_or_else(|| refuse("expected a list of functions", &file.at(node.line)))?;
                items
                    .iter()
                    .map(|item| Function::parse(context, folder, item, &file))
                    .collect()
            }
        };
        Ok(Self {
            mutators: functions("mutators")?,
            validators: functions("validators")?,
        })
    }
}

impl Function {
    pub(super) fn parse(
        context: &Context,
        folder: &TreePath,
        node: &Node,
        file: &Origin,
    ) -> Result<Self> {
        let origin = file.at(node.line);
        let fields: FunctionFields = node.deserialize().map_err(|error| error.in_file(file))?;
        if fields.exec.is_some() {
            let message = "exec is not supported: a repository cannot name a program to run; name an image of the function runner";
            return Err(Error::new(Reason::Unsupported, message).at(&origin));
        }
        let config = match (fields.config_path, fields.config_map) {
            (Some(_), Some(_)) => {
                return Err(refuse("give configPath or configMap, not both", &origin));
            }
            (Some(path), None) => {
                Some(read_config(context, folder, &path).map_err(|error| error.at(&origin))?)
            }
            (None, Some(_)) => node
                .get("configMap")
                .map(|data| config_map(data, &origin))
                .transpose()?,
            (None, None) => None,
        };
        let given = |selectors: Option<Vec<_>>| {
            selectors
                .into_iter()
                .flatten()
                .filter(|one| *one != Selector::default())
                .collect()
        };
        Ok(Self {
            image: fields
                .image
                .ok_or_else(|| refuse("a function needs an image", &origin))?,
            config,
            origin,
            selectors: given(fields.selectors),
            exclude: given(fields.exclude),
        })
    }

    pub(super) fn selects(&self, document: &Document) -> bool {
        let any =
            |selectors: &[Selector]| selectors.iter().any(|selector| selector.matches(document));
        (self.selectors.is_empty() || any(&self.selectors)) && !any(&self.exclude)
    }
}

impl Selector {
    fn matches(&self, document: &Document) -> bool {
        let is = |wanted: &str, path: &[&str]| wanted.is_empty() || document.text(path) == wanted;
        let has = |wanted: &BTreeMap<String, String>, field| {
            wanted.iter().all(|(key, value)| {
                document
                    .field(&["metadata", field, key])
                    .and_then(Node::as_scalar)
                    .map(Scalar::text)
                    == Some(value)
            })
        };
        is(&self.api_version, &["apiVersion"])
            && is(&self.kind, &["kind"])
            && is(&self.name, &["metadata", "name"])
            && is(&self.namespace, &["metadata", "namespace"])
            && has(&self.labels, "labels")
            && has(&self.annotations, "annotations")
    }
}

fn read_config(context: &Context, folder: &TreePath, path: &str) -> Result<Node> {
    let path = folder.join(path)?;
    let origin = context.source.origin(&path);
    if path.below(folder).is_none() {
        return Err(Error::new(
            Reason::InvalidPath,
            "configPath must be inside the package",
        ));
    }
    let mut documents = context.parse(
        &context.source.read(&path)?,
        &origin,
        crate::yaml::Dialect::Kustomize,
    )?;
    documents
        .pop()
        .filter(|_| documents.is_empty())
        .ok_or_else(|| refuse("a function's configuration must be one object", &origin))
}

/// `configMap` as the object that a function gets. Its values are text as written: `1.10` stays.
fn config_map(data: &Node, origin: &Origin) -> Result<Node> {
    let entries =
        data.as_mapping()
            .into_iter()
            .flatten()
            .map(|(key, value)| match value.as_scalar() {
                Some(scalar) => Ok((key.clone(), Value::from(scalar.text()))),
                None => Err(refuse(
                    &format!("configMap.{key} must be text; write a list inside quotes"),
                    &origin.at(value.line),
                )),
            });
    let data: Map<_, _> = entries.collect::<Result<_>>()?;
    Ok(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "function-input"}, "data": data}).into())
}

fn refuse_unknown(node: Option<&Node>, known: &[&str], file: &Origin) -> Result<()> {
    let Some(node) = node.filter(|node| !node.is_null()) else {
        return Ok(());
    };
    let fields = node
        .as_mapping()
        .ok_or_else(|| refuse("expected a mapping", &file.at(node.line)))?;
    match fields
        .iter()
        .find(|(key, _)| !known.contains(&key.as_str()))
    {
        Some((key, value)) => Err(Error::new(
            Reason::Unsupported,
            format!("the field {key} is not supported"),
        )
        .at(&file.at(value.line))),
        None => Ok(()),
    }
}

fn refuse(message: &str, origin: &Origin) -> Error {
    Error::new(Reason::InvalidManifest, message).at(origin)
}
