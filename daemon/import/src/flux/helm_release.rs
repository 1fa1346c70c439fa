//! A HelmRelease, with Flux's defaults.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Flux, source};
use crate::{
    document::{Id, items},
    draft::{Draft, data_from, tidy_path},
    fields::Fields,
    old_name::HELM,
};

/// The longest name that Helm takes for a release.
const MAX_NAME: usize = 53;

pub(super) fn convert(flux: Flux<'_>, fields: &mut Fields<'_>, draft: &mut Draft) -> Option<()> {
    chart(flux, fields, draft)?;
    let Id {
        namespace: own,
        name,
        ..
    } = &fields.document.id;
    let target = fields.text("spec.targetNamespace");
    let usual = || {
        shortened(
            target
                .as_ref()
                .map_or(name.clone(), |it| format!("{it}-{name}")),
        )
    };
    let release = fields.text("spec.releaseName").unwrap_or_else(usual);
    let storage = fields.text("spec.storageNamespace").unwrap_or(own.clone());
    draft.also_from.push(Id::new(HELM, &storage, &release));
    draft.set("build.helm.releaseName", release);
    if fields.has("spec.serviceAccountName") && target.as_ref().is_some_and(|it| it != own) {
        fields.gap(
            "spec.serviceAccountName",
            "the set acts as the account of this name in the release's namespace: create it there",
        );
    }
    draft.set("apply.namespace", target.unwrap_or(own.clone()));
    values(fields, draft);
    for item in fields.items("spec.postRenderers") {
        for list in ["patches", "images"] {
            let entries = fields.take(&format!("{item}.kustomize.{list}"));
            for it in items(&entries) {
                draft.push(&format!("build.{list}"), it.clone());
            }
        }
    }
    actions(fields, draft);
    drift(fields, draft);
    draft.set("deletionPolicy", "Delete");
    Some(())
}

fn shortened(name: String) -> String {
    if name.len() <= MAX_NAME {
        return name;
    }
    let hash = hex::encode(Sha256::digest(&name));
    format!("{}-{}", &name[..name.floor_char_boundary(40)], &hash[..12])
}

fn chart(flux: Flux<'_>, fields: &mut Fields<'_>, draft: &mut Draft) -> Option<()> {
    const AT: &str = "spec.chartRef";
    match fields.peek("spec.chartRef.kind").as_str() {
        None => {
            fields.skip("spec.chart", &["metadata"]);
            chart_spec(flux, fields, "spec.chart.spec", draft)
        }
        Some("OCIRepository") => source::of_chart_artifact(flux, fields, AT, draft),
        Some("HelmChart") => {
            let mut chart = source::find(flux, fields, AT)?;
            let outcome = chart_spec(flux, &mut chart, "spec", draft);
            chart.skip_if("spec", &["suspend"], false);
            draft.notes.extend(chart.finish());
            outcome
        }
        Some(_) => source::of_files(flux, fields, AT, "", draft),
    }
}

/// A HelmChart's spec, which is at `at`.
fn chart_spec(flux: Flux<'_>, fields: &mut Fields<'_>, at: &str, draft: &mut Draft) -> Option<()> {
    let [name, version, strategy] =
        ["chart", "version", "reconcileStrategy"].map(|it| fields.text(&format!("{at}.{it}")));
    let (name, from) = (name.unwrap_or_default(), format!("{at}.sourceRef"));
    let mut defaults = "values.yaml".to_owned();
    if fields.peek(&format!("{from}.kind")) == "HelmRepository" {
        source::of_chart(flux, fields, &from, draft)?;
        draft.set_chart(&name, version);
    } else {
        source::of_files(flux, fields, &from, &name, draft)?;
        defaults = tidy_path(&format!("{name}/{defaults}"));
        if strategy.as_deref() != Some("Revision") {
            fields.remark(
                at,
                "every change to the chart is a release, also without a new version in Chart.yaml",
            );
        }
    }
    // The source's interval says how soon a new version is seen, unless it has none.
    let interval = fields.take(&format!("{at}.interval"));
    if draft.get("source.interval").is_null() {
        draft.set(
            "source.interval",
            Some(interval)
                .filter(Value::is_string)
                .unwrap_or(fields.peek("spec.interval").clone()),
        );
    }
    let files_at = format!("{at}.valuesFiles");
    let files = fields
        .text(&format!("{at}.valuesFile"))
        .into_iter()
        .chain(fields.texts(&files_at));
    let files: Vec<_> = files.map(|it| tidy_path(&it)).collect();
    if !files.is_empty() && !files.contains(&defaults) {
        fields.remark(
            &files_at,
            "the chart's own values.yaml still counts, below these",
        );
    }
    for file in &files {
        draft.push("build.helm.valuesFiles", format!("/{file}"));
    }
    fields.skip_if(at, &["ignoreMissingValuesFiles"], false);
    source::verify(fields, &format!("{at}.verify"), draft);
    Some(())
}

fn values(fields: &mut Fields<'_>, draft: &mut Draft) {
    draft.copy(fields, "spec", "build.helm", &["values"]);
    for item in fields.items("spec.valuesFrom") {
        let Some(data) = fields.reference(&item, "") else {
            continue;
        };
        let mut from = data_from(&data);
        let key = fields
            .text(&format!("{item}.valuesKey"))
            .filter(|it| it != "values.yaml");
        for reference in from
            .as_object_mut()
            .into_iter()
            .flat_map(|it| it.values_mut())
        {
            reference["key"] = key.clone().into();
        }
        from["targetPath"] = fields.text(&format!("{item}.targetPath")).into();
        from["optional"] = fields
            .flag(&format!("{item}.optional"))
            .then_some(true)
            .into();
        draft.push("build.helm.valuesFrom", from);
    }
}

/// `install`, `upgrade` and the like.
fn actions(fields: &mut Fields<'_>, draft: &mut Draft) {
    let skips_crds =
        fields.flag("spec.install.skipCRDs") | (fields.take("spec.install.crds") == "Skip");
    draft.switch("build.helm.skipCRDs", skips_crds);
    if fields.take("spec.upgrade.crds") != "CreateReplace" {
        draft.set("apply.updateChartCRDs", false);
    }
    draft.switch(
        "apply.createNamespace",
        fields.flag("spec.install.createNamespace"),
    );
    draft.switch("build.helm.runTests", fields.flag("spec.test.enable"));
    if fields.flag("spec.install.disableWait") | fields.flag("spec.upgrade.disableWait") {
        draft.set("apply.wait", false);
    }
    let retries = fields
        .take("spec.upgrade.remediation.retries")
        .as_i64()
        .unwrap_or(0);
    let remediates = fields
        .take("spec.upgrade.remediation.remediateLastFailure")
        .as_bool()
        .unwrap_or(retries != 0);
    let only_retries = fields.take("spec.upgrade.strategy.name") == "RetryOnFailure";
    draft.set(
        "rollout.onFailure",
        (remediates && !only_retries).then_some("Rollback"),
    );
    fields.skip_if("spec.upgrade.remediation", &["strategy"], "rollback");
    fields.skip(
        "spec.install.remediation",
        &["retries", "remediateLastFailure"],
    );
    for action in ["install", "upgrade", "rollback", "uninstall", "test"] {
        let at = format!("spec.{action}");
        let timeout = fields.take(&format!("{at}.timeout"));
        draft.set(
            "apply.timeout",
            Some(timeout).filter(|_| ["install", "upgrade"].contains(&action)),
        );
        if fields.flag(&format!("{at}.force")) && action == "upgrade" {
            fields.remark(
                &format!("{at}.force"),
                "objects are applied and not replaced, so the fields of others stay",
            );
        }
        for policy in ["background", "foreground"] {
            fields.skip_if(&at, &["deletionPropagation"], policy);
        }
        // These say how Helm writes, retries and keeps its record.
        fields.skip(
            &at,
            &[
                "cleanupOnFail",
                "disableOpenAPIValidation",
                "disableTakeOwnership",
                "disableWait",
                "keepHistory",
                "recreate",
                "replace",
                "serverSideApply",
                "strategy",
            ],
        );
        fields.skip_if(
            &at,
            &[
                "disableHooks",
                "disableSchemaValidation",
                "disableWaitForJobs",
                "ignoreFailures",
                "preserveValues",
                "remediation.ignoreTestFailures",
            ],
            false,
        );
    }
    fields.skip("spec", &["maxHistory", "persistentClient", "waitStrategy"]);
}

fn drift(fields: &mut Fields<'_>, draft: &mut Draft) {
    match fields.text("spec.driftDetection.mode").as_deref() {
        Some("enabled") => {}
        Some("warn") => draft.set("apply.drift", "Report"),
        _ => draft.set("apply.drift", "Disabled"),
    }
    for item in fields.items("spec.driftDetection.ignore") {
        let mut rule = json!({"paths": fields.peek(&format!("{item}.paths"))});
        let target = fields
            .peek(&format!("{item}.target"))
            .as_object()
            .cloned()
            .unwrap_or_default();
        let is_plain = |(field, value): (&String, &Value)| {
            ["group", "version", "kind", "name", "namespace"].contains(&&**field)
                && value
                    .as_str()
                    .is_some_and(|it| !it.contains(['*', '|', '(', '[', '^', '$', '+', '?']))
        };
        if target.iter().all(is_plain) && items(&rule["paths"]).iter().all(|it| it != "") {
            for (field, value) in target.into_iter().filter(|(field, _)| field != "version") {
                rule[field] = value;
            }
            fields.take(&item);
            draft.push("apply.ignore", rule);
        }
    }
}
