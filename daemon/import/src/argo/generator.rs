//! An ApplicationSet's list, git or pull-request generator, as a SetGenerator's items.

use lockstep_api::Item;
use serde_json::{Value, json};

use super::{Argo, source};
use crate::{
    checkout::repository,
    document::{Id, items},
    draft::{Draft, reference},
    fields::Fields,
    placeholder,
};

/// Which kind of items there are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    List,
    Folders,
    Files,
    PullRequests,
}

/// The generators of an ApplicationSet that Lockstep has the like of, each by its place.
#[derive(Default)]
pub(super) struct Generators {
    pub(super) clusters: Option<String>,
    pub(super) items: Option<(Kind, String)>,
}

impl Generators {
    /// There are none unless it has one generator, or one matrix of items and clusters.
    pub(super) fn of(fields: &Fields<'_>) -> Option<Self> {
        let [only] = &fields.items("spec.generators")[..] else {
            return None;
        };
        let matrix = fields.items(&format!("{only}.matrix.generators"));
        let mut found = Self::default();
        for at in if matrix.is_empty() {
            vec![only.clone()]
        } else {
            matrix
        } {
            let has = |field| fields.has(&format!("{at}.{field}"));
            let mut take = |kind, field| {
                found
                    .items
                    .replace((kind, format!("{at}.{field}")))
                    .is_none()
            };
            let is_new = match () {
                () if has("selector") => false,
                () if has("list.elements") => take(Kind::List, "list"),
                () if has("git.directories") => take(Kind::Folders, "git"),
                () if has("git.files") => take(Kind::Files, "git"),
                () if has("pullRequest") => take(Kind::PullRequests, "pullRequest"),
                () => has("clusters") && found.clusters.replace(format!("{at}.clusters")).is_none(),
            };
            if !is_new {
                return None;
            }
        }
        Some(found)
    }
}

/// The elements of the list at `at`.
pub(super) fn elements(fields: &Fields<'_>, at: &str) -> Vec<Item> {
    let elements = items(fields.peek(&format!("{at}.elements"))).iter();
    elements
        .filter_map(Value::as_object)
        .map(Item::of_fields)
        .collect()
}

impl Kind {
    /// The field of an item that Argo CD calls `name`, if every item of this kind has it.
    pub(super) fn field(self, name: &str) -> Option<String> {
        let segment = name
            .strip_prefix("path.segments.")
            .or_else(|| name.strip_prefix("path[")?.strip_suffix(']'));
        let field = match (self, name) {
            (Self::Folders | Self::Files, "path" | "path.path") => "path",
            (Self::Folders | Self::Files, "path.basename") => "folder",
            (Self::Folders | Self::Files, "path.basenameNormalized")
            | (Self::PullRequests, "branch_slug") => "slug",
            (Self::Folders | Self::Files, _) if let Some(index) = segment => {
                return Some(format!("segments.{index}"));
            }
            (Self::Files, "path.filename") => "file",
            (Self::PullRequests, "number" | "branch" | "author") => name,
            (Self::PullRequests, "target_branch") => "targetBranch",
            (Self::PullRequests, "head_sha") => "commit",
            (Self::PullRequests, "head_short_sha") => "shortCommit",
            _ => return None,
        };
        Some(field.to_owned())
    }

    /// The SetGenerator's spec for the generator `at` this place, but for the template; or why there is none.
    pub(super) fn convert(
        self,
        argo: Argo<'_>,
        fields: &mut Fields<'_>,
        at: &str,
    ) -> Result<Value, &'static str> {
        fields.skip(at, &["requeueAfterSeconds", "values"]);
        match self {
            Self::List => Ok(json!({"list": fields.take(&format!("{at}.elements"))})),
            Self::Folders => Ok(paths(argo, fields, at, ("directories", "folders"))),
            Self::Files => Ok(paths(argo, fields, at, ("files", "files"))),
            Self::PullRequests => pull_requests(argo, fields, at),
        }
    }
}

fn source_at(argo: Argo<'_>, fields: &mut Fields<'_>, place: [Option<String>; 2]) -> Value {
    let mut draft = Draft::new(&fields.document.id, "");
    source::locate(argo, place, &mut draft);
    draft.get("source").clone()
}

fn paths(argo: Argo<'_>, fields: &mut Fields<'_>, at: &str, (theirs, ours): (&str, &str)) -> Value {
    let (mut include, mut exclude) = (Vec::new(), Vec::new());
    for item in fields.items(&format!("{at}.{theirs}")) {
        let list = if fields.flag(&format!("{item}.exclude")) {
            &mut exclude
        } else {
            &mut include
        };
        list.extend(fields.text(&format!("{item}.path")));
    }
    if theirs == "files" && include.iter().any(|it| it.replace("**", "").contains('*')) {
        fields.remark(&format!("{at}.files"), "* stays within one name, as with Argo CD's new file globbing: write ** to span folders");
    }
    let depth = |it: &String| {
        if it.contains("**") {
            usize::MAX
        } else {
            it.matches('/').count()
        }
    };
    if exclude
        .iter()
        .map(depth)
        .min()
        .is_some_and(|least| include.iter().any(|it| depth(it) > least))
    {
        fields.gap(&format!("{at}.{theirs}"), "an excluded folder takes all below it along: compare `lockstep generate` with the Applications");
    }
    let place = ["repoURL", "revision"].map(|it| fields.text(&format!("{at}.{it}")));
    let exclude = Some(exclude).filter(|it| !it.is_empty());
    json!({"source": source_at(argo, fields, place), ours: {"include": include, "exclude": exclude}})
}

fn pull_requests(argo: Argo<'_>, fields: &mut Fields<'_>, at: &str) -> Result<Value, &'static str> {
    let forges = [
        ("github", "GitHub", "https://github.com"),
        ("gitlab", "GitLab", "https://gitlab.com"),
        ("gitea", "Gitea", ""),
    ];
    let forge = forges
        .into_iter()
        .find(|it| fields.has(&format!("{at}.{}", it.0)));
    let (field, kind, usual_host) =
        forge.ok_or("Lockstep lists the pull requests of GitHub, GitLab and Gitea")?;
    let own = format!("{at}.{field}");
    let labels = fields.texts(&format!("{own}.labels"));
    if fields.has(&format!("{at}.filters")) || labels.len() > 1 {
        return Err("Lockstep chooses pull requests by one label");
    }
    let [api, owner, name, project, secret, key] = [
        "api",
        "owner",
        "repo",
        "project",
        "tokenRef.secretName",
        "tokenRef.key",
    ]
    .map(|it| fields.text(&format!("{own}.{it}")));
    fields.skip_if(&own, &["pullRequestState"], "opened");
    let path = project.unwrap_or(format!(
        "{}/{}",
        owner.unwrap_or_default(),
        name.unwrap_or_default()
    ));
    let host = api
        .as_deref()
        .filter(|it| !it.contains("api.github.com"))
        .unwrap_or(usual_host);
    let host = host
        .split("/api/")
        .next()
        .unwrap_or_default()
        .trim_end_matches('/');
    let mut sources = fields.items("spec.template.spec.sources");
    sources.push("spec.template.spec.source".to_owned());
    let is_numbered = path.parse::<u64>().is_ok();
    let deployed = sources.iter().find_map(|at| {
        let url = fields.peek(&format!("{at}.repoURL")).as_str()?;
        let follows_request = placeholder::is_in(fields.peek(&format!("{at}.targetRevision")))
            && !fields.has(&format!("{at}.chart"));
        (repository(url).ends_with(&path.to_lowercase()) || (is_numbered && follows_request))
            .then(|| url.to_owned())
    });
    let url = deployed
        .or((!is_numbered).then(|| format!("{host}/{path}.git")))
        .ok_or("Lockstep needs the project's path in place of its number")?;
    let id = &fields.document.id;
    let secret = reference(&Id::new(
        "Secret",
        &id.namespace,
        &secret.unwrap_or(format!("{}-forge", id.name)),
    ));
    if key.as_deref() != Some("token") {
        fields.remark(
            &own,
            "Lockstep needs a token for the forge, under the key token",
        );
    }
    fields.gap(
        &format!("{own}.repo"),
        "each environment acts as the ServiceAccount previews in lockstep-system, which you must allow, and makes a namespace of its own; forks get none",
    );
    let source = source_at(argo, fields, [Some(url), None]);
    Ok(
        json!({"source": source, "pullRequests": {"type": kind, "secretRef": secret, "label": labels.first()}}),
    )
}
