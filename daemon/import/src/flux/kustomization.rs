//! A Kustomization, with Flux's defaults.

use serde_json::Value;

use super::{Flux, source};
use crate::{
    document::text_of,
    draft::{Draft, data_from, reference},
    fields::Fields,
};

pub(super) fn convert(flux: Flux<'_>, fields: &mut Fields<'_>, draft: &mut Draft) -> Option<()> {
    let path = fields.text("spec.path").unwrap_or_default();
    source::of_files(flux, fields, "spec.sourceRef", &path, draft)?;
    draft.set("build.namespace", fields.text("spec.targetNamespace"));
    draft.copy(
        fields,
        "spec",
        "build",
        &[
            "namePrefix",
            "nameSuffix",
            "components",
            "patches",
            "images",
        ],
    );
    draft.set("build.loadRestrictor", "None");
    draft.set("build.sourceIgnore", true);
    fields.skip_if("spec", &["ignoreMissingComponents"], false);
    variables(fields, draft);
    fields.skip_if("spec.decryption", &["provider"], "sops");
    if let Some(keys) = fields.reference("spec.decryption.secretRef", "Secret") {
        draft.set("build.decryption.secretRef", reference(&keys));
    } else if fields.has("spec.decryption") {
        fields.gap("spec.decryption", "only the files tell which keys it uses: give build.decryption an identity, or a Secret with the keys");
    }
    // Flux takes back what was added with kubectl, too.
    draft.set("apply.drift", "Strict");
    draft.switch("apply.recreate", fields.flag("spec.force"));
    if fields.has("spec.serviceAccountName") {
        draft.set("apply.namespace", fields.document.id.namespace.clone());
    }
    if !waits(fields) {
        draft.set("apply.wait", false);
    }
    let prunes = fields.flag("spec.prune");
    draft.set("prune.enabled", (!prunes).then_some(false));
    let deletes = match fields.text("spec.deletionPolicy").as_deref() {
        None | Some("MirrorPrune") => prunes,
        Some(policy) => policy != "Orphan",
    };
    draft.set("deletionPolicy", deletes.then_some("Delete"));
    Some(())
}

fn variables(fields: &mut Fields<'_>, draft: &mut Draft) {
    if let Value::Object(vars) = fields.take("spec.postBuild.substitute") {
        let texts = vars
            .iter()
            .map(|(key, value)| (key, text_of(value).unwrap_or_default()));
        draft.set("build.vars", texts.collect::<Value>());
    }
    for item in fields.items("spec.postBuild.substituteFrom") {
        if let Some(data) = fields.reference(&item, "") {
            let mut from = data_from(&data);
            from["optional"] = fields
                .flag(&format!("{item}.optional"))
                .then_some(true)
                .into();
            draft.push("build.varsFrom", from);
        }
    }
    // Without a variable, Flux leaves every `${…}` alone.
    let has_any = !(draft.get("build.vars").is_null() && draft.get("build.varsFrom").is_null());
    draft.switch("build.substitute", has_any);
}

/// The checks of Flux's own objects become dependencies.
fn waits(fields: &mut Fields<'_>) -> bool {
    let (checks, waits) = (fields.items("spec.healthChecks"), fields.flag("spec.wait"));
    let is_of_flux = |item: &String| {
        matches!(
            fields.peek(&format!("{item}.kind")).as_str(),
            Some("HelmRelease" | "Kustomization")
        )
    };
    let checks_others = !checks.iter().all(is_of_flux);
    fields.take("spec.healthChecks");
    if checks_others && !waits {
        fields.remark(
            "spec.healthChecks",
            "the set waits for all of its own objects instead",
        );
    }
    waits || checks_others
}
