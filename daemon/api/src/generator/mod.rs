//! SetGenerator: one set for each folder, file, list item or pull request.

mod status;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::{
    status::{HeldRemoval, SetGeneratorStatus},
    template::{Item, Template},
};
use crate::{
    API_VERSION, CountOrPercent, DeletionPolicy, FieldError, FieldPath, ForgeType, NameRef,
    Resource, ResourceSpec, RootSyncSet, RootSyncSetSpec, Source, SourceLocation, Text, rule::Rule,
};

/// The most items that a generator takes.
pub const MAX_ITEMS: usize = 5_000;

const ONE_KIND: Rule = Rule::new(
    "[has(self.folders), has(self.files), has(self.list), has(self.pullRequests)].filter(x, x).size() == 1",
    "give exactly one of folders, files, list and pullRequests",
);

/// Makes one set for each of its items.
pub type SetGenerator = Resource<SetGeneratorSpec>;

/// Where the items come from, and the set that each becomes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_KIND]))]
pub struct SetGeneratorSpec {
    /// Where the folders, files or pull requests are. It is also the source of a template that names none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Makes an item of each folder that matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folders: Option<Patterns>,
    /// Makes an item of each YAML or JSON file that matches, with its fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Patterns>,
    /// The items themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_ITEMS))]
    pub list: Option<Vec<Map<String, Value>>>,
    /// Makes an item of each open pull request, whose set gets a temporary namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<PullRequests>,
    /// The set for an item. `${item.KEY}` in a value stands for a field of that.
    pub template: Template,
    /// Removing more sets than this at once, and more than one, needs approval. So does removing all.
    #[serde(default)]
    pub budget: CountOrPercent,
    /// The id of held removals that may go ahead. `lockstep approve --generator` writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_removal: Option<Text>,
    /// What happens to its sets when the generator is deleted.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

/// Paths in a source. `*` stays within a name, and `**` spans folders.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patterns {
    /// A path must match one of these.
    pub include: Vec<Text>,
    /// Neither it nor a folder above it may match one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<Text>,
}

/// Which pull requests of the source's repository get a set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PullRequests {
    /// The kind of forge.
    pub r#type: ForgeType,
    /// The Secret with its `token`, and if need be `address`, `repository` and `ca.crt`.
    pub secret_ref: NameRef,
    /// Only those with this label; by default all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Text>,
    /// Also those from forks, whose authors need no rights in the repository.
    #[serde(default)]
    pub forks: bool,
    /// Where the pull request's status leads, with `${item.KEY}`; by default to the set's page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Text>,
}

impl SetGeneratorSpec {
    /// The manifest of the set for `item` in `namespace`, as short as it was written, and that set.
    pub fn set_for(
        &self,
        namespace: &str,
        item: &Item,
    ) -> Result<(Value, RootSyncSet), FieldError> {
        let mut manifest = json!(self.template);
        item.fill(&mut manifest, &FieldPath::default())?;
        manifest["apiVersion"] = API_VERSION.into();
        manifest["kind"] = RootSyncSetSpec::KIND.into();
        manifest["metadata"]["namespace"] = namespace.into();
        let spec = &mut manifest["spec"];
        for (field, default) in [
            ("source", json!(self.source)),
            ("deletionPolicy", json!(DeletionPolicy::Delete)),
        ] {
            if spec[field].is_null() {
                spec[field] = default;
            }
        }
        let mut set = RootSyncSet::from_json(&manifest)?;
        if self.pull_requests.is_some() {
            self.confine(&mut manifest, &set, item)?;
            set = RootSyncSet::from_json(&manifest)?;
        }
        Ok((manifest, set))
    }

    /// Makes the `manifest` of `set` that of a pull request's environment.
    fn confine(
        &self,
        manifest: &mut Value,
        set: &RootSyncSet,
        item: &Item,
    ) -> Result<(), FieldError> {
        let is_granted = set.clusters_namespace() != set.metadata.namespace;
        if !is_granted && set.spec.apply.service_account_namespace.is_none() {
            let message = "a pull request's set acts as a named account: give serviceAccountName and serviceAccountNamespace";
            return Err(FieldError::new("spec.apply", message));
        }
        let spec = &mut manifest["spec"];
        if spec["apply"]["namespace"].is_null() {
            spec["apply"]["namespace"] = set.metadata.name.as_str().into();
        }
        spec["apply"]["temporaryNamespace"] = true.into();
        spec["apply"]["scope"] = "Namespace".into();
        spec["apply"]["adopt"] = "Never".into();
        spec["deletionPolicy"] = "Delete".into();
        spec["prune"] = json!({"budget": "100%", "allow": ["PersistentVolumeClaim"]});
        if let SourceLocation::Git(git) = &set.spec.source.location
            && let Some(SourceLocation::Git(listed)) = self.source.as_ref().map(|it| &it.location)
            && owner_and_name(&git.url) == owner_and_name(&listed.url)
        {
            spec["source"]["git"] =
                json!({"url": git.url, "commit": item.get("commit"), "submodules": git.submodules});
        }
        Ok(())
    }

    /// An item like those that it will find.
    fn sample(&self) -> Item {
        match (&self.folders, &self.pull_requests) {
            (Some(_), _) => Item::of_folder(&["1"; 16].join("/")),
            (_, Some(_)) => Item::of_pull_request(1, ["1", "1", &"1".repeat(40), "1"]),
            _ => Item::with_each(template::names_in(&json!(self.template)), "1"),
        }
    }

    fn check_template(&self) -> Result<(), FieldError> {
        let in_template = |error: FieldError| {
            FieldError::new(
                FieldPath::from("spec.template").join(&error.path),
                error.message,
            )
        };
        if let Some(list) = &self.list {
            FieldError::unless_at_most(&"spec.list".into(), list.len(), MAX_ITEMS)?;
            let mut names = Vec::new();
            for (index, fields) in list.iter().enumerate() {
                let (_, set) =
                    self.set_for("sample", &Item::of_fields(fields))
                        .map_err(|error| {
                            FieldError::new(
                                FieldPath::from("spec.list").index(index),
                                in_template(error).to_string(),
                            )
                        })?;
                names.push(set.metadata.name);
            }
            return FieldError::unless_unique(
                &"spec.list".into(),
                names.iter().map(String::as_str),
            );
        }
        if template::names_in(&json!(self.template.metadata.name)).is_empty() {
            let message = "must differ from item to item, as with ${item.name}";
            return Err(FieldError::new("spec.template.metadata.name", message));
        }
        let sample = self.sample();
        if let Some(link) = self.pull_requests.as_ref().and_then(|it| it.link.as_ref()) {
            sample.fill(&mut json!(link), &"spec.pullRequests.link".into())?;
        }
        match self.set_for("sample", &sample) {
            Err(error) if !self.template.depends_on_value(&error) => Err(in_template(error)),
            _ => Ok(()),
        }
    }
}

/// What all the URLs of one repository have in common.
fn owner_and_name(url: &str) -> Vec<String> {
    let steps = url
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .rsplit(['/', ':']);
    steps.take(2).map(str::to_lowercase).collect()
}

impl ResourceSpec for SetGeneratorSpec {
    type Status = SetGeneratorStatus;

    const KIND: &'static str = "SetGenerator";
    const PLURAL: &'static str = "setgenerators";

    fn check(&self) -> Result<(), FieldError> {
        let kinds = [
            self.folders.is_some(),
            self.files.is_some(),
            self.list.is_some(),
            self.pull_requests.is_some(),
        ];
        if kinds.into_iter().filter(|it| *it).count() != 1 {
            return Err(FieldError::new("spec", ONE_KIND.message));
        }
        let problem = match self.source.as_ref().map(|it| (&it.location, &it.follow)) {
            None if self.list.is_none() => "is needed to find the items in",
            Some((_, Some(_))) => "cannot follow a set",
            Some((location, _))
                if self.pull_requests.is_some() && !matches!(location, SourceLocation::Git(_)) =>
            {
                "must be of the type Git to have pull requests"
            }
            _ => return self.check_template(),
        };
        Err(FieldError::new("spec.source", problem))
    }
}

/// What a generator has noted on a set. It names the set too, so that a copy under another name is nobody's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GeneratorMark {
    /// The generator, which is in the set's namespace.
    pub generator: String,
    /// The set.
    pub set: String,
    /// The pull request that it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
    /// When it was made, so that an approval to remove it does not fit a later set of its name.
    pub created: jiff::Timestamp,
    /// A hash of the labels and annotations that it was given, which tells when one is no longer wanted.
    pub metadata: String,
}

impl GeneratorMark {
    /// The annotation that holds it.
    pub const ANNOTATION: &str = "lockstep.dev/generated";

    /// That of the set `name`, if it has one.
    pub fn among(annotations: &BTreeMap<String, String>, name: &str) -> Option<Self> {
        let mark = serde_json::from_str::<Self>(annotations.get(Self::ANNOTATION)?).ok()?;
        (mark.set == name).then_some(mark)
    }
}

impl RootSyncSet {
    /// What its generator has noted on it, if it has one.
    pub fn generated(&self) -> Option<GeneratorMark> {
        GeneratorMark::among(&self.metadata.annotations, &self.metadata.name)
    }
}
