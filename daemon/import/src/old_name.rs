//! How a set names the objects whose place it takes.

use std::{fmt, str::FromStr};

use lockstep_api::{IMPORTED_FROM, RootSyncSet};

use crate::{document::Id, error::Error};

/// The kind of a release of Helm's, whose namespace is the one with its Secrets.
pub(crate) const HELM: &str = "Helm";

/// An object of another tool, as `CLUSTER/KIND/NAMESPACE/NAME`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct OldName {
    /// The TargetCluster that has it.
    pub cluster: String,
    pub(crate) id: Id,
}

impl OldName {
    /// Those that `set` names.
    pub fn of(set: &RootSyncSet) -> Result<Vec<Self>, Error> {
        set.imported_from().map(str::parse).collect()
    }

    /// The value of [`IMPORTED_FROM`] for `names`.
    pub fn list(names: &[Self]) -> String {
        let each = names.iter().map(|Self { cluster, id }| {
            format!("{cluster}/{}/{}/{}", id.kind, id.namespace, id.name)
        });
        each.collect::<Vec<_>>().join(",")
    }
}

impl FromStr for OldName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [cluster, kind, namespace, name] => Ok(Self {
                cluster: cluster.to_owned(),
                id: Id::new(kind, namespace, name),
            }),
            _ => Err(Error::Input(format!(
                "{IMPORTED_FROM}: {text:?} is not CLUSTER/KIND/NAMESPACE/NAME"
            ))),
        }
    }
}

impl fmt::Display for OldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}
