//! Documents to a function's `ResourceList` and back.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::results;
use crate::{
    Error, Origin, Reason, Result,
    context::Context,
    document::{self, Classified, Document},
    yaml::{self, Dialect, Mapping, Node, NodeValue},
};

const INTERNAL: &str = "internal.config.kubernetes.io/";
/// Older functions look for the same annotations under this prefix.
const LEGACY: &str = "config.kubernetes.io/";

/// What is taken from a function's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Its items replace the input.
    Mutate,
    /// Only whether it failed.
    Validate,
}

/// Has the runner evaluate `image`, which was asked for at `origin`.
pub(crate) fn run(
    context: &Context,
    image: &str,
    config: Option<&Node>,
    input: Vec<Document>,
    mode: Mode,
    origin: &Origin,
) -> Result<Vec<Document>> {
    document::transform(input, &context.budget, |input| {
        evaluate(context, image, config, input, mode, origin)
    })
    .map_err(|error| error.at(origin))
}

fn evaluate(
    context: &Context,
    image: &str,
    config: Option<&Node>,
    input: Vec<Document>,
    mode: Mode,
    origin: &Origin,
) -> Result<Vec<Document>> {
    let refuse = |why: String| {
        Error::new(
            Reason::FunctionFailed,
            format!("the function {image} {why}"),
        )
        .at(origin)
    };
    let output = {
        let _request = context.budget.hold(document::memory(&input))?;
        context
            .host
            .evaluate(image, request(config, &input).into_bytes())?
    };
    let mut output = context
        .reader(Dialect::Kustomize)
        .with_comments()
        .read_all(&output)
        .map_err(|error| refuse(format!("printed something that is not YAML: {error}")))?;
    for finding in output
        .iter()
        .flat_map(results::findings)
        .filter(|finding| finding.is_warning)
    {
        context.warn(origin, &format!("{image}: {}", finding.text));
    }
    if mode == Mode::Validate {
        return Ok(input);
    }
    context.has_run_function.set(true);
    // Taking a missing list for an empty one would prune every object.
    let is_list = |node: &Node| node.get("kind").and_then(Node::as_str) == Some("ResourceList");
    let items = output
        .pop()
        .filter(is_list)
        .and_then(|mut list| list.as_mapping_mut()?.shift_remove("items"));
    let Some(NodeValue::Sequence(items)) = items.map(|items| items.content) else {
        return Err(refuse("printed no ResourceList with items".to_owned()));
    };
    let (mut documents, mut seen) = (Vec::new(), HashSet::new());
    for mut item in items {
        let id = untag(&mut item);
        let (before, is_copy) = (id.and_then(|id| input.get(id)), !seen.insert(id));
        let classified =
            Classified::new(vec![item], &Origin::file(format!("the output of {image}")))?;
        if !classified.skipped.is_empty() {
            return Err(refuse("printed an item that is no object".to_owned()));
        }
        documents.extend(classified.objects.into_iter().map(|mut document| {
            document.origin = before.map_or(origin, |before| &before.origin).clone();
            if is_copy {
                document.origin.set_lookup(None);
            }
            if let Some(before) = before {
                document.node.adopt_comments(&before.node);
            }
            document
        }));
    }
    Ok(documents)
}

fn request(config: Option<&Node>, input: &[Document]) -> String {
    let mut list = Mapping::default();
    list.insert("apiVersion".into(), json!("config.kubernetes.io/v1").into());
    list.insert("kind".into(), json!("ResourceList").into());
    list.insert(
        "items".into(),
        NodeValue::Sequence(input.iter().enumerate().map(tagged).collect()).into(),
    );
    list.extend(config.map(|config| ("functionConfig".into(), config.clone())));
    yaml::to_string_with_comments(&NodeValue::Mapping(list).into())
}

/// The object with the annotations that say which it is and where it came from.
fn tagged((id, document): (usize, &Document)) -> Node {
    let mut node = document.node.clone();
    if let Some(annotations) = node.mapping_at(&["metadata", "annotations"]) {
        let (path, id) = (document.origin.file_name(), id.to_string());
        for (prefix, name, value) in [
            (INTERNAL, "id", &*id),
            (INTERNAL, "index", &id),
            (INTERNAL, "path", path),
            (LEGACY, "index", &id),
            (LEGACY, "path", path),
        ] {
            annotations.insert(format!("{prefix}{name}"), Value::from(value).into());
        }
    }
    node
}

/// Removes those annotations, and says which item of the input this was.
fn untag(item: &mut Node) -> Option<usize> {
    let metadata = item
        .as_mapping_mut()?
        .get_mut("metadata")?
        .as_mapping_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_mapping_mut()?;
    let id = annotations
        .get(&format!("{INTERNAL}id"))
        .and_then(|id| id.as_scalar()?.text().parse().ok());
    annotations.retain(|key, _| {
        !key.starts_with(INTERNAL)
            && key != "config.k8s.io/id"
            && !matches!(key.strip_prefix(LEGACY), Some("index" | "path"))
    });
    if annotations.is_empty() {
        metadata.shift_remove("annotations");
    }
    id
}
