//! SOURCE on the command line, as `build`, `apply`, `diff` and `push` take it.

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use lockstep_api::Provider;
use lockstep_fetch::{
    Bucket, Credentials, Fetcher, GitRef, Limits, OciRef, OciUrl, Options, Reason, Request,
    Snapshot, Source, Tree, redact_url,
};

use super::keys::variable;
use crate::cli::Error;

/// Files that stand for the folder that they are in.
const PACKAGE_FILES: [&str; 5] = [
    "kustomization.yaml",
    "kustomization.yml",
    "Kustomization",
    "Chart.yaml",
    "Kptfile",
];

/// Where fetched sources are kept.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct CacheArgs {
    /// Where to cache fetched sources; safe to delete [default: ~/.cache/lockstep]
    #[arg(
        long,
        env = "LOCKSTEP_CACHE_DIR",
        value_name = "DIR",
        help_heading = "Source"
    )]
    cache_dir: Option<PathBuf>,
}

impl CacheArgs {
    /// The folder that was given, else one in the user's cache, else a temporary one.
    pub fn dir(&self) -> PathBuf {
        let users = || {
            let base = env::var_os("XDG_CACHE_HOME")
                .map(PathBuf::from)
                .filter(|base| base.is_absolute());
            let dir = base
                .or_else(|| Some(env::home_dir()?.join(".cache")))?
                .join("lockstep");
            fs::create_dir_all(&dir).is_ok().then_some(dir)
        };
        self.cache_dir
            .clone()
            .or_else(users)
            .unwrap_or_else(|| env::temp_dir().join("lockstep-cache"))
    }

    /// A fetcher that acts as the user who runs the command.
    pub fn fetcher(&self) -> Fetcher {
        Fetcher::new(Options::for_user(self.dir()))
    }
}

/// The flags that go with a SOURCE. The command declares SOURCE itself, as a `String`: clap would
/// quote a value that it rejects, and a URL may hold a password.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct SourceArgs {
    /// A git branch, tag or commit, an OCI tag or digest, or a version range
    #[arg(long, value_name = "REF", help_heading = "Source")]
    pub revision: Option<String>,

    /// The folder within the source
    #[arg(long, value_name = "PATH", help_heading = "Source")]
    pub path: Option<String>,

    /// Reach an oci:// registry over plain HTTP
    #[arg(
        long,
        visible_alias = "plain-http",
        alias = "insecure-registry",
        help_heading = "Source"
    )]
    pub insecure: bool,

    /// Fetch git submodules too
    #[arg(long, help_heading = "Source")]
    pub submodules: bool,

    /// Log in to this cloud's registry, its buckets or Azure DevOps with your credentials
    #[arg(
        long,
        value_enum,
        value_name = "CLOUD",
        ignore_case = true,
        help_heading = "Source"
    )]
    pub identity: Option<Provider>,

    /// Where fetched sources are kept.
    #[command(flatten)]
    pub cache: CacheArgs,
}

/// A SOURCE, fetched.
#[derive(Debug, Clone)]
pub struct Loaded {
    /// Its files.
    pub snapshot: Arc<Snapshot>,
    /// What to build in it: `--path`, or `.`.
    pub path: String,
    /// Where it came from, unless that was one file or standard input.
    pub source: Option<Source>,
}

impl SourceArgs {
    /// The help text for SOURCE.
    pub const HELP: &str = "A file, a folder, - for standard input, oci://HOST/NAME[:TAG], an s3://, gs:// or az:// bucket, or a git URL";

    /// Reads or fetches `source`.
    pub async fn load(&self, source: &str) -> Result<Loaded, Error> {
        let path = self.path.clone().unwrap_or_else(|| ".".into());
        let Some(located) = self.locate(source)? else {
            if self.revision.is_some() || self.path.is_some() {
                return Err(Error::bad_input(
                    "--revision and --path do not apply to a single file",
                ));
            }
            return Ok(Loaded {
                snapshot: Arc::new(single_file(source)?),
                path,
                source: None,
            });
        };
        let (fetcher, mut request) = (self.cache.fetcher(), Request::new(located));
        if let Some(provider) = self.identity {
            request.credentials = Credentials::of_identity(lockstep_release::source::identity(
                "default",
                &provider.into(),
            ));
        }
        let mut result = fetcher.fetch(&request).await;
        if let Source::Oci { url, insecure, .. } = &mut request.source
            && needs_plain_http(url, &result)
        {
            *insecure = true;
            result = fetcher.fetch(&request).await;
        }
        Ok(Loaded {
            snapshot: result.map_err(exit_for)?,
            path,
            source: Some(request.source),
        })
    }

    /// Points a set's `source` at `--revision`, if that was given.
    pub fn redirect(&self, source: &mut Source) -> Result<(), Error> {
        let mut revision = self.revision.iter();
        revision.try_for_each(|it| source.point_at(it).map_err(exit_for))
    }

    /// `None` for one file or standard input.
    fn locate(&self, source: &str) -> Result<Option<Source>, Error> {
        let on_disk = Path::new(source);
        let git = |url: &str| {
            let (url, reference) = (url.parse().map_err(exit_for)?, self.git_reference());
            Ok(Some(Source::Git {
                url,
                reference,
                submodules: self.submodules,
            }))
        };
        if source.starts_with("oci://") {
            self.oci(source).map(Some)
        } else if Bucket::SCHEMES.iter().any(|it| source.starts_with(it)) {
            let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
            let mut bucket =
                Source::Bucket(Bucket::new(source, None, region.as_deref()).map_err(exit_for)?);
            self.redirect(&mut bucket).map(|()| Some(bucket))
        } else if on_disk.is_dir() {
            let is_bare = on_disk.join("HEAD").is_file() && on_disk.join("objects").is_dir();
            if self.revision.is_some() || is_bare {
                return git(&std::path::absolute(on_disk)?.to_string_lossy());
            }
            Ok(Some(Source::Directory {
                path: on_disk.into(),
            }))
        } else if source == "-" || on_disk.exists() {
            let names_a_package = PACKAGE_FILES.iter().any(|name| on_disk.ends_with(name));
            let folder = on_disk
                .parent()
                .filter(|_| names_a_package && self.revision.is_none());
            Ok(folder.map(|folder| Source::Directory {
                path: Path::new(".").join(folder),
            }))
        } else if source
            .split('/')
            .next()
            .is_some_and(|first| first.contains(':'))
        {
            git(source)
        } else {
            Err(Error::bad_input(format!(
                "{}: no such file or folder",
                redact_url(source)
            )))
        }
    }

    fn git_reference(&self) -> GitRef {
        self.revision.as_deref().map_or(GitRef::Head, GitRef::named)
    }

    fn oci(&self, source: &str) -> Result<Source, Error> {
        let (url, in_url) = OciUrl::with_reference(source).map_err(exit_for)?;
        let reference = match (in_url, &self.revision) {
            (Some(_), Some(_)) => {
                return Err(Error::bad_input(
                    "give the tag or digest in the URL or as --revision, not both",
                ));
            }
            (Some(reference), None) => reference,
            (None, Some(revision)) => OciRef::named(revision).map_err(exit_for)?,
            (None, None) => OciRef::default(),
        };
        Ok(Source::Oci {
            url,
            reference,
            insecure: self.insecure,
        })
    }
}

/// A tree of one file, under a name that a build reads as manifests.
fn single_file(source: &str) -> Result<Snapshot, Error> {
    let (mut content, limit) = (Vec::new(), Limits::default().bytes + 1);
    let (name, read) = if source == "-" {
        (
            "stdin".into(),
            std::io::stdin().take(limit).read_to_end(&mut content),
        )
    } else {
        let name = Path::new(source)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        (
            name,
            fs::File::open(source).and_then(|file| file.take(limit).read_to_end(&mut content)),
        )
    };
    read.map_err(|cause| Error::bad_input(cause).context(format_args!("read {source}")))?;
    let extension = Path::new(&*name)
        .extension()
        .map(std::ffi::OsStr::to_ascii_lowercase);
    let is_read = extension.is_some_and(|it| it == "yaml" || it == "yml" || it == "json");
    let name = format!(
        "{}{}",
        name.trim_start_matches('.'),
        if is_read { "" } else { ".yaml" }
    );
    Ok(Snapshot::of_tree(
        Tree::from_files([(name, content)]).map_err(exit_for)?,
    ))
}

/// As with docker, a registry on this machine that turns out to speak no TLS needs no flag.
pub fn needs_plain_http<T>(url: &OciUrl, attempt: &lockstep_fetch::Result<T>) -> bool {
    url.is_loopback()
        && attempt
            .as_ref()
            .is_err_and(|error| error.kind() == Reason::TlsUnavailable)
}

/// What the user named wrongly is bad input. What the network or the remote did is a failure.
pub fn exit_for(error: lockstep_fetch::Error) -> Error {
    match error.kind() {
        Reason::InvalidSource
        | Reason::SourceNotFound
        | Reason::RevisionNotFound
        | Reason::InvalidContent
        | Reason::UnsafePath
        | Reason::SourceTooLarge => Error::bad_input(error),
        _ => Error::failed(error),
    }
}
