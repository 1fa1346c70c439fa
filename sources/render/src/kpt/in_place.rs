//! Runs functions on a package, and puts what they change back into its files.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::{kptfile::Function, read_package, render_package, run};
use crate::{
    BuildContext, Error, Origin, Reason, Result, Spec, Tree, TreePath,
    context::Context,
    document::{Document, looks_like_manifest},
    functions::Mode,
    yaml::{self, Dialect, Node, NodeValue},
};

/// What functions have made of a package.
#[derive(Debug)]
pub struct Edited {
    /// The files that differ, each with its new text, or with none if it has no object left.
    pub files: BTreeMap<String, Option<String>>,
    /// What was skipped, and what the functions warn of.
    pub warnings: Vec<String>,
}

/// The objects that are to stand in a file, by the line of the one that they replace. Line 0 is its end.
type Places = BTreeMap<usize, Vec<Node>>;

/// Runs the pipeline of the package at the root of `tree`, or else one `function`, which is given as a
/// Kptfile would list it.
pub fn edit_package(
    tree: &Arc<dyn Tree>,
    host: &dyn BuildContext,
    function: Option<Value>,
) -> Result<Edited> {
    let (spec, root) = (Spec::default(), TreePath::default());
    let context = Context::new(tree, &spec, host);
    let before = read_package(&context, &root)?;
    let after = if let Some(function) = function {
        let function = Function::parse(
            &context,
            &root,
            &function.into(),
            &Origin::file("the function"),
        )?;
        run(&context, &root, &function, before.clone(), Mode::Mutate)?
    } else {
        context.warnings.take();
        render_package(&context, &root)?
    };
    let mut files = BTreeMap::new();
    for (name, mut places) in places(&before, after) {
        let path = name.parse()?;
        let old = context
            .source
            .is_file(&path)?
            .then(|| context.source.read(&path));
        let old = old.transpose()?.unwrap_or_default();
        let origin = Origin::file(&*name);
        let nodes =
            yaml::parse(&old, Dialect::Kustomize).map_err(|error| error.in_file(&origin))?;
        let mut wanted = replace(nodes.clone(), &mut places);
        wanted.extend(places.into_values().flatten());
        if !nodes
            .iter()
            .map(Node::to_json)
            .eq(wanted.iter().map(Node::to_json))
        {
            let new = (!wanted.is_empty()).then(|| rewrite(&old, &wanted, &origin));
            files.insert(name, new.transpose()?);
        }
    }
    Ok(Edited {
        files,
        warnings: context.warnings.take(),
    })
}

/// An object that a function has made takes the place of one of its name that has gone, or else gets a file.
fn places(before: &[Document], after: Vec<Document>) -> BTreeMap<String, Places> {
    let identity = |it: &Document| [it.text(&["kind"]), it.text(&["metadata", "name"])].join("_");
    let mut files = BTreeMap::<_, Places>::new();
    for Document { origin, .. } in before {
        files
            .entry(origin.file_name().to_owned())
            .or_default()
            .insert(origin.line(), Vec::new());
    }
    let namesakes: HashMap<_, _> = before.iter().map(|it| (identity(it), &it.origin)).collect();
    for document in after {
        let is_known = |it: &&Origin| {
            it.line() > 0
                && files
                    .get(it.file_name())
                    .is_some_and(|file| file.contains_key(&it.line()))
        };
        let name = identity(&document);
        let place = Some(&document.origin)
            .filter(is_known)
            .or(namesakes.get(&name).copied());
        let (file, line) = if let Some(origin) = place {
            (origin.file_name().to_owned(), origin.line())
        } else {
            let folder = document.origin.file_name().strip_suffix("Kptfile");
            let name = name
                .to_lowercase()
                .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
            (format!("{}{name}.yaml", folder.unwrap_or_default()), 0)
        };
        files
            .entry(file)
            .or_default()
            .entry(line)
            .or_default()
            .push(document.node);
    }
    files
}

fn rewrite(old: &[u8], wanted: &[Node], file: &Origin) -> Result<String> {
    let text = yaml::decode(old).map_err(|error| error.in_file(file))?;
    yaml::rewrite(&text, Dialect::Kustomize, wanted).ok_or_else(|| {
        let message =
            "the change would reach other fields through an anchor: write its aliases out";
        Error::new(Reason::Unsupported, message).at(file)
    })
}

/// `nodes`, with each object replaced by those that `places` has for its line.
fn replace(nodes: Vec<Node>, places: &mut Places) -> Vec<Node> {
    let mut replaced = Vec::new();
    for mut node in nodes {
        let is_list = node
            .get("kind")
            .and_then(Node::as_str)
            .is_some_and(|it| it.ends_with("List"));
        let (line, is_manifest) = (node.line, looks_like_manifest(&node));
        let list = match &mut node.content {
            NodeValue::Mapping(fields) if is_list => {
                fields.get_mut("items").map(|it| &mut it.content)
            }
            other => Some(other),
        };
        match list {
            _ if !is_manifest => replaced.push(node),
            Some(NodeValue::Sequence(items)) => {
                *items = replace(std::mem::take(items), places);
                replaced.push(node);
            }
            Some(NodeValue::Scalar(_)) => replaced.push(node),
            _ => replaced.extend(places.remove(&line).unwrap_or_default()),
        }
    }
    replaced
}
