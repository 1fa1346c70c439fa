//! Which kinds a cluster serves, and at which paths.
//!
//! Each group and version is asked when it is first needed, so one that fails blocks no other.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::join_all;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::Instant;

use crate::{
    Error, GroupKind, Reason, Result,
    client::{ApiError, Client, Request},
    escape::escape,
    object::resource::{Resource, api_version, root, split},
};

/// The answer to "where is this kind, at this version?".
#[derive(Debug, Clone)]
pub(crate) enum Served {
    /// There, or at another version if the one asked for is not served.
    At(Arc<Resource>),
    /// Not served yet, but the release holds its CRD.
    Pending(Arc<Resource>),
    Nowhere,
    /// Its group does not answer.
    Unknown(Error),
}

/// The answers for the kinds that a target uses, sorted by kind and version.
#[derive(Debug, Default)]
pub(crate) struct Kinds(Vec<(GroupKind, String, Served)>);

impl Kinds {
    pub(crate) fn get(&self, kind: &GroupKind, version: &str) -> &Served {
        let found = self.position(kind, version);
        found.map_or(&Served::Nowhere, |index| &self.0[index].2)
    }

    /// Where objects of the kind can be read now.
    pub(crate) fn readable(&self, kind: &GroupKind, version: &str) -> Option<&Arc<Resource>> {
        match self.get(kind, version) {
            Served::At(resource) => Some(resource),
            _ => None,
        }
    }

    /// The version at which the kind was looked for, if the cluster has it at none.
    pub(crate) fn lacks(&self, kind: &GroupKind) -> Option<&str> {
        let mut answers = self.0.iter();
        let found =
            answers.find(|(known, _, served)| known == kind && matches!(served, Served::Nowhere));
        found.map(|(_, version, _)| version.as_str())
    }

    pub(crate) fn serves_exactly(&self, kind: &GroupKind, version: &str) -> bool {
        self.readable(kind, version)
            .is_some_and(|resource| resource.version == version)
    }

    pub(crate) fn insert(&mut self, kind: &GroupKind, version: &str, served: Served) {
        match self.position(kind, version) {
            Ok(index) => self.0[index].2 = served,
            Err(index) => {
                self.0.reserve_exact(1);
                self.0
                    .insert(index, (kind.clone(), version.to_owned(), served));
            }
        }
    }

    fn position(&self, kind: &GroupKind, version: &str) -> Result<usize, usize> {
        self.0
            .binary_search_by(|known| (&known.0, known.1.as_str()).cmp(&(kind, version)))
    }
}

type Listing = Result<Arc<[Arc<Resource>]>>;

/// The last listing of one group and version, and when it arrived.
type CachedListing = Arc<tokio::sync::Mutex<Option<(Instant, Listing)>>>;

/// A cluster's cache of listings.
pub(crate) struct Discovery {
    client: Client,
    listings: Mutex<HashMap<String, CachedListing>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    name: String,
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
struct GroupVersion {
    version: String,
}

impl Discovery {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            listings: Mutex::default(),
        }
    }

    /// Finds a kind. A cached hit is used unless `fresh` is set; a miss is always asked again.
    pub(crate) async fn locate(&self, kind: &GroupKind, version: &str, fresh: bool) -> Served {
        let search = async {
            if let Some(resource) = self.find(kind, version, fresh).await? {
                return Ok(Served::At(resource));
            }
            let group: Group = match kind.group.as_str() {
                "" => Group {
                    versions: vec![GroupVersion {
                        version: "v1".to_owned(),
                    }],
                    ..Group::default()
                },
                name => self.read(format!("/apis/{}", escape(name))).await?,
            };
            for other in group
                .versions
                .iter()
                .filter(|other| other.version != version)
            {
                if let Some(resource) = self.find(kind, &other.version, fresh).await? {
                    return Ok(Served::At(resource));
                }
            }
            Ok(Served::Nowhere)
        };
        search.await.unwrap_or_else(Served::Unknown)
    }

    /// Every `group/version` and `group/version/Kind` that is served, as Helm wants them.
    pub(crate) async fn api_versions(&self) -> Result<Vec<String>> {
        #[derive(Default, Deserialize)]
        struct GroupList {
            groups: Vec<Group>,
        }
        let GroupList { groups } = self.read("/apis".to_owned()).await?;
        let mut served = vec![("", "v1")];
        for group in &groups {
            served.extend(
                group
                    .versions
                    .iter()
                    .map(|v| (group.name.as_str(), v.version.as_str())),
            );
        }
        let mut listings = Vec::new();
        for (group, version) in &served {
            listings.push(self.listing(group, version, |_| true));
        }
        let mut names = Vec::new();
        for ((group, version), listing) in served.iter().zip(join_all(listings).await) {
            let prefix = api_version(group, version);
            match listing {
                Ok(resources) => names.extend(
                    resources
                        .iter()
                        .map(|r| format!("{prefix}/{}", r.kind.kind)),
                ),
                Err(error) if error.reason() == Reason::DiscoveryFailed => {}
                Err(error) => return Err(error),
            }
            names.push(prefix);
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Every kind that is served, once for each of its versions.
    pub(crate) async fn kinds(&self) -> Result<Vec<(GroupKind, String)>> {
        let names = self.api_versions().await?;
        let kinds = names.iter().filter_map(|name| name.rsplit_once('/'));
        let kinds = kinds.filter(|(_, kind)| kind.starts_with(char::is_uppercase));
        Ok(kinds
            .map(|(api_version, kind)| split(api_version, kind))
            .collect())
    }

    /// Drops what is known of a group and version, because a CRD changed it.
    pub(crate) fn forget(&self, resource: &Resource) {
        self.listings
            .lock()
            .remove(&root(&resource.kind.group, &resource.version));
    }

    pub(super) fn forget_all(&self) {
        self.listings.lock().clear();
    }

    async fn find(
        &self,
        kind: &GroupKind,
        version: &str,
        fresh: bool,
    ) -> Result<Option<Arc<Resource>>> {
        let pick =
            |resources: &[Arc<Resource>]| resources.iter().find(|r| r.kind == *kind).cloned();
        let listing = self.listing(&kind.group, version, |cached| {
            !fresh && pick(cached).is_some()
        });
        Ok(pick(&listing.await?))
    }

    async fn listing(
        &self,
        group: &str,
        version: &str,
        suffices: impl Fn(&[Arc<Resource>]) -> bool,
    ) -> Listing {
        #[derive(Default, Deserialize)]
        struct ResourceList {
            resources: Option<Vec<Listed>>,
        }
        #[derive(Deserialize)]
        struct Listed {
            name: String,
            kind: String,
            namespaced: bool,
        }
        let asked = Instant::now();
        let path = root(group, version);
        let cached = Arc::clone(self.listings.lock().entry(path.clone()).or_default());
        let mut cached = cached.lock().await;
        if let Some((arrived, listing)) = &*cached
            && (*arrived > asked || listing.as_deref().is_ok_and(suffices))
        {
            return listing.clone();
        }
        let listing = self.read(path).await.map(|ResourceList { resources }| {
            let all = resources.unwrap_or_default();
            let statuses: HashSet<_> = all
                .iter()
                .filter_map(|it| it.name.strip_suffix("/status"))
                .collect();
            let resource = |listed: &Listed| Resource {
                kind: GroupKind::new(group, &listed.kind),
                version: version.to_owned(),
                plural: listed.name.clone(),
                namespaced: listed.namespaced,
                has_status: statuses.contains(&*listed.name),
            };
            let resources = all.iter().filter(|listed| !listed.name.contains('/'));
            resources.map(resource).map(Arc::new).collect()
        });
        *cached = Some((Instant::now(), listing.clone()));
        listing
    }

    /// Reads a discovery document. One that does not exist is empty.
    async fn read<T: Default + for<'de> Deserialize<'de>>(&self, path: String) -> Result<T> {
        let answer = self.client.send(&Request::get(path.clone())).await;
        match answer.and_then(|response| response.json()) {
            Ok(document) => Ok(document),
            Err(error) if error.code() == Some(404) => Ok(T::default()),
            Err(error @ (ApiError::Refused(_) | ApiError::Malformed(_)))
                if error.code() != Some(401) =>
            {
                Err(Error::new(
                    Reason::DiscoveryFailed,
                    format!("discover {path}: {error}"),
                ))
            }
            Err(error) => Err(error.during(format_args!("discover {path}"))),
        }
    }
}
