//! The fixed words in which a status says why. `docs/reference/reasons.md` is made from them.

use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray};

/// Why a set, a target or a cluster is as it is. Scripts and alerts rely on these names.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, EnumString, IntoStaticStr, VariantArray,
)]
pub enum Reason {
    // A set as a whole.
    /// The wanted release is healthy on every cluster.
    Ready,
    /// The pinned release is healthy on every cluster.
    Pinned,
    /// The wanted release is applied on every cluster.
    Applied,
    /// A cluster lacks the wanted release.
    NotApplied,
    /// The set or the cluster is paused, or an object that the release changes.
    Paused,
    /// Neither the set nor a cluster is paused.
    NotPaused,
    /// A pause has ended. Only Events have it.
    Resumed,
    /// Someone has changed the set with a command or on the dashboard. Only Events have it.
    ActionTaken,
    /// The set is a shadow, and the cluster is as the set would make it.
    Shadow,
    /// The set is a shadow, and would change the cluster.
    ShadowDiffers,
    /// The other tool's objects in the source are those that were imported.
    Imported,
    /// One of the other tool's objects was added, changed or removed since the import, which has no effect until the next one.
    ImportOutdated,
    /// The set is being deleted.
    Deleting,
    /// A refused set was deleted, and its objects stay. Only Events have it.
    ObjectsLeft,
    /// The set selects no cluster.
    NoClusters,
    /// No daemon has taken up the set's shard.
    WaitingForShard,
    /// No daemon has reported on the newest spec yet. Only the command line says so.
    NotObserved,
    /// No cluster remembers the pinned release.
    UnknownRelease,

    // Specs that are refused.
    /// The spec breaks a rule that its CRD cannot check.
    InvalidSpec,
    /// `dependsOn` or `source.follow` leads from the set back to itself.
    DependencyCycle,
    /// The spec names a file of the daemon's machine, which needs `--allow-local-files`.
    LocalFilesNotAllowed,
    /// The kubeconfig runs a program or sets a variable that the daemon's flags do not allow.
    ExecNotAllowed,
    /// `inCluster` is used outside the daemon's own namespace.
    InClusterNotAllowed,
    /// The set names no ServiceAccount, and the daemon runs with `--require-service-account`.
    ServiceAccountRequired,

    // Generators.
    /// The generator has one set for each of its items.
    Generated,
    /// An item cannot be read, or gives no valid set.
    InvalidItem,
    /// Two items give one name, or another set has it.
    NameConflict,
    /// There are more than 5,000 items.
    TooManyItems,
    /// A set could not be written or removed.
    WriteFailed,

    // Clusters.
    /// The cluster has not been heard from yet.
    Connecting,
    /// The cluster answers.
    Reachable,
    /// The cluster does not answer.
    Unreachable,
    /// The cluster does not accept the credentials, or they cannot be obtained.
    Unauthorized,
    /// The kubeconfig's Secret, key or file is missing.
    KubeconfigMissing,
    /// The kubeconfig cannot be used as it is.
    KubeconfigInvalid,
    /// `inCluster` is used, and the daemon does not run in a pod.
    NotInCluster,
    /// Two of the set's TargetClusters lead to one inventory.
    DuplicateCluster,

    // Fetching.
    /// The source's URL, reference or version range is malformed.
    InvalidSource,
    /// A Secret that the source or the chart refers to does not exist.
    SecretNotFound,
    /// The source's Secret or docker config cannot be used as it is.
    InvalidCredentials,
    /// The daemon may not read such a source.
    SourceNotAllowed,
    /// There is no connection to the remote, or it broke.
    SourceUnreachable,
    /// The remote went silent, or took too long in all.
    SourceTimeout,
    /// The remote asked for fewer requests.
    RateLimited,
    /// The remote wants other credentials.
    AuthenticationFailed,
    /// The remote's certificate or host key is not trusted.
    UntrustedServer,
    /// HTTPS was expected, and the remote speaks something else.
    TlsUnavailable,
    /// There is no such repository, chart, directory or set to follow.
    SourceNotFound,
    /// There is no such branch, tag, commit, digest or version.
    RevisionNotFound,
    /// The upgrade policy refuses every version in the range.
    UpgradeRefused,
    /// No trusted key or identity signed the revision.
    VerificationFailed,
    /// What arrived is not what its digest or size promised.
    DigestMismatch,
    /// What arrived is not in a format that can be read.
    InvalidContent,
    /// A path or a link in what arrived leaves the source's root.
    UnsafePath,
    /// The source is past a limit on its size.
    SourceTooLarge,
    /// A directory did not stop changing.
    SourceUnsettled,
    /// The daemon's disk, or a program on its machine, failed.
    LocalFailure,
    /// Each image that is followed was found at its last poll.
    ImagesCurrent,

    // Identities and GitHub Apps.
    /// The identity may not be used in this namespace, or not with this address.
    IdentityNotAllowed,
    /// The ServiceAccount, an annotation on it, or the machine's own credentials are missing or malformed.
    IdentityInvalid,
    /// The hub refuses the daemon a token for the ServiceAccount.
    TokenRequestFailed,
    /// The cloud or GitHub does not take the token in exchange for one of its own.
    TokenExchangeRefused,
    /// The identity lacks a permission in its cloud, or what it asks for is not there.
    AccessDenied,
    /// The cloud, GitHub or the hub does not answer.
    ProviderUnavailable,

    // Building.
    /// A path names nothing in the source.
    PathNotFound,
    /// A path or a link leads out of the source.
    InvalidPath,
    /// The source could not be read from the disk.
    ReadFailed,
    /// A file is not YAML, or a document is not an object.
    InvalidManifest,
    /// The source uses something that is not implemented, or that a flag forbids.
    Unsupported,
    /// An encrypted file could not be decrypted.
    DecryptionFailed,
    /// An encrypted file names a key server that the identity or the Vault token may not be used with.
    KeyServerNotAllowed,
    /// A key service, or the login to it, has refused.
    KeyAccessDenied,
    /// A key service, or the login to it, does not answer.
    KeyServiceUnavailable,
    /// A kustomization cannot be built.
    KustomizeFailed,
    /// A chart cannot be rendered.
    HelmFailed,
    /// A Jsonnet file cannot be evaluated.
    JsonnetFailed,
    /// The `helm` program is not installed.
    HelmNotFound,
    /// A KRM function failed, or refused the objects.
    FunctionFailed,
    /// There is no function runner, or it does not answer.
    FunctionRunnerUnavailable,
    /// A remote base or a chart cannot be fetched.
    FetchFailed,
    /// A chart asks what the cluster offers, and the cluster did not say.
    ClusterUnreachable,
    /// A variable has no value.
    UnknownVariable,
    /// A reference to a variable is malformed, or the value does not have its type.
    InvalidVariable,
    /// A Secret, a ConfigMap or a key that `spec.build` refers to is missing.
    MissingReference,
    /// `apply.namespace` does not come out as the name of a namespace.
    InvalidNamespace,
    /// The build gives one object twice.
    DuplicateObject,
    /// The build broke off through a fault in Lockstep.
    Internal,

    // Rolling out.
    /// The release is being fetched or built, or the inventory is being read.
    Pending,
    /// An earlier wave has not passed, or a cluster of this wave has not been heard from.
    WaitingForWave,
    /// A wave or a prune waits for `lockstep approve`.
    NeedsApproval,
    /// As many clusters of the wave as `maxParallel` allows are changing.
    MaxParallel,
    /// No window lets a release start now.
    WindowClosed,
    /// A set in `dependsOn`, or an object that others depend on, is not ready.
    DependencyNotReady,
    /// More clusters of a wave have failed than it allows.
    RolloutHalted,
    /// The release failed, and was taken back.
    RolledBack,
    /// The release was withdrawn by `lockstep reject`.
    Rejected,
    /// The release is healthy, and a check of its wave is still being measured.
    Checking,
    /// A check got no answer, no data, NaN or stale data. This holds the wave, and starts no rollback.
    CheckInconclusive,
    /// More measurements of a check have failed than it allows.
    CheckFailed,
    /// Nothing has passed in the set that this one follows, or `lockstep promote` has not been run.
    WaitingForPromotion,

    // Applying.
    /// The release is being applied.
    Applying,
    /// The account may not do this.
    Forbidden,
    /// The API server failed or is overloaded, or the object kept changing.
    ServerError,
    /// The API server finds an object invalid.
    Invalid,
    /// An admission webhook, a policy or a quota turned an object down.
    Denied,
    /// The change touches a field that cannot be updated.
    Immutable,
    /// An object's namespace, or something else that it needs, does not exist.
    MissingPrerequisite,
    /// The cluster serves no such kind.
    UnknownKind,
    /// An object's API group does not answer discovery.
    DiscoveryFailed,
    /// Two manifests turn out to be one object on this cluster.
    Duplicate,
    /// An object is outside the set's scope, its selector or the cluster's namespaces.
    OutOfScope,
    /// `depends-on` names an object that the release lacks, or forms a cycle.
    BadDependency,
    /// An object belongs to another set or tool.
    OwnershipConflict,
    /// An object is still being deleted.
    Terminating,
    /// `spec.apply` cannot be carried out as written.
    InvalidPolicy,
    /// The inventory cannot be read.
    InventoryDamaged,
    /// A newer version of Lockstep wrote the inventory.
    InventoryTooNew,
    /// Someone else wrote the inventory in the meantime.
    InventoryConflict,
    /// The inventory was lost, and the release may have been rejected, be outdated, or have failed its plans.
    InventoryLost,
    /// The target's task broke off through a fault in Lockstep, and starts again.
    InternalError,

    // Pruning.
    /// Deletions wait for approval.
    PruneHeld,
    /// Deletions wait for another set on the cluster, or for the release to become healthy.
    PruneWaiting,
    /// No deletion waits for approval.
    NothingHeld,
    /// The set is leaving the cluster.
    Leaving,

    // Health and drift.
    /// The release is applied, and a member is not healthy yet.
    Progressing,
    /// A member, or an object of a plan's step, has failed.
    Unhealthy,
    /// A member did not become healthy in time.
    HealthTimeout,
    /// A member cannot be watched, or has no status. This starts no rollback.
    HealthUnknown,
    /// No member differs from its release.
    InSync,
    /// Someone else changed a member, and the change stays.
    Drifted,
    /// Someone else's change to a member was undone. Only Events have it.
    Repaired,
    /// A change to a member keeps coming back after its repair.
    Fight,
    /// An earlier release cannot be built again as it was.
    NotReproducible,
    /// Someone else's change to a member could not be undone.
    RepairFailed,

    // Plans.
    /// A plan has not finished.
    PlanRunning,
    /// A plan or a chart's hook failed.
    PlanFailed,
    /// The trigger names a plan that is not in `spec.plans`.
    UnknownPlan,
    /// The trigger names the `Cleanup` plan.
    CleanupByHand,
    /// The trigger changed, and kept its uid.
    UidReused,
    /// The trigger of a running plan was removed.
    CannotCancel,
    /// The trigger came in one edit with a change of source or variables.
    MixedWithChange,
}

impl Reason {
    /// The word, as a status spells it.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether it says that a source is down, which is no fault of the set or of what the source holds.
    pub fn is_outage(self) -> bool {
        matches!(
            self,
            Self::SourceUnreachable
                | Self::SourceTimeout
                | Self::RateLimited
                | Self::ProviderUnavailable
        )
    }

    /// Every reason, with what it means.
    pub fn all() -> impl Iterator<Item = (Self, &'static str)> {
        let meaning = |reason: &Self| (*reason, reason.get_documentation().unwrap_or_default());
        Self::VARIANTS.iter().map(meaning)
    }
}
