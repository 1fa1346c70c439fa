//! Alerts and their Providers, as a set's `notify`.

use lockstep_api::NotifyType;
use serde_json::{Value, json};

use crate::{
    catalog::Catalog,
    document::{Document, Id, items},
    draft::{Draft, reference},
    fields::Fields,
};

/// Adds a receiver for each Alert that is about `document`.
pub(super) fn add(catalog: &Catalog, document: &Document, draft: &mut Draft) {
    for alert in catalog.of_kind("Alert") {
        let mut sources = items(&alert.json["spec"]["eventSources"]).iter();
        if alert.json["spec"]["suspend"] == true || !sources.any(|it| selects(it, alert, document))
        {
            continue;
        }
        let mut fields = Fields::new(alert);
        fields.skip("spec", &["eventSources", "suspend"]);
        let only_errors = fields.text("spec.eventSeverity").as_deref() == Some("error");
        match fields
            .reference("spec.providerRef", "Provider")
            .and_then(|it| catalog.get(&it))
        {
            Some(provider) => {
                if let Some(mut receiver) = receiver(provider, draft) {
                    receiver["events"] = only_errors.then(|| json!(["Failed"])).into();
                    draft.push("notify", receiver);
                }
            }
            None => fields.gap("spec.providerRef", "that Provider was not found"),
        }
        draft.notes.extend(fields.finish());
    }
}

fn selects(source: &Value, alert: &Document, document: &Document) -> bool {
    let mut labels = source["matchLabels"].as_object().into_iter().flatten();
    source["kind"] == *document.id.kind
        && source["namespace"].as_str().unwrap_or(&alert.id.namespace) == document.id.namespace
        && (source["name"] == "*" || source["name"] == *document.id.name)
        && labels.all(|(name, value)| document.label(name) == value.as_str())
}

fn receiver(provider: &Document, draft: &mut Draft) -> Option<Value> {
    let mut fields = Fields::new(provider);
    let is_bot = fields.peek("spec.address") == "https://slack.com/api/chat.postMessage";
    let kind = match fields.text("spec.type").unwrap_or_default().as_str() {
        "slack" if !is_bot => "Slack",
        "generic" | "generic-hmac" => "Webhook",
        "msteams" => "Teams",
        "discord" => "Discord",
        "pagerduty" => "PagerDuty",
        "alertmanager" => "Alertmanager",
        "gitea" => "Gitea",
        "bitbucket" | "bitbucketserver" => "Bitbucket",
        "azuredevops" => "AzureDevOps",
        "github" => "GitHub",
        "gitlab" => "GitLab",
        _ => {
            fields.gap("spec.type", "Lockstep has no such receiver");
            draft.notes.extend(fields.abandon());
            return None;
        }
    };
    let marks_commits = serde_json::from_value(kind.into()).is_ok_and(NotifyType::marks_commits);
    if marks_commits && draft.get("source.type") != "Git" {
        return None;
    }
    if kind == "PagerDuty" {
        fields.remark(
            "spec.channel",
            "put the routing key into the Secret of the set's receiver, under the key token",
        );
    }
    if kind == "Webhook" {
        fields.remark("spec.type", "Lockstep sends other JSON than Flux");
    }
    // A commit's repository is the set's own.
    let secret = fields.reference("spec.secretRef", "Secret");
    if fields.text("spec.address").is_some() && !marks_commits {
        fields.remark(
            "spec.address",
            "put it into the Secret of the set's receiver, under the key address",
        );
    }
    // An incoming webhook of Slack's has its own channel and name.
    fields.skip("spec", &["interval", "timeout", "channel", "username"]);
    fields.skip_if("spec", &["suspend"], false);
    draft.notes.extend(fields.finish());
    let usual = || Id::new("Secret", &provider.id.namespace, &provider.id.name);
    Some(json!({"type": kind, "secretRef": reference(&secret.unwrap_or_else(usual))}))
}
