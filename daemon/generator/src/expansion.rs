//! From a generator and its items to the sets that it wants.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use lockstep_api::{
    DataStore, FieldPath, Item, MAX_ITEMS, NamespacedName, Problem, PullRequests, Reason,
    SetGenerator,
};
use lockstep_fetch::{Fetcher, Request, Snapshot};
use lockstep_forge::{Forge, PullRequest};
use lockstep_release::{fetch_problem, source};
use lockstep_specs::{GeneratedSet, Rules};
use serde_json::json;

use crate::items::{self, Found};

/// The sets that a generator wants.
#[derive(Debug, Default)]
pub struct Expansion {
    /// By name.
    pub sets: BTreeMap<String, GeneratedSet>,
    /// Why some items have none. Any set that it has may be one of theirs.
    pub problems: Vec<Problem>,
    /// For the set of each pull request, that and the link for its status.
    pub(crate) requests: BTreeMap<String, (PullRequest, Option<String>)>,
}

/// What a generator's items are read from.
#[derive(Debug, Clone)]
pub(crate) enum Listing {
    Written,
    Files(Arc<Snapshot>),
    PullRequests(Vec<PullRequest>),
}

impl PartialEq for Listing {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Written, Self::Written) => true,
            (Self::Files(one), Self::Files(other)) => one.revision == other.revision,
            (Self::PullRequests(one), Self::PullRequests(other)) => one == other,
            _ => false,
        }
    }
}

/// The sets that `generator` wants now.
pub async fn expand_once(
    generator: &SetGenerator,
    data: &DataStore,
    fetcher: &Fetcher,
) -> Result<Expansion, Problem> {
    let rules = Rules::default();
    let listing = match (
        forge_of(generator, data, fetcher),
        request_of(generator, data, &rules)?,
    ) {
        (Some(forge), _) => Listing::PullRequests(forge?.pull_requests().await?),
        (None, Some(request)) => Listing::Files(
            fetcher
                .fetch(&request)
                .await
                .map_err(|it| fetch_problem(&it))?,
        ),
        (None, None) => Listing::Written,
    };
    Expansion::of(generator, &listing, &rules)
}

/// The source to follow. A list has none.
pub(crate) fn request_of(
    generator: &SetGenerator,
    data: &DataStore,
    rules: &Rules,
) -> Result<Option<Request>, Problem> {
    let Some(source) = generator
        .spec
        .source
        .as_ref()
        .filter(|_| generator.spec.list.is_none())
    else {
        return Ok(None);
    };
    rules
        .check_source(&source.location)
        .map_err(|it| Problem::caused_by(it.reason(), &it))?;
    source::request(&generator.metadata.namespace, source, data)
        .map(Some)
        .map_err(|it| it.problem())
}

pub(crate) fn forge_of(
    generator: &SetGenerator,
    data: &DataStore,
    fetcher: &Fetcher,
) -> Option<Result<Forge, Problem>> {
    let (spec, source) = generator
        .spec
        .pull_requests
        .as_ref()
        .zip(generator.spec.source.as_ref())?;
    let secret = NamespacedName::new(&generator.metadata.namespace, &*spec.secret_ref.name);
    Some(Forge::new(
        (spec.r#type, &source.location),
        (secret, data),
        fetcher,
    ))
}

/// Whether `request` is to have a set.
pub(crate) fn qualifies(request: &PullRequest, spec: &PullRequests) -> bool {
    let has_label = |label: &str| {
        request
            .labels
            .iter()
            .any(|it| it.eq_ignore_ascii_case(label))
    };
    request.is_open
        && (spec.forks || !request.is_fork)
        && spec.label.as_deref().is_none_or(has_label)
}

impl Expansion {
    /// May block on the disk.
    pub(crate) fn of(
        generator: &SetGenerator,
        listing: &Listing,
        rules: &Rules,
    ) -> Result<Self, Problem> {
        let spec = &generator.spec;
        let mut requests = Vec::new();
        let found: Vec<Found> = match (listing, &spec.folders, &spec.files, &spec.pull_requests) {
            (Listing::Files(it), Some(patterns), ..) => items::folders(&it.tree, patterns)?,
            (Listing::Files(it), _, Some(patterns), _) => items::files(&it.tree, patterns)?,
            (Listing::PullRequests(all), .., Some(wanted)) => {
                requests.extend(
                    all.iter()
                        .filter(|it| qualifies(it, wanted) && !it.commit.is_empty()),
                );
                let item = |it: &PullRequest| {
                    Item::of_pull_request(
                        it.number,
                        [&it.branch, &it.target, &it.commit, &it.author],
                    )
                };
                requests
                    .iter()
                    .map(|it| (format!("pull request {}", it.number), Ok(item(it))))
                    .collect()
            }
            _ => {
                let listed = spec.list.iter().flatten().enumerate();
                listed
                    .map(|(at, it)| (format!("list[{at}]"), Ok(Item::of_fields(it))))
                    .collect()
            }
        };
        if found.len() > MAX_ITEMS {
            return Err(items::too_many());
        }
        let (mut expansion, mut first, mut contested) =
            (Self::default(), BTreeMap::new(), BTreeSet::new());
        for (at, (what, item)) in found.into_iter().enumerate() {
            let added = item.map_err(|why| Problem::new(Reason::InvalidItem, why));
            let added = added.and_then(|item| {
                expansion.add(generator, (&item, requests.get(at).copied()), rules)
            });
            match added.map(|name| first.entry(name)) {
                Ok(Entry::Vacant(entry)) => drop(entry.insert(what)),
                Ok(Entry::Occupied(entry)) => {
                    let message = format!(
                        "{} and {what} both give the set {}",
                        entry.get(),
                        entry.key()
                    );
                    expansion
                        .problems
                        .push(Problem::new(Reason::NameConflict, message));
                    contested.insert(entry.key().clone());
                }
                Err(Problem { reason, message }) => expansion
                    .problems
                    .push(Problem::new(reason, format!("{what}: {message}"))),
            }
        }
        expansion.sets.retain(|name, _| !contested.contains(name));
        expansion
            .requests
            .retain(|name, _| !contested.contains(name));
        Ok(expansion)
    }

    /// Returns the name of the set.
    fn add(
        &mut self,
        generator: &SetGenerator,
        (item, request): (&Item, Option<&PullRequest>),
        rules: &Rules,
    ) -> Result<String, Problem> {
        let invalid = |error| Problem::caused_by(Reason::InvalidItem, &error);
        let (manifest, set) = generator
            .spec
            .set_for(&generator.metadata.namespace, item)
            .map_err(invalid)?;
        rules
            .check_set(&set)
            .map_err(|it| Problem::caused_by(it.reason(), &it))?;
        let name = set.metadata.name.clone();
        if let Some((request, spec)) = request.zip(generator.spec.pull_requests.as_ref()) {
            let mut link = json!(spec.link);
            item.fill(&mut link, &FieldPath::from("link"))
                .map_err(invalid)?;
            self.requests.insert(
                name.clone(),
                (request.clone(), link.as_str().map(str::to_owned)),
            );
        }
        let pull_request = request.map(|it| it.number);
        self.sets.insert(
            name.clone(),
            GeneratedSet {
                key: set.key(),
                manifest,
                pull_request,
            },
        );
        Ok(name)
    }
}
