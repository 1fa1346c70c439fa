//! An AppProject: its sync windows, and the limits that a set does not take over.

use globset::Glob;
use serde_json::{Value, json};

use super::Argo;
use crate::{document::items, draft::Draft, fields::Fields};

/// Adds what the project says of the Application `name`, whose spec is at `spec`.
pub(super) fn add(
    argo: Argo<'_>,
    fields: &mut Fields<'_>,
    spec: &str,
    name: &str,
    draft: &mut Draft,
) {
    let at = format!("{spec}.project");
    let wanted = fields.text(&at).unwrap_or("default".to_owned());
    let Some(project) = argo
        .catalog
        .of_kind("AppProject")
        .find(|it| it.id.name == wanted)
    else {
        if wanted != "default" {
            fields.remark(
                &at,
                format!("AppProject {wanted} was not found, so its windows are not known"),
            );
        }
        return;
    };
    let destination = |field| fields.peek(&format!("{spec}.destination.{field}")).as_str();
    let mut project = Fields::new(project);
    for item in project.items("spec.syncWindows") {
        let subjects = [
            ("applications", vec![name]),
            ("namespaces", Vec::from_iter(destination("namespace"))),
            (
                "clusters",
                ["name", "server"]
                    .into_iter()
                    .filter_map(destination)
                    .collect(),
            ),
        ];
        let verdicts = subjects.map(|(field, subjects)| {
            let globs = project.texts(&format!("{item}.{field}"));
            (!globs.is_empty()).then(|| {
                globs
                    .iter()
                    .any(|glob| subjects.iter().any(|it| matches(glob, it)))
            })
        });
        let needs_all = project.flag(&format!("{item}.andOperator"));
        if verdicts.contains(&Some(true)) && !(needs_all && verdicts.contains(&Some(false))) {
            draft.push("rollout.windows", window(&mut project, &item));
        } else {
            project.take(&item);
        }
    }
    project.skip(
        "spec",
        &["description", "orphanedResources", "sourceNamespaces"],
    );
    project.skip_if("spec", &["permitOnlyProjectScopedClusters"], false);
    for field in [
        "sourceRepos",
        "destinations",
        "clusterResourceWhitelist",
        "namespaceResourceWhitelist",
    ] {
        let at = format!("spec.{field}");
        if items(&project.take(&at)).iter().any(|it| !is_wildcard(it)) {
            project.remark(&at, "a set has no such limit: give it an account with apply.serviceAccountName, or a grant");
        }
    }
    draft.notes.extend(project.finish());
}

fn window(project: &mut Fields<'_>, at: &str) -> Value {
    let [kind, schedule, duration, zone, _] =
        ["kind", "schedule", "duration", "timeZone", "description"]
            .map(|it| project.text(&format!("{at}.{it}")));
    project.skip_if(at, &["manualSync"], false);
    let kind = if kind.as_deref() == Some("allow") {
        "Allow"
    } else {
        "Deny"
    };
    json!({"type": kind, "schedule": schedule, "duration": duration, "timeZone": zone})
}

fn matches(glob: &str, text: &str) -> bool {
    Glob::new(glob).is_ok_and(|it| it.compile_matcher().is_match(text))
}

fn is_wildcard(entry: &Value) -> bool {
    entry
        .as_object()
        .map_or(entry == "*", |fields| fields.values().all(|it| it == "*"))
}
