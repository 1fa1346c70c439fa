//! Sets with their status, for the commands that only read.

use jiff::Timestamp;
use lockstep_api::{
    ConditionStatus, ConditionType, Label, Name, NamespacedName, Reason, ReleasePhase,
    ResourceSpec, RootSyncSetSpec, RootSyncSetStatus, SetGeneratorSpec, SetGeneratorStatus,
    UndatedCondition,
};
use lockstep_serve::http::redact_urls;
use lockstep_specs::hub::{Hub, HubError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Error,
    kube::KubeArgs,
    server::{Server, ServerArgs},
};

/// The flags that say where the status is read.
#[derive(Debug, Clone, clap::Args)]
#[command(mut_arg("namespace", |flag| flag.help("The set's namespace")))]
pub struct ReadArgs {
    /// Use the hub that the kubeconfig names, which is the default without --server
    #[arg(long, help_heading = "Daemon or hub")]
    hub: bool,

    #[command(flatten)]
    server: ServerArgs,

    #[command(flatten)]
    kube: KubeArgs,
}

impl ReadArgs {
    /// The namespace that `--namespace` gives.
    pub fn namespace(&self) -> Option<&str> {
        self.kube.namespace.as_deref()
    }

    /// Whether a daemon is to be asked, and not the hub.
    pub fn has_server(&self) -> bool {
        self.server.is_given() && !self.hub
    }

    /// Prepares to read.
    pub async fn reader(&self) -> Result<Reader, Error> {
        let origin = if let Some(server) = self.server.server()?.filter(|_| !self.hub) {
            Origin::Daemon(server)
        } else {
            let config = self.kube.config().await;
            Origin::Hub(Hub::new(config.map_err(|error| {
                error.context("connect to the hub, as no --server is given")
            })?))
        };
        Ok(Reader {
            origin,
            namespace: self.namespace().map(str::to_owned),
        })
    }
}

/// Reads sets with their status.
#[derive(Debug)]
pub struct Reader {
    origin: Origin,
    namespace: Option<String>,
}

#[derive(Debug)]
enum Origin {
    Daemon(Server),
    Hub(Hub),
}

/// The sets that a daemon or a hub has.
#[derive(Debug)]
pub struct Listing {
    /// The sets, in order of namespace and name.
    pub sets: Vec<SetReport>,
    /// The generators, in the same order.
    pub generators: Vec<GeneratorReport>,
    /// Why the daemon's newest configuration is not the one in use.
    pub problems: Vec<String>,
}

/// One generator's status.
#[derive(Debug, Deserialize, Serialize)]
pub struct GeneratorReport {
    /// Its namespace and name.
    pub metadata: NamespacedName,
    /// Its status.
    #[serde(default)]
    pub status: SetGeneratorStatus,
}

/// One set with its status.
#[derive(Debug)]
pub struct SetReport {
    /// Its namespace and name.
    pub key: NamespacedName,
    /// Its status.
    pub status: RootSyncSetStatus,
    /// The whole object as it came, with the fields that only a newer daemon knows.
    pub object: Value,
}

impl SetReport {
    /// Reads a RootSyncSet, which may have no status yet.
    pub fn new(mut object: Value) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Known {
            metadata: NamespacedName,
            #[serde(default)]
            status: RootSyncSetStatus,
        }

        object.get_mut("spec").into_iter().for_each(redact_urls);
        let Known {
            metadata,
            mut status,
        } = Known::deserialize(&object)
            .map_err(|cause| Error::from(cause).context("read a set's status"))?;
        let generation = object["metadata"]["generation"]
            .as_i64()
            .unwrap_or_default();
        if generation > status.observed_generation {
            mark_outdated(&mut status, generation);
        }
        Ok(Self {
            key: metadata,
            status,
            object,
        })
    }

    /// The ids of the releases that are under way, from the newest back to `id`. Without one, only the newest.
    pub fn under_way_since(&self, id: Option<&str>) -> Result<Vec<&str>, Error> {
        let releases = self.status.releases.iter();
        let open = releases.take_while(|it| it.phase != ReleasePhase::Complete);
        let mut ids: Vec<_> = open.map(|it| &*it.release).collect();
        ids.dedup();
        let position = ids.iter().position(|it| id.is_none_or(|id| id == *it));
        let last = position.ok_or_else(|| {
            let what = id.map_or("no release".to_owned(), |id| format!("no release {id}"));
            Error::failed(format!(
                "set {} has {what} on its way through waves; `lockstep status` lists those",
                self.key
            ))
        })?;
        ids.truncate(last + 1);
        Ok(ids)
    }
}

/// Keeps a report on an earlier spec from passing for one on this `generation`.
fn mark_outdated(status: &mut RootSyncSetStatus, generation: i64) {
    let ready = status.condition(ConditionType::Ready);
    // It says which daemon is missing, which is more than can be said here.
    if ready.is_none_or(|ready| ready.status != ConditionStatus::Unknown) {
        let why = "no daemon has reported on the newest spec yet";
        let unknown = UndatedCondition::new(
            ConditionType::Ready,
            ConditionStatus::Unknown,
            Reason::NotObserved,
            why,
        );
        status.conditions = vec![unknown.dated(&[], generation, Timestamp::now())];
    }
}

impl Reader {
    /// Reads from a daemon, in `namespace` alone if that is given.
    pub fn of_daemon(server: Server, namespace: Option<&str>) -> Self {
        Self {
            origin: Origin::Daemon(server),
            namespace: namespace.map(str::to_owned),
        }
    }

    /// The hub, if that is what is read.
    pub fn hub(&self) -> Option<&Hub> {
        match &self.origin {
            Origin::Hub(hub) => Some(hub),
            Origin::Daemon(_) => None,
        }
    }

    /// Every set, or with `--namespace` those in it.
    pub async fn sets(&self) -> Result<Listing, Error> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Value>,
            #[serde(default)]
            problems: Vec<String>,
        }

        let List { items, problems } = match &self.origin {
            Origin::Daemon(server) => serde_json::from_value(server.sets().await?)?,
            Origin::Hub(hub) => List {
                items: self.list::<RootSyncSetSpec>(hub).await?,
                problems: Vec::new(),
            },
        };
        let mut sets = items
            .into_iter()
            .map(SetReport::new)
            .collect::<Result<Vec<_>, _>>()?;
        sets.retain(|set| self.is_asked_for(&set.key));
        // One who may not read them, or an older hub, still has sets.
        let generators = self.generators().await.unwrap_or_default();
        Ok(Listing {
            sets,
            generators,
            problems,
        })
    }

    /// Every generator, or with `--namespace` those in it.
    pub async fn generators(&self) -> Result<Vec<GeneratorReport>, Error> {
        let items = match &self.origin {
            Origin::Daemon(server) => server.generators().await?["items"].take(),
            Origin::Hub(hub) => self.list::<SetGeneratorSpec>(hub).await?.into(),
        };
        let mut generators: Vec<GeneratorReport> = serde_json::from_value(items)?;
        generators.retain(|it| self.is_asked_for(&it.metadata));
        Ok(generators)
    }

    fn is_asked_for(&self, key: &NamespacedName) -> bool {
        self.namespace
            .as_ref()
            .is_none_or(|only| *only == key.namespace)
    }

    async fn list<S: ResourceSpec>(&self, hub: &Hub) -> Result<Vec<Value>, HubError> {
        match hub.list::<S>(self.namespace.as_deref()).await {
            // A tenant sees only its own namespace.
            Err(error) if error.code() == Some(403) && self.namespace.is_none() => {
                hub.list::<S>(Some(hub.namespace())).await
            }
            listed => listed,
        }
    }

    /// The set that a user calls `name`; see [`choose`].
    pub async fn set(&self, name: &str) -> Result<SetReport, Error> {
        let (namespace, usual) = (
            self.namespace.as_deref(),
            self.hub().map_or("default", Hub::namespace),
        );
        let likely = qualified(name, namespace).unwrap_or_else(|| NamespacedName::new(usual, name));
        if let Some(set) = self.get(&likely).await? {
            return Ok(set);
        }
        let sets = match qualified(name, namespace) {
            Some(_) => Vec::new(),
            None => self.sets().await?.sets,
        };
        let key = choose(
            name,
            namespace,
            usual,
            sets.iter().map(|set| set.key.clone()),
        )?;
        sets.into_iter()
            .find(|set| set.key == key)
            .ok_or_else(|| missing(key))
    }

    async fn get(&self, key: &NamespacedName) -> Result<Option<SetReport>, Error> {
        // Anything else would become part of a URL's path.
        if key.namespace.parse::<Label>().is_err() || key.name.parse::<Name>().is_err() {
            return Err(Error::bad_input(format!(
                "{key} cannot be the name of a set"
            )));
        }
        let object = match &self.origin {
            Origin::Daemon(server) => server.set(key).await?,
            Origin::Hub(hub) => hub.get::<RootSyncSetSpec>(key).await?,
        };
        object.map(SetReport::new).transpose()
    }
}

/// Which of `sets` a user means by `name`: `NAMESPACE/NAME`, a name in the given `namespace` or else
/// in the `usual` one, or a name that only one namespace has.
pub fn choose(
    name: &str,
    namespace: Option<&str>,
    usual: &str,
    mut sets: impl Iterator<Item = NamespacedName>,
) -> Result<NamespacedName, Error> {
    if let Some(key) = qualified(name, namespace) {
        return sets.find(|set| *set == key).ok_or_else(|| missing(key));
    }
    let namesakes: Vec<_> = sets.filter(|set| set.name == name).collect();
    match (
        namesakes.iter().find(|set| set.namespace == usual),
        &namesakes[..],
    ) {
        (Some(key), _) | (None, [key]) => Ok(key.clone()),
        (None, []) => Err(missing(name)),
        (None, several) => {
            let keys: Vec<_> = several.iter().map(NamespacedName::to_string).collect();
            Err(Error::bad_input(format!(
                "several sets are called {name}: {}",
                keys.join(", ")
            )))
        }
    }
}

fn qualified(name: &str, namespace: Option<&str>) -> Option<NamespacedName> {
    let (namespace, name) = name.split_once('/').or_else(|| Some((namespace?, name)))?;
    Some(NamespacedName::new(namespace, name))
}

fn missing(name: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "there is no set {name}; `lockstep status` lists them"
    ))
}
