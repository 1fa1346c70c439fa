//! An Application's sources.

use lockstep_fetch::without_login;
use serde_json::{Value, json};

use super::{Argo, helm, variables};
use crate::{
    checkout::repository,
    document::Document,
    draft::{Draft, reference, tidy_path},
    fields::Fields,
    placeholder,
};

/// A set like `template` for each source that gives objects. There is at least one.
pub(super) fn split(
    argo: Argo<'_>,
    fields: &mut Fields<'_>,
    spec: &str,
    template: &Draft,
) -> Option<Vec<Draft>> {
    let mut sources = fields.items(&format!("{spec}.sources"));
    if sources.is_empty() {
        sources.push(format!("{spec}.source"));
    } else {
        // Argo CD does not read it then.
        fields.skip(spec, &["source"]);
    }
    let mut sets = Vec::new();
    for at in &sources {
        fields.skip(at, &["name", "ref"]);
        if fields.has(&format!("{at}.plugin")) {
            fields.gap(
                &format!("{at}.plugin"),
                "Lockstep runs no plugins, so no set is made",
            );
            return None;
        } else if fields.has(&format!("{at}.ref")) && !fields.has(&format!("{at}.path")) {
            fields.skip(at, &["repoURL", "targetRevision"]);
            continue;
        }
        let mut draft = template.clone();
        if !sets.is_empty() {
            (draft.name, draft.notes) = (format!("{}-{}", draft.name, sets.len() + 1), Vec::new());
            if let Some(Value::String(name)) = draft
                .generator
                .as_mut()
                .and_then(|it| it.pointer_mut("/template/metadata/name"))
            {
                *name = format!("{name}-{}", sets.len() + 1);
            }
        }
        location(argo, fields, at, &mut draft);
        if let Some(holder) = helm::add(fields, at, &sources, &mut draft).ok()? {
            with_values_from(argo, fields, at, &holder, &mut draft)?;
        }
        kustomize(argo, fields, &format!("{at}.kustomize"), &mut draft);
        let is_plain = ["chart", "helm", "kustomize"]
            .iter()
            .all(|it| !fields.has(&format!("{at}.{it}")));
        if is_plain {
            directory(fields, &format!("{at}.directory"), &mut draft);
        }
        sets.push(draft);
    }
    if sets.is_empty() {
        fields.gap(
            &format!("{spec}.sources"),
            "none of them has objects, so no set is made",
        );
    } else if sets.len() > 1 {
        fields.remark(&format!("{spec}.sources"), "each becomes a set: hooks and waves order only its own objects, and no two may have the same object");
    }
    Some(sets).filter(|it| !it.is_empty())
}

fn location(argo: Argo<'_>, fields: &mut Fields<'_>, at: &str, draft: &mut Draft) {
    let [url, revision, chart, path] =
        ["repoURL", "targetRevision", "chart", "path"].map(|it| fields.text(&format!("{at}.{it}")));
    let written = url.unwrap_or_default();
    let url = without_login(&written);
    if url != written {
        fields.remark(
            at,
            "the login in its URL is left out: put it into the Secret of source.secretRef",
        );
    }
    let Some(chart) = chart else {
        draft.set_path(&path.unwrap_or_default());
        return locate(argo, [Some(written), revision], draft);
    };
    let scheme = if url.contains("://") || placeholder::is_in(&url) {
        ""
    } else {
        "oci://"
    };
    draft.set(
        "source.helm.url",
        format!("{scheme}{}", url.trim_end_matches('/')),
    );
    draft.set_chart(&chart, revision);
    add_login(argo, &url, draft);
}

/// Gives `draft` a git or OCI source.
pub(super) fn locate(argo: Argo<'_>, [url, revision]: [Option<String>; 2], draft: &mut Draft) {
    let written = url.unwrap_or_default();
    let url = without_login(&written);
    let (kind, name) = if url.starts_with("oci://") {
        ("oci", "OCI")
    } else {
        ("git", "Git")
    };
    draft.set("source.type", name);
    draft.set(&format!("source.{kind}.url"), &*url);
    draft.switch("source.git.submodules", kind == "git");
    if let Some((field, value)) = revision.as_deref().and_then(|it| revision_field(it, kind)) {
        draft.set(&format!("source.{kind}.{field}"), value);
        draft.set(
            "source.upgradePolicy",
            (field == "semver").then_some("Ignore"),
        );
    }
    add_login(argo, &url, draft);
}

fn revision_field<'a>(revision: &'a str, kind: &str) -> Option<(&'static str, &'a str)> {
    let is_range = revision.contains(['*', '^', '~', '<', '>', '=', ' '])
        || revision
            .trim_start_matches('v')
            .split('.')
            .all(|it| it == "x" || it.parse::<u64>().is_ok())
            && revision
                .rsplit_once('.')
                .is_some_and(|(_, last)| last == "x");
    Some(match revision {
        "HEAD" => return None,
        _ if is_range => ("semver", revision),
        _ if kind == "oci" && revision.starts_with("sha256:") => ("digest", revision),
        _ if kind == "oci" => ("tag", revision),
        _ if let Some(branch) = revision.strip_prefix("refs/heads/") => ("branch", branch),
        _ if let Some(tag) = revision.strip_prefix("refs/tags/") => ("tag", tag),
        _ if revision.len() == 40 && hex::decode(revision).is_ok() => ("commit", revision),
        "main" | "master" => ("branch", revision),
        _ => ("revision", revision),
    })
}

/// The Secret for this repository, or else the one for the longest start of its URL.
fn login<'a>(argo: Argo<'a>, url: &str) -> Option<&'a Document> {
    let of = |secret: &Document| secret.entries().get("url").map(|it| repository(it));
    let has_login = |secret: &&Document| {
        [
            "password",
            "sshPrivateKey",
            "tlsClientCertKey",
            "githubAppPrivateKey",
            "bearerToken",
        ]
        .iter()
        .any(|it| secret.entries().contains_key(*it))
    };
    let url = repository(url);
    let own = argo
        .secrets("repository")
        .filter(has_login)
        .find(|it| of(it).as_ref() == Some(&url));
    let shared = argo
        .secrets("repo-creds")
        .filter(|it| of(it).is_some_and(|start| url.starts_with(&start)));
    own.or(shared.max_by_key(|it| of(it).map(|start| start.len())))
}

fn add_login(argo: Argo<'_>, url: &str, draft: &mut Draft) {
    let Some(secret) = login(argo, url) else {
        return;
    };
    draft.set("source.secretRef", reference(&secret.id));
    for (key, value) in secret.entries() {
        let (is_gap, text) = match key.as_str() {
            "sshPrivateKey" => (false, "Lockstep reads sshPrivateKey under the key identity, and needs known_hosts beside it".to_owned()),
            "tlsClientCertKey" => (false, "Lockstep reads the client certificate under the keys tls.crt and tls.key".to_owned()),
            "githubAppPrivateKey" | "gcpServiceAccountKey" => (true, format!("Lockstep cannot log in with {key}")),
            "insecure" | "enableLfs" | "useAzureWorkloadIdentity" if value == "true" => (true, format!("Lockstep has no equivalent of {key}")),
            _ => continue,
        };
        draft.notes.push(secret.note(is_gap, "", text));
    }
}

/// For a source at `at` whose values files are in the source at `holder`.
fn with_values_from(
    argo: Argo<'_>,
    fields: &mut Fields<'_>,
    at: &str,
    holder: &str,
    draft: &mut Draft,
) -> Option<()> {
    let place = |at: &str| {
        ["repoURL", "targetRevision"].map(|it| fields.peek(&format!("{at}.{it}")).clone())
    };
    if place(at) == place(holder) {
        return Some(());
    }
    let mut chart = draft.get("source.helm").clone();
    if chart.is_null() {
        fields.gap(at, "a chart in git cannot take values from another repository or revision, so no set is made");
        return None;
    }
    chart["secretRef"] = draft.get("source.secretRef").clone();
    draft.remove("source");
    draft.set("build.helm.chart", chart);
    location(argo, fields, holder, draft);
    // Nothing is applied from there but through the chart.
    let files = draft.get("build.helm.valuesFiles").clone();
    draft.set_path(files[0].as_str().unwrap_or_default());
    Some(())
}

fn kustomize(argo: Argo<'_>, fields: &mut Fields<'_>, at: &str, draft: &mut Draft) {
    let options = argo
        .settings()
        .and_then(|it| it.entries().remove("kustomize.buildOptions"));
    if options.is_some_and(|it| it.contains("LoadRestrictionsNone"))
        && draft.get("build.helm").is_null()
        && draft.get("source.helm").is_null()
    {
        draft.set("build.loadRestrictor", "None");
    }
    draft.copy(
        fields,
        at,
        "build",
        &[
            "namePrefix",
            "nameSuffix",
            "namespace",
            "commonAnnotations",
            "patches",
            "components",
        ],
    );
    let labels = fields.take(&format!("{at}.commonLabels"));
    let [skips_selectors, has_templates] = ["labelWithoutSelector", "labelIncludeTemplates"]
        .map(|it| fields.flag(&format!("{at}.{it}")));
    draft.set(
        if skips_selectors {
            "build.commonMetadata.labels"
        } else {
            "build.commonLabels"
        },
        labels,
    );
    if skips_selectors && has_templates {
        fields.gap(
            &format!("{at}.labelIncludeTemplates"),
            "the labels go on the objects alone",
        );
    }
    fields.skip(at, &["forceCommonLabels", "forceCommonAnnotations"]);
    fields.skip_if(
        at,
        &["ignoreMissingComponents", "commonAnnotationsEnvsubst"],
        false,
    );
    for text in fields.texts(&format!("{at}.images")) {
        draft.push("build.images", image(&text));
    }
    for item in fields.items(&format!("{at}.replicas")) {
        let [name, count] = ["name", "count"].map(|it| fields.text(&format!("{item}.{it}")));
        let count = count.map(|it| it.parse::<u32>().map_or(it.into(), Value::from));
        draft.push("build.replicas", json!({"name": name, "count": count}));
    }
}

/// An image as `kustomize edit set image` takes it: `[OLD=]NAME[:TAG][@DIGEST]`.
fn image(text: &str) -> Value {
    let (old, new) = text
        .split_once('=')
        .map_or((None, text), |(old, new)| (Some(old), new));
    let (new, digest) = new
        .rsplit_once('@')
        .filter(|it| it.1.starts_with("sha"))
        .map_or((new, None), |(name, digest)| (name, Some(digest)));
    let tagged = new
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/') || placeholder::is_in(tag));
    let (name, tag) = tagged.map_or((new, None), |(name, tag)| (name, Some(tag)));
    json!({"name": old.unwrap_or(name), "newName": old.and(Some(name)).filter(|it| *it != "*"), "newTag": tag, "digest": digest})
}

/// The rules that leave a folder of plain manifests as Argo CD reads it.
fn directory(fields: &mut Fields<'_>, at: &str, draft: &mut Draft) {
    let name = draft.release_name.clone().unwrap_or_default();
    let folder = tidy_path(draft.get("build.path").as_str().unwrap_or_default());
    let mut ignore = |sign: &str, pattern: &str| {
        draft.push(
            "build.ignore",
            format!(
                "{sign}{}",
                format!("/{folder}/{pattern}").replace("//", "/")
            ),
        );
    };
    let [include, exclude] = ["include", "exclude"].map(|it| fields.text(&format!("{at}.{it}")));
    if let Some(include) = include {
        ignore("", "**");
        patterns(&include).for_each(|it| ignore("!", &it));
    }
    exclude
        .iter()
        .flat_map(|it| patterns(it))
        .for_each(|it| ignore("", &it));
    if !fields.flag(&format!("{at}.recurse")) {
        ignore("", "*/");
    }
    draft.copy(fields, &format!("{at}.jsonnet"), "build.jsonnet", &["libs"]);
    for list in ["extVars", "tlas"] {
        for item in fields.items(&format!("{at}.jsonnet.{list}")) {
            if let Some(value) = variables::expand(fields, &format!("{item}.value"), &name, draft) {
                let mut argument = fields.take(&item);
                argument["value"] = value.into();
                draft.push(&format!("build.jsonnet.{list}"), argument);
            }
        }
    }
}

/// Argo CD's glob as lines of `.gitignore`. Its `*` matches slashes too.
fn patterns(glob: &str) -> impl Iterator<Item = String> {
    let list = glob
        .strip_prefix('{')
        .and_then(|it| it.strip_suffix('}'))
        .filter(|it| !it.contains('{'));
    let each = list.map_or(vec![glob], |it| it.split(',').collect());
    each.into_iter()
        .map(|pattern| match pattern.trim().split_once('*') {
            Some((start, rest))
                if (start.is_empty() || start.ends_with('/')) && !rest.starts_with('*') =>
            {
                format!("{start}**/*{rest}")
            }
            _ => pattern.trim().to_owned(),
        })
}
