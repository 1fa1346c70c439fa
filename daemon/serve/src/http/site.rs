//! What the routes share.

use std::sync::Arc;

use axum::http::StatusCode;
use lockstep_api::{NamespacedName, SetView};
use lockstep_metrics::Metrics;
use lockstep_specs::SpecLocation;
use lockstep_status::{
    StatusStore,
    explain::FolderDaemon,
    inspection::{DiffRequest, DiffView, Inspect},
};

use super::{
    guard::{Guard, Unanswered, Viewer},
    rights::{Right, Rights},
};

/// The daemon behind a listener.
#[derive(Debug)]
pub struct Backend {
    /// Where its specs are changed.
    pub location: SpecLocation,
    /// What looks at its clusters.
    pub inspector: Arc<dyn Inspect>,
}

/// How a listener has been set up.
#[derive(Debug, Default)]
pub(super) struct Site {
    /// The path that the dashboard lives under, without a slash at its end.
    pub(super) root: String,
    /// The scheme, the host and the port of `--dashboard-url`.
    pub(super) origin: Option<String>,
    pub(super) allowed_hosts: Arc<[String]>,
    pub(super) guard: Guard,
    pub(super) rights: Rights,
    pub(super) daemon: Option<FolderDaemon>,
    pub(super) backend: Option<Backend>,
}

/// The state of every route.
#[derive(Clone)]
pub(super) struct App {
    pub(super) store: StatusStore,
    pub(super) metrics: Metrics,
    pub(super) site: Arc<Site>,
}

/// Why a viewer does not get what they ask for.
#[derive(Debug, thiserror::Error)]
pub(super) enum Denial {
    /// It does not tell the two apart, or names could be tried out.
    #[error("there is no set {0}, or you may not see it")]
    NoSet(NamespacedName),
    #[error("the daemon is reading its configuration; try again in a moment")]
    Starting,
    #[error("this replica is a standby; only the leader knows the sets")]
    Standby,
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Unanswered(#[from] Unanswered),
}

impl Denial {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::NoSet(_) => StatusCode::NOT_FOUND,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Starting | Self::Standby | Self::Unanswered(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl App {
    /// The set `key`, if `viewer` may see it.
    pub(super) async fn set(
        &self,
        viewer: &Viewer,
        key: &NamespacedName,
    ) -> Result<Arc<SetView>, Denial> {
        match self.store.set(key) {
            Some(view) if self.site.rights.allow(viewer, Right::See(key)).await? => Ok(view),
            _ => self.require_fleet().and(Err(Denial::NoSet(key.clone()))),
        }
    }

    /// Fails unless it knows which sets there are. Its views would say that there are none.
    pub(super) fn require_fleet(&self) -> Result<(), Denial> {
        if self.store.knows_fleet() {
            Ok(())
        } else if self.store.is_loaded() && !self.metrics.is_leader() {
            Err(Denial::Standby)
        } else {
            Err(Denial::Starting)
        }
    }

    /// Why the newest configuration is refused, which may be about any namespace.
    pub(super) async fn problems(&self, viewer: &Viewer) -> Result<Vec<String>, Unanswered> {
        let sees_all = self.site.rights.allow(viewer, Right::SEE_ALL).await?;
        Ok(if sees_all {
            self.store.problems()
        } else {
            Vec::new()
        })
    }

    pub(super) fn backend(&self) -> Result<&Backend, Denial> {
        let missing = || Denial::Failed("this listener has no daemon behind it".to_owned());
        self.site.backend.as_ref().ok_or_else(missing)
    }

    /// A diff of `set`, which `viewer` may see.
    pub(super) async fn diff(
        &self,
        viewer: &Viewer,
        set: &SetView,
        request: &DiffRequest,
    ) -> Result<DiffView, Denial> {
        if request.revision.is_some()
            && !self.site.rights.allow(viewer, Right::Act(&set.key)).await?
        {
            return Err(Denial::Forbidden(
                "another revision is built with the set's Secrets, so its diff needs the right to change the set",
            ));
        }
        let diff = self
            .backend()?
            .inspector
            .diff(&set.key, request)
            .await
            .map_err(Denial::Failed)?;
        if diff.has_read_secrets && matches!(viewer, Viewer::Anyone) {
            return Err(Denial::Forbidden(NEEDS_SIGN_IN));
        }
        Ok(diff)
    }
}

/// Why a diff is not for just anyone.
pub(super) const NEEDS_SIGN_IN: &str = "the build reads secrets, so its diff needs a sign-in: run the daemon with --api-token-file or --oidc-issuer";
