//! Why a build failed, and where in the source.

use std::{fmt, sync::Arc};

use crate::{Lookup, Question, Secrets};

/// The result of a build step.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A place in the source, shown as `apps/web.yaml:12`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    file: Arc<str>,
    /// 0 stands for the whole file.
    line: usize,
    lookup: Option<Arc<Lookup>>,
}

impl Origin {
    /// A whole file or folder.
    pub fn file(name: impl Into<Arc<str>>) -> Self {
        Self {
            file: name.into(),
            line: 0,
            lookup: None,
        }
    }

    pub(crate) fn file_name(&self) -> &str {
        &self.file
    }

    pub(crate) fn line(&self) -> usize {
        self.line
    }

    /// A line of the same file.
    pub fn at(&self, line: usize) -> Self {
        Self {
            line,
            ..self.clone()
        }
    }

    /// The call by which a chart would look for the object that it has printed here. It stays the same
    /// when a later step renames or moves the object.
    pub fn lookup(&self) -> Option<&Arc<Lookup>> {
        self.lookup.as_ref()
    }

    pub(crate) fn set_lookup(&mut self, lookup: Option<Lookup>) {
        self.lookup = lookup.map(Arc::new);
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

/// The kind of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A path names nothing in the source.
    PathNotFound,
    /// A path or a link leads out of the source.
    InvalidPath,
    /// The source could not be read from the disk.
    ReadFailed,
    /// A file is not YAML, or a document is not an object.
    InvalidManifest,
    /// The source uses something that is not implemented.
    Unsupported,
    /// An encrypted file could not be decrypted.
    DecryptionFailed,
    /// A file names a key server that its credential may not go to.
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
    /// A variable has no value.
    UnknownVariable,
    /// A reference to a variable is malformed, or the value does not have its type.
    InvalidVariable,
}

impl Reason {
    /// The word for conditions and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PathNotFound => "PathNotFound",
            Self::InvalidPath => "InvalidPath",
            Self::ReadFailed => "ReadFailed",
            Self::InvalidManifest => "InvalidManifest",
            Self::Unsupported => "Unsupported",
            Self::DecryptionFailed => "DecryptionFailed",
            Self::KeyServerNotAllowed => "KeyServerNotAllowed",
            Self::KeyAccessDenied => "KeyAccessDenied",
            Self::KeyServiceUnavailable => "KeyServiceUnavailable",
            Self::KustomizeFailed => "KustomizeFailed",
            Self::HelmFailed => "HelmFailed",
            Self::JsonnetFailed => "JsonnetFailed",
            Self::HelmNotFound => "HelmNotFound",
            Self::FunctionFailed => "FunctionFailed",
            Self::FunctionRunnerUnavailable => "FunctionRunnerUnavailable",
            Self::FetchFailed => "FetchFailed",
            Self::UnknownVariable => "UnknownVariable",
            Self::InvalidVariable => "InvalidVariable",
        }
    }
}

/// A failed build.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    reason: Reason,
    origin: Option<Origin>,
    message: String,
    transient: bool,
    outside: Option<Box<str>>,
    question: Option<Box<Question>>,
}

impl Error {
    /// An error that has no place yet.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            origin: None,
            message: message.into(),
            transient: false,
            outside: None,
            question: None,
        }
    }

    /// Ends a build that is to be repeated once the cluster has answered.
    pub fn asking(question: Question) -> Self {
        Self {
            question: Some(question.into()),
            ..Self::new(
                Reason::HelmFailed,
                "the chart has a question for the cluster",
            )
        }
    }

    /// What the cluster has to be asked, if this is from [`Self::asking`].
    pub fn question(&self) -> Option<&Question> {
        self.question.as_deref()
    }

    /// Gives the error a place, unless it already has a more exact one.
    pub fn at(mut self, origin: &Origin) -> Self {
        self.origin.get_or_insert_with(|| origin.clone());
        self
    }

    /// Marks the error as one that may pass without a change to the input.
    pub fn transient(self) -> Self {
        Self {
            transient: true,
            ..self
        }
    }

    /// Whether the same input may build on another try.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// If a path climbed out of the tree: where to, from the root, such as `../base`.
    pub fn outside(&self) -> Option<&str> {
        self.outside.as_deref()
    }

    /// The error with `secrets` masked in its message.
    pub fn redacted(self, secrets: &Secrets) -> Self {
        Self {
            message: secrets.redact(&self.message),
            ..self
        }
    }

    /// The kind of failure.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// For a path that climbs out of the tree to `target`.
    pub(crate) fn outside_tree(target: String, message: String) -> Self {
        Self {
            outside: Some(target.into()),
            ..Self::new(Reason::InvalidPath, message)
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "{origin}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
