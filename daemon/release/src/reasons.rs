//! The failures of fetching, rendering and syncing as the reasons of a status.

use lockstep_api::{Problem, Reason};

/// A function from a lower crate's kinds of failure to the reasons of the same names. It does not
/// compile while that crate has a kind that the API does not list.
macro_rules! same_names {
    ($function:ident: $kinds:ty => $($name:ident),+ $(; $other:pat => $reason:expr)?) => {
        pub(crate) fn $function(kind: $kinds) -> Reason {
            match kind {
                $(<$kinds>::$name => Reason::$name,)+
                $($other => $reason,)?
            }
        }
    };
}

same_names! {
    of_fetch: lockstep_fetch::Reason =>
    InvalidSource, InvalidCredentials, SourceNotAllowed, SourceUnreachable, SourceTimeout,
    RateLimited, AuthenticationFailed, UntrustedServer, TlsUnavailable, SourceNotFound,
    RevisionNotFound, UpgradeRefused, VerificationFailed, DigestMismatch, InvalidContent,
    UnsafePath, SourceTooLarge, SourceUnsettled, LocalFailure;
    lockstep_fetch::Reason::Identity(step) => of_identity(step)
}

same_names! {
    of_identity: lockstep_identity::Reason =>
    IdentityNotAllowed, IdentityInvalid, TokenRequestFailed, TokenExchangeRefused, AccessDenied,
    ProviderUnavailable
}

same_names! {
    of_render: lockstep_render::Reason =>
    PathNotFound, InvalidPath, ReadFailed, InvalidManifest, Unsupported, DecryptionFailed,
    KustomizeFailed, HelmFailed, JsonnetFailed, HelmNotFound, FunctionFailed, FunctionRunnerUnavailable,
    FetchFailed, UnknownVariable, InvalidVariable, KeyServerNotAllowed, KeyAccessDenied,
    KeyServiceUnavailable
}

same_names! {
    of_sync: lockstep_sync::Reason =>
    Unreachable, Unauthorized, Forbidden, ServerError, Invalid, Denied, Immutable,
    MissingPrerequisite, UnknownKind, DiscoveryFailed, Duplicate, OutOfScope, BadDependency,
    DependencyNotReady, HealthUnknown, Unhealthy, OwnershipConflict, Terminating,
    InventoryDamaged, InventoryTooNew, InventoryConflict, InventoryLost, InvalidPolicy, Paused
}

/// A failure to fetch, as a status gives it.
pub fn fetch_problem(error: &lockstep_fetch::Error) -> Problem {
    Problem::caused_by(of_fetch(error.kind()), error)
}

/// A failure on a cluster, as a status gives it.
pub fn sync_problem(error: &lockstep_sync::Error) -> Problem {
    Problem::caused_by(of_sync(error.reason()), error)
}
