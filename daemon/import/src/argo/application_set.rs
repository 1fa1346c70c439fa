//! An ApplicationSet. Its clusters are those of one set, and its items give a SetGenerator.

use std::{cell::RefCell, sync::LazyLock};

use lockstep_api::Item;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{
    Argo, SECRET_TYPE, application, cluster,
    generator::{self, Generators, Kind},
};
use crate::{
    document::{Document, text_of},
    draft::{Draft, Drafts},
    fields::{Fields, is_empty},
    names::dns_name,
    placeholder,
};

const DESTINATION: &str = "spec.template.spec.destination";

static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{-?\s*(.*?)\s*-?\}\}").expect("the pattern is valid"));
static INDEX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^index\s+(\S+)\s+"?(.*?)"?$"#).expect("the pattern is valid"));

/// Tells whether it has become a set or a generator.
pub(super) fn convert(argo: Argo<'_>, document: &Document, drafts: &mut Drafts) -> bool {
    let mut written = Fields::new(document);
    let Some(generators) = Generators::of(&written) else {
        written.gap(
            "spec.generators",
            "Lockstep has one list, git, pull-request or cluster generator, or a matrix of one of those with clusters, so no set is made",
        );
        drafts.notes.extend(written.abandon());
        return false;
    };
    let places = generators
        .clusters
        .iter()
        .chain(generators.items.iter().map(|it| &it.1));
    let template = Template {
        argo,
        generators: &generators,
        elements: generators
            .items
            .iter()
            .flat_map(|it| generator::elements(&written, &it.1))
            .collect(),
        values: places
            .map(|at| written.peek(&format!("{at}.values")).clone())
            .collect(),
        drafts: RefCell::new(drafts),
        unknown: RefCell::default(),
    };
    let mut json = document.json.clone();
    // That needs no variable.
    let destination = json
        .pointer_mut("/spec/template/spec/destination")
        .and_then(Value::as_object_mut);
    let named = destination
        .map(|it| ["name", "server"].map(|field| text_of(&it.remove(field)?)))
        .unwrap_or_default();
    placeholder::rewrite(&mut json["spec"]["template"], &|text| {
        template.fill(text, true)
    });
    let (unknown, mut fields) = (template.unknown.into_inner(), Fields::of(document, json));
    let draft = match unknown.first() {
        Some(expression) => Err((
            "spec.template".to_owned(),
            format!("Lockstep has no variable for {{{{{expression}}}}}"),
        )),
        None => draft(argo, &mut fields, &generators, named),
    };
    let draft = draft.map_err(|(at, why)| fields.gap(&at, format!("{why}, so no set is made")));
    application::convert(argo, fields, "spec.template.", draft.ok(), drafts)
}

/// A place, and why no set can be made of what it has.
type Refusal = (String, String);

/// All that its sets have from the ApplicationSet itself. `destination` is the name and the server, as written.
fn draft(
    argo: Argo<'_>,
    fields: &mut Fields<'_>,
    generators: &Generators,
    destination: [Option<String>; 2],
) -> Result<Draft, Refusal> {
    let mut draft = Draft::new(&fields.document.id, "");
    let policy = if fields.take("spec.syncPolicy.preserveResourcesOnDeletion") == true {
        "Orphan"
    } else {
        "Delete"
    };
    fields.skip("spec", &["goTemplate", "goTemplateOptions"]);
    let mut sources = fields.items("spec.template.spec.sources");
    sources.push("spec.template.spec.source".to_owned());
    let mut places = sources
        .iter()
        .flat_map(|at| ["repoURL", "targetRevision", "chart"].map(|it| format!("{at}.{it}")));
    if let Some(at) = places.find(|at| placeholder::has_variable(fields.peek(at))) {
        return Err((at, "a set has one source for all its clusters".to_owned()));
    }
    for at in generators
        .clusters
        .iter()
        .chain(generators.items.iter().map(|it| &it.1))
    {
        let mut settings = fields.peek(at).as_object().into_iter().flatten();
        if settings.any(|(name, it)| name != "values" && EXPRESSION.is_match(&it.to_string())) {
            return Err((
                at.clone(),
                "one generator cannot depend on another".to_owned(),
            ));
        }
    }
    if fields
        .peek("spec.template")
        .to_string()
        .contains("item.slug")
    {
        fields.remark(
            "spec.template",
            "a normalised name has dashes for dots, and that of a branch at most 32 characters",
        );
    }
    if let Some((kind, at)) = &generators.items {
        let mut spec = kind
            .convert(argo, fields, at)
            .map_err(|why| (at.clone(), why.to_owned()))?;
        let name = placeholder::without_variables(
            fields
                .peek("spec.template.metadata.name")
                .as_str()
                .unwrap_or_default(),
        );
        if !placeholder::is_in(&name) {
            return Err((
                "spec.template.metadata.name".to_owned(),
                "it must differ from item to item".to_owned(),
            ));
        }
        spec["template"] =
            json!({"metadata": {"name": name.replace("--", "-").trim_matches(['-', '.'])}});
        spec["deletionPolicy"] = json!((policy == "Delete").then_some(policy));
        if *kind == Kind::PullRequests {
            draft.set("apply", json!({"serviceAccountName": "previews", "serviceAccountNamespace": "lockstep-system"}));
        }
        draft.generator = Some(spec);
    }
    // A generator's sets have the other default.
    draft.set(
        "deletionPolicy",
        Some(policy).filter(|it| (*it == "Delete") == draft.generator.is_none()),
    );
    draft.spec["clusters"] = clusters(argo, fields, generators, destination, &mut draft.generator)
        .ok_or_else(|| {
            (
                DESTINATION.to_owned(),
                "a set goes to the clusters that it selects or names".to_owned(),
            )
        })?;
    Ok(draft)
}

fn clusters(
    argo: Argo<'_>,
    fields: &mut Fields<'_>,
    generators: &Generators,
    [name, server]: [Option<String>; 2],
    generator: &mut Option<Value>,
) -> Option<Value> {
    let varies = name.iter().chain(&server).any(|it| EXPRESSION.is_match(it));
    match (&generators.clusters, &generators.items) {
        (Some(at), _) if varies => {
            fields.skip(at, &["values"]);
            Some(json!({"selector": selector(fields, at)}))
        }
        (None, _) if !varies => {
            Some(json!({"names": [cluster::named(argo, (name, server), fields, DESTINATION)?]}))
        }
        (None, Some((Kind::List, at))) => {
            for (index, item) in generator::elements(fields, at).iter().enumerate() {
                let value = |found: &Captures<'_>| {
                    item.get(found[1].trim_start_matches('.'))
                        .unwrap_or_default()
                        .to_owned()
                };
                let [name, server] = [&name, &server]
                    .map(|it| Some(EXPRESSION.replace_all(it.as_ref()?, value).into_owned()));
                generator.as_mut()?["list"][index]["targetCluster"] =
                    cluster::named(argo, (name, server), fields, DESTINATION)?.into();
            }
            Some(json!({"names": [placeholder::of_variable("item.targetCluster")]}))
        }
        _ => None,
    }
}

/// With any selector, Argo CD takes only clusters that have a Secret.
fn selector(fields: &mut Fields<'_>, at: &str) -> Value {
    let mut selector = fields.take(&format!("{at}.selector"));
    if !is_empty(&selector["matchExpressions"]) && is_empty(&selector["matchLabels"]) {
        selector["matchLabels"] = json!({SECRET_TYPE: "cluster"});
    }
    if selector.is_null() {
        json!({})
    } else {
        selector
    }
}

/// Puts placeholders into a template, and gives the TargetClusters the variables for them.
struct Template<'a, 'b> {
    argo: Argo<'a>,
    generators: &'b Generators,
    /// Those of a list.
    elements: Vec<Item>,
    /// The `values` of each generator.
    values: Vec<Value>,
    drafts: RefCell<&'b mut Drafts>,
    /// The expressions that are more than the name of a parameter.
    unknown: RefCell<Vec<String>>,
}

impl Template<'_, '_> {
    fn fill(&self, text: &str, has_values: bool) -> String {
        let replace = |found: &Captures<'_>| {
            let name = INDEX.replace(&found[1], "$1.$2");
            self.parameter(name.trim_start_matches('.'), has_values)
                .unwrap_or_else(|| {
                    self.unknown.borrow_mut().push(found[1].to_owned());
                    String::new()
                })
        };
        EXPRESSION.replace_all(text, replace).into_owned()
    }

    fn parameter(&self, name: &str, has_values: bool) -> Option<String> {
        if name.contains(|it: char| it.is_whitespace() || "|()".contains(it)) {
            return None;
        }
        let value = |key| self.values.iter().find_map(|it| text_of(&it[key]));
        if let Some(text) = name
            .strip_prefix("values.")
            .filter(|_| has_values)
            .and_then(value)
        {
            return Some(self.fill(&text, false));
        }
        let kind = self.generators.items.as_ref().map(|it| it.0);
        let is_listed = self.elements.iter().any(|it| it.get(name).is_some());
        let item = |field: String| placeholder::of_variable(&format!("item.{field}"));
        let known = kind
            .and_then(|it| it.field(name))
            .or(is_listed.then(|| name.to_owned()));
        let of_cluster = || {
            self.generators
                .clusters
                .as_ref()
                .and_then(|_| self.cluster_parameter(name))
        };
        known
            .map(item)
            .or_else(of_cluster)
            .or((kind == Some(Kind::Files)).then(|| item(name.to_owned())))
    }

    fn cluster_parameter(&self, name: &str) -> Option<String> {
        if let Some(key) = name.strip_prefix("metadata.labels.") {
            return Some(placeholder::of_variable(&format!("cluster.labels.{key}")));
        }
        let annotation = name.strip_prefix("metadata.annotations.");
        let mut values = Vec::new();
        for cluster in cluster::all(self.argo) {
            let value = match (name, annotation) {
                ("name", _) => Some(cluster.name),
                ("nameNormalized", _) => Some(dns_name(&cluster.name)),
                ("server", _) => Some(cluster.server),
                (_, key) => cluster
                    .secret
                    .and_then(|it| text_of(&it.json["metadata"]["annotations"][key?])),
            };
            values.extend(value.map(|value| (cluster.target, value)));
        }
        if values.is_empty() {
            return None;
        } else if values.iter().all(|(target, value)| target == value) {
            return Some(placeholder::of_variable("cluster.name"));
        }
        let key = annotation.unwrap_or(name);
        for (target, value) in values {
            let clusters = &mut self.drafts.borrow_mut().clusters;
            clusters.entry(target).or_default()["spec"]["vars"][key] = value.into();
        }
        Some(placeholder::of_variable(&format!("vars.{key}")))
    }
}
