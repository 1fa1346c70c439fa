//! An ApplicationSet with the cluster generator, which is one set on many clusters.

use std::{cell::RefCell, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{Argo, SECRET_TYPE, application, cluster};
use crate::{
    document::{Document, text_of},
    draft::{Draft, Drafts},
    fields::{Fields, is_empty},
    names::dns_name,
    placeholder,
};

const GENERATOR: &str = "spec.generators.0.clusters";

static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{-?\s*(.*?)\s*-?\}\}").expect("the pattern is valid"));
static INDEX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^index\s+(\S+)\s+"(.*)"$"#).expect("the pattern is valid"));

/// Tells whether it has become a set.
pub(super) fn convert(argo: Argo<'_>, document: &Document, drafts: &mut Drafts) -> bool {
    let mut written = Fields::new(document);
    if written.items("spec.generators").len() != 1 || !written.has(GENERATOR) {
        written.gap(
            "spec.generators",
            "Lockstep has only the cluster generator, and one of it, so no set is made",
        );
        drafts.notes.extend(written.abandon());
        return false;
    }
    let template = Template {
        argo,
        values: written.peek(&format!("{GENERATOR}.values")).clone(),
        drafts: RefCell::new(drafts),
        unknown: RefCell::default(),
    };
    let mut json = document.json.clone();
    // That needs no variable.
    let destination = json
        .pointer_mut("/spec/template/spec/destination")
        .and_then(Value::as_object_mut);
    let named = destination.map(|it| ["name", "server"].map(|field| it.remove(field)));
    let is_for_each = named
        .iter()
        .flatten()
        .flatten()
        .any(|it| EXPRESSION.is_match(&it.to_string()));
    placeholder::rewrite(&mut json["spec"]["template"], &|text| {
        template.fill(text, true)
    });
    let (unknown, mut fields) = (template.unknown.into_inner(), Fields::of(document, json));
    let mut draft = Draft::new(&document.id, "");
    draft.spec["clusters"] = json!({"selector": selector(&mut fields)});
    if fields.take("spec.syncPolicy.preserveResourcesOnDeletion") != true {
        draft.set("deletionPolicy", "Delete");
    }
    fields.skip(GENERATOR, &["values"]);
    fields.skip("spec", &["goTemplate", "goTemplateOptions"]);
    let mut sources = fields.items("spec.template.spec.sources");
    sources.push("spec.template.spec.source".to_owned());
    let places = sources
        .iter()
        .flat_map(|at| ["repoURL", "targetRevision", "chart"].map(|it| format!("{at}.{it}")));
    let varying = places
        .into_iter()
        .find(|at| placeholder::is_in(fields.peek(at)));
    let refusal = match (unknown.first(), varying) {
        (Some(expression), _) => Some((
            "spec.template".to_owned(),
            format!("Lockstep has no variable for {{{{{expression}}}}}"),
        )),
        (_, Some(at)) => Some((at, "a set has one source for all its clusters".to_owned())),
        _ if !is_for_each => Some((
            "spec.template.spec.destination".to_owned(),
            "a set goes to the clusters that it selects".to_owned(),
        )),
        _ => None,
    };
    if let Some((at, why)) = &refusal {
        fields.gap(at, format!("{why}, so no set is made"));
    }
    application::convert(
        argo,
        fields,
        "spec.template.",
        Some(draft).filter(|_| refusal.is_none()),
        drafts,
    )
}

/// With any selector, Argo CD takes only clusters that have a Secret.
fn selector(fields: &mut Fields<'_>) -> Value {
    let mut selector = fields.take(&format!("{GENERATOR}.selector"));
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
    values: Value,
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
        } else if let Some(key) = name.strip_prefix("metadata.labels.") {
            return Some(placeholder::of_variable(&format!("cluster.labels.{key}")));
        } else if let Some(key) = name.strip_prefix("values.").filter(|_| has_values) {
            return Some(self.fill(&text_of(&self.values[key])?, false));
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
