//! The commands of `lockstep package`, and their flags.

use std::path::PathBuf;

use lockstep_package::{Location, PackageName, Side, Upstreams, Workspace};
use lockstep_release::FunctionRunner;
use tokio::runtime::Handle;

use crate::cli::input::CacheArgs;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Start a draft of a new, empty package
    #[command(
        after_help = "Example:\n  lockstep package init shop --repo https://example.com/deploy.git --workspace first"
    )]
    Init(DraftArgs),

    /// Start a draft of a new package, as a copy of another
    #[command(after_help = "Example:
  lockstep package clone shop --repo https://example.com/deploy.git --workspace first --from https://example.com/blueprints.git --path web")]
    Clone {
        #[command(flatten)]
        draft: DraftArgs,
        /// A git URL, or an oci:// one with its tag
        #[arg(long, value_name = "UPSTREAM")]
        from: String,
        /// The package's folder in that git repository
        #[arg(long, value_name = "PATH")]
        path: Option<String>,
        /// A branch, tag or commit [default: its last published revision, or else the default branch]
        #[arg(long, value_name = "REF")]
        revision: Option<String>,
        #[command(flatten)]
        upstreams: UpstreamArgs,
    },

    /// Start a draft from what is published of a package
    #[command(
        after_help = "Example:\n  lockstep package edit shop --repo https://example.com/deploy.git --workspace larger"
    )]
    Edit(DraftArgs),

    /// Copy a draft or a proposal to a folder, and keep the edits made there
    #[command(
        after_help = "Example:\n  lockstep package pull shop --repo https://example.com/deploy.git --workspace first --dir shop"
    )]
    Pull {
        #[command(flatten)]
        draft: DraftArgs,
        /// The folder: a new or empty one, or one that the package was pulled to
        #[arg(long, value_name = "DIR")]
        dir: PathBuf,
        #[command(flatten)]
        keep: KeepArgs,
    },

    /// Copy a folder to a draft
    #[command(
        after_help = "Example:\n  lockstep package push shop --repo https://example.com/deploy.git --workspace first --dir shop"
    )]
    Push {
        #[command(flatten)]
        draft: DraftArgs,
        /// The folder that the draft was pulled to
        #[arg(long, value_name = "DIR")]
        dir: PathBuf,
        /// Replace the draft's files, even if the folder was not pulled from them
        #[arg(long)]
        overwrite: bool,
    },

    /// Run one function on a draft's files
    #[command(after_help = "Example:
  lockstep package eval shop --repo https://example.com/deploy.git --workspace first --image set-labels team=shop")]
    Eval {
        #[command(flatten)]
        draft: DraftArgs,
        /// The function
        #[arg(long, value_name = "IMAGE")]
        image: String,
        /// Its settings
        #[arg(value_name = "KEY=VALUE", value_parser = setting)]
        settings: Vec<(String, String)>,
        /// Or the file of the package that configures it
        #[arg(long, value_name = "PATH", conflicts_with = "settings")]
        config_path: Option<String>,
        #[command(flatten)]
        runner: FunctionRunner,
    },

    /// Run a draft's pipeline on its files
    #[command(
        after_help = "Example:\n  lockstep package render shop --repo https://example.com/deploy.git --workspace first"
    )]
    Render {
        #[command(flatten)]
        draft: DraftArgs,
        #[command(flatten)]
        runner: FunctionRunner,
    },

    /// Merge into a clone's draft what its upstream has changed
    #[command(
        after_help = "Example:\n  lockstep package update shop --repo https://example.com/deploy.git --workspace newer"
    )]
    Update {
        #[command(flatten)]
        draft: DraftArgs,
        /// The upstream's branch, tag or commit [default: its highest version, or the same ref as before]
        #[arg(long, value_name = "REF")]
        revision: Option<String>,
        #[command(flatten)]
        keep: KeepArgs,
        #[command(flatten)]
        upstreams: UpstreamArgs,
    },

    /// Merge into a draft what has been published of its package since it began
    #[command(
        after_help = "Example:\n  lockstep package rebase shop --repo https://example.com/deploy.git --workspace larger"
    )]
    Rebase {
        #[command(flatten)]
        draft: DraftArgs,
        #[command(flatten)]
        keep: KeepArgs,
    },

    /// Hand in a draft for review, if it renders
    #[command(
        after_help = "Example:\n  lockstep package propose shop --repo https://example.com/deploy.git --workspace first"
    )]
    Propose {
        #[command(flatten)]
        draft: DraftArgs,
        #[command(flatten)]
        runner: FunctionRunner,
    },

    /// Make a proposal a draft again
    #[command(
        after_help = "Example:\n  lockstep package reject shop --repo https://example.com/deploy.git --workspace first"
    )]
    Reject(DraftArgs),

    /// Publish a proposal as the package's next revision
    #[command(
        after_help = "Example:\n  lockstep package approve shop --repo https://example.com/deploy.git --workspace first"
    )]
    Approve(DraftArgs),

    /// List the revisions, proposals and drafts, and which are behind their upstream
    #[command(
        after_help = "Example:\n  lockstep package list --repo https://example.com/deploy.git"
    )]
    List {
        /// Only those of this package
        package: Option<PackageName>,
        #[command(flatten)]
        repository: RepositoryArgs,
        /// The form of the output
        #[arg(short, long, value_name = "FORMAT", default_value = "table")]
        output: Format,
        #[command(flatten)]
        upstreams: UpstreamArgs,
    },
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
}

#[derive(Debug, clap::Args)]
pub(super) struct RepositoryArgs {
    /// The git repository that holds the packages
    #[arg(
        long,
        env = "LOCKSTEP_PACKAGE_REPO",
        hide_env_values = true,
        value_name = "URL"
    )]
    repo: String,
    /// The branch that holds what is published [default: the repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    branch: Option<String>,
}

#[derive(Debug, clap::Args)]
pub(super) struct DraftArgs {
    /// The package's folder in the repository
    package: PackageName,
    #[command(flatten)]
    repository: RepositoryArgs,
    /// The name of this line of work, which is used once for a package
    #[arg(long, env = "LOCKSTEP_PACKAGE_WORKSPACE", value_name = "NAME")]
    workspace: String,
}

#[derive(Debug, clap::Args)]
pub(super) struct UpstreamArgs {
    /// Reach an oci:// registry over plain HTTP
    #[arg(long, help_heading = "Source")]
    insecure: bool,
    #[command(flatten)]
    cache: CacheArgs,
}

#[derive(Debug, clap::Args)]
pub(super) struct KeepArgs {
    /// Where both sides have made a change, keep this one's [default: change nothing]
    #[arg(long, value_name = "SIDE", value_parser = ["ours", "theirs"])]
    keep: Option<String>,
}

impl RepositoryArgs {
    pub(super) fn location(self) -> Location {
        Location {
            url: self.repo,
            branch: self.branch,
        }
    }
}

impl DraftArgs {
    pub(super) fn named(self) -> lockstep_package::Result<(Location, Workspace)> {
        Ok((
            self.repository.location(),
            Workspace::new(self.package, &self.workspace)?,
        ))
    }
}

impl UpstreamArgs {
    pub(super) fn upstreams(&self) -> Upstreams {
        Upstreams {
            fetcher: self.cache.fetcher(),
            runtime: Handle::current(),
            insecure: self.insecure,
        }
    }
}

impl KeepArgs {
    pub(super) fn side(&self) -> Option<Side> {
        self.keep.as_deref().map(|it| {
            if it == "ours" {
                Side::Ours
            } else {
                Side::Theirs
            }
        })
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("must be KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
