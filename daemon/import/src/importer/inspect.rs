//! What a look at a set's files tells about its spec.

use lockstep_fetch::Tree;

use crate::{document::Document, draft::Draft, placeholder};

/// Drops what makes no difference for `tree`. Tells whether a build may find more to import.
pub(super) fn fit_to(draft: &mut Draft, document: &Document, tree: &Tree) -> bool {
    let path = draft
        .get("build.path")
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let names = |folder: &str| tree.list(folder).into_iter().flatten().collect::<Vec<_>>();
    let beside = names(&path);
    if !names("").contains(&".gitmodules") {
        draft.remove("source.git.submodules");
    }
    let is_chart = beside.contains(&"Chart.yaml");
    if is_chart
        || beside
            .iter()
            .any(|it| it.to_lowercase().starts_with("kustomization"))
    {
        draft.remove("build.ignore");
    }
    if !beside.is_empty() {
        let name = draft.release_name.take().filter(|_| is_chart);
        draft.set("build.helm.releaseName", name);
    }
    if let Some(name) = beside.iter().find(|it| it.starts_with(".argocd-source")) {
        draft
            .notes
            .push(document.note(true, "", format!("Lockstep does not read {path}/{name}")));
    }
    // A chart takes Helm and often a download, and few have applications in them.
    let has_applications = || {
        let templates = format!("{path}/templates");
        let read = |name: &&str| {
            tree.read(&format!("{templates}/{name}"))
                .unwrap_or_default()
        };
        names(&templates)
            .iter()
            .any(|it| String::from_utf8_lossy(&read(it)).contains("kind: Application"))
    };
    let varies = placeholder::is_in(&draft.spec) && document.id.kind == "ApplicationSet";
    !varies && draft.get("build.helm.chart").is_null() && (!is_chart || has_applications())
}
