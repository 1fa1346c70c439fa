//! Finds the set that a command is to change.

use std::path::PathBuf;

use lockstep_api::{NamespacedName, RootSyncSetStatus};
use lockstep_specs::{
    ConfigFolder, EditError, SpecLocation,
    action::{Action, ActionRequest, Refusal},
    hub::Hub,
};

use super::{
    Error,
    reports::{GeneratorReport, ReadArgs, Reader, SetReport, choose},
};

/// The arguments that name a set to change.
#[derive(Debug, Clone, clap::Args)]
pub struct SetArgs {
    /// The set, given as NAME or NAMESPACE/NAME
    name: String,

    /// Edit the set's file in this configuration folder, instead of the set on the hub
    #[arg(long, value_name = "DIR", conflicts_with = "hub")]
    config: Option<PathBuf>,

    #[command(flatten)]
    read: ReadArgs,
}

/// A set that has been found, and can be changed.
#[derive(Debug)]
pub struct OpenSet {
    key: NamespacedName,
    location: SpecLocation,
    read: ReadArgs,
}

impl SetArgs {
    /// Finds the generator of the name instead, with its status.
    pub async fn open_generator(&self) -> Result<(GeneratorReport, SpecLocation), Error> {
        if self.config.is_some() && !self.read.has_server() {
            return Err(Error::bad_input(
                "this needs the generator's status: give the daemon's --server",
            ));
        }
        let reader = self.read.reader().await?;
        let location = self
            .config
            .clone()
            .map_or_else(|| hub_of(&reader), |it| Ok(SpecLocation::Folder(it)))?;
        let generators = reader.generators().await?;
        let (usual, keys) = (
            reader.hub().map_or("default", Hub::namespace),
            generators.iter().map(|it| it.metadata.clone()),
        );
        let key = choose(&self.name, self.read.namespace(), usual, keys).ok();
        let found = generators
            .into_iter()
            .find(|it| Some(&it.metadata) == key.as_ref());
        let missing = || {
            Error::failed(format!(
                "{} names no one generator; `lockstep status` lists them",
                self.name
            ))
        };
        Ok((found.ok_or_else(missing)?, location))
    }

    /// Finds the set.
    pub async fn open(&self) -> Result<OpenSet, Error> {
        let (key, location) = if let Some(root) = &self.config {
            let folder = ConfigFolder::load(root).map_err(Error::bad_input)?;
            let keys = folder.specs().sets.keys().cloned();
            let key = choose(&self.name, self.read.namespace(), "default", keys)?;
            (key, SpecLocation::Folder(root.clone()))
        } else {
            let reader = self.read.reader().await?;
            let location = hub_of(&reader)?;
            (reader.set(&self.name).await?.key, location)
        };
        Ok(OpenSet {
            key,
            location,
            read: self.read.clone(),
        })
    }
}

fn hub_of(reader: &Reader) -> Result<SpecLocation, Error> {
    let hub = reader.hub().cloned().map(SpecLocation::Hub);
    hub.ok_or_else(|| {
        Error::bad_input("a daemon's API changes nothing: give --config DIR, or --hub")
    })
}

impl OpenSet {
    /// Its namespace and name.
    pub fn key(&self) -> &NamespacedName {
        &self.key
    }

    /// Whether [`Self::report`] has somewhere to read from.
    pub fn has_status(&self) -> bool {
        !matches!(self.location, SpecLocation::Folder(_)) || self.read.has_server()
    }

    /// Its status: from the hub, or for a set in a file from the daemon that `--server` names.
    pub async fn report(&self) -> Result<SetReport, Error> {
        if !self.has_status() {
            return Err(Error::bad_input(
                "this needs the set's status: give the daemon's --server",
            ));
        }
        self.read.reader().await?.set(&self.key.to_string()).await
    }

    /// Takes `action` as this user, and returns whether that changed the set. It is checked against the
    /// `status`, if there is one.
    pub async fn act(
        &self,
        action: Action,
        status: Option<RootSyncSetStatus>,
    ) -> Result<bool, Error> {
        let request = ActionRequest {
            action,
            actor: self.location.own_actor().await?,
            status,
            premise: None,
        };
        match self.location.act(&self.key, request).await {
            Ok(outcome) => outcome.map_err(refused),
            Err(error @ EditError::Folder(_)) => Err(Error::bad_input(error)),
            Err(error) => Err(error.into()),
        }
    }

    /// Its status, for an action that can do without.
    pub async fn status_if_any(&self) -> Option<RootSyncSetStatus> {
        self.report().await.ok().map(|it| it.status)
    }
}

/// A refusal with its exit code.
pub fn refused(refusal: Refusal) -> Error {
    match refusal {
        Refusal::Invalid(_) => Error::bad_input(refusal),
        Refusal::Outdated(_) | Refusal::Forbidden(_) => Error::failed(refusal),
    }
}
