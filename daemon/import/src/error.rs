//! Why an import or a take-over cannot go on.

use lockstep_release::BuildError;
use lockstep_specs::hub::HubError;

/// A failure that ends the command. What concerns one set is a [`Note`](crate::Note) instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user has given cannot be used.
    #[error("{0}")]
    Input(String),
    /// A folder or a Helm release cannot be read.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// The cluster does not answer, or refuses.
    #[error(transparent)]
    Cluster(#[from] HubError),
    /// The other tool is in the way.
    #[error("{0}")]
    Obstacle(String),
}
