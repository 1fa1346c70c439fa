//! What a build needs from the world outside its tree.

use std::{fmt, path::Path, sync::Arc};

use serde::Serialize;

use crate::{Capabilities, Destination, Result, Tree, variables::Variables};

/// Answers a build's questions. Every method may block, and none is called without need.
pub trait BuildContext {
    /// The files of a remote base or of a chart, which is at the root of its tree.
    fn fetch(&self, remote: &Remote) -> Result<Arc<dyn Tree>>;

    /// What the target cluster offers; `None` leaves it to Helm's defaults. A host that has yet to
    /// ask ends the build with [`Error::asking`](crate::Error::asking).
    fn capabilities(&self) -> Result<Option<Capabilities>>;

    /// What charts are rendered for.
    fn destination(&self) -> Destination<'_> {
        Destination::Nowhere
    }

    /// The variables for a chart's values and generated Secrets; `None` leaves their references.
    fn variables(&self) -> Option<&dyn Variables> {
        None
    }

    /// The `helm` program.
    fn helm(&self) -> &Path;

    /// Whether the source may have all of Helm's memory, for which other builds then wait.
    fn is_trusted(&self) -> bool {
        true
    }

    /// Told when the build is about to wait for Helm or Jsonnet.
    fn before_program(&self) {}

    /// Has the function `image` turn one `ResourceList` into another.
    fn evaluate(&self, image: &str, resource_list: Vec<u8>) -> Result<Vec<u8>>;
}

/// Files that a build refers to and its tree does not hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Remote {
    /// A git repository.
    Git {
        /// The URL to clone, without a path inside the repository.
        url: String,
        /// A branch, a tag or a commit; by default the remote's HEAD.
        reference: Option<String>,
        /// Whether to fetch submodules too.
        submodules: bool,
    },
    /// A Helm chart.
    Chart {
        /// A chart repository, or an `oci://` path that holds charts.
        url: String,
        /// The chart's name.
        name: String,
        /// A version or a range; by default the highest release.
        version: Option<String>,
    },
    /// One file on a web server. Its tree holds it as [`Remote::FILE_NAME`].
    File {
        /// Where it is.
        url: String,
    },
}

impl Remote {
    /// The name of a downloaded file in its tree.
    pub const FILE_NAME: &str = "file";
}

/// Names the remote in front of the paths inside it. A login or a query in its URL is left out.
impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git { url, .. } | Self::File { url } => {
                let place = url.rsplit(['@']).next().unwrap_or_default();
                f.write_str(place.split('?').next().unwrap_or_default())
            }
            Self::Chart { name, .. } => write!(f, "chart {name}"),
        }
    }
}
