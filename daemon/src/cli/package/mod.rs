//! `lockstep package`.

mod flags;

use lockstep_package::{
    self as package, Draft, Function, Location, PackageName, Repository, Revision, Upstream,
    Upstreams, Workspace, start,
};
use lockstep_release::FunctionRunner;
use serde_json::json;
use tokio::runtime::Handle;

use self::flags::{Command, DraftArgs, Format};
use super::{
    Error, Exit, output,
    table::{Cell, Table},
};

/// Draft, review and publish kpt packages in a git repository
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  lockstep package list --repo https://example.com/deploy.git")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

pub async fn run(args: Args) -> Result<(), Error> {
    let told = tokio::task::spawn_blocking(|| carry_out(args.command)).await?;
    output::print(told.map_err(|error| match error {
        package::Error::Invalid(_) => Error::from(error).with_exit(Exit::BadInput),
        _ => error.into(),
    })?)
}

/// Returns what to print.
fn carry_out(command: Command) -> package::Result<String> {
    match command {
        Command::Init(draft) => with(draft, |repository, it| {
            start::init(repository, it).map(|()| "is a draft".into())
        }),
        Command::Edit(draft) => with(draft, |repository, it| {
            start::edit(repository, it).map(|()| "is a draft".into())
        }),
        Command::Clone {
            draft,
            from: url,
            path,
            revision,
            upstreams,
        } => with(draft, |repository, it| {
            let taken = start::clone(
                repository,
                it,
                (
                    &upstreams.upstreams(),
                    &Upstream {
                        url,
                        path,
                        revision,
                    },
                ),
            )?;
            Ok(format!("is a draft, from {taken}"))
        }),
        Command::Pull { draft, dir, keep } => with(draft, |repository, it| {
            package::pull(repository, it, &dir, keep.side())?;
            Ok(format!("is in {}", dir.display()))
        }),
        Command::Push {
            draft,
            dir,
            overwrite,
        } => change(draft, |it| package::push(it, &dir, overwrite)),
        Command::Eval {
            draft,
            image,
            settings,
            config_path,
            runner,
        } => {
            let config_map = (!settings.is_empty()).then(|| settings.into_iter().collect());
            run_functions(
                draft,
                Some(&Function {
                    image,
                    config_map,
                    config_path,
                }),
                &runner,
            )
        }
        Command::Render { draft, runner } => run_functions(draft, None, &runner),
        Command::Update {
            draft,
            revision,
            keep,
            upstreams,
        } => with(draft, |repository, it| {
            let upstream = (&upstreams.upstreams(), revision.as_deref());
            let (changed, taken) = Draft::open(repository, it)?.update(upstream, keep.side())?;
            Ok(format!(
                "{} {taken}",
                if changed {
                    "is updated to"
                } else {
                    "was already at"
                }
            ))
        }),
        Command::Rebase { draft, keep } => change(draft, |it| it.rebase(keep.side())),
        Command::Propose { draft, runner } => with(draft, |repository, it| {
            let warnings = Draft::open(repository, it)?.propose(&evaluate(&runner))?;
            warnings
                .into_iter()
                .map(Cell::plain)
                .for_each(output::warning);
            Ok("is proposed".into())
        }),
        Command::Reject(draft) => with(draft, |repository, it| {
            package::reject(repository, it).map(|()| "is a draft again".into())
        }),
        Command::Approve(draft) => approve(draft),
        Command::List {
            package,
            repository,
            output,
            upstreams,
        } => list(
            &repository.location(),
            package.as_ref(),
            &upstreams.upstreams(),
            output,
        ),
    }
}

/// Does `work`, which says what has become of the workspace.
fn with(
    draft: DraftArgs,
    work: impl FnOnce(&Repository, &Workspace) -> package::Result<String>,
) -> package::Result<String> {
    let (location, workspace) = draft.named()?;
    let state = work(
        &Repository::open(&location, Some(&workspace.package))?,
        &workspace,
    )?;
    Ok(format!("{workspace} {}\n", Cell::plain(state)))
}

fn change(
    draft: DraftArgs,
    work: impl FnOnce(&Draft<'_>) -> package::Result<bool>,
) -> package::Result<String> {
    with(draft, |repository, it| {
        let changed = work(&Draft::open(repository, it)?)?;
        Ok(if changed {
            "is changed"
        } else {
            "is unchanged"
        }
        .into())
    })
}

fn run_functions(
    draft: DraftArgs,
    function: Option<&Function>,
    runner: &FunctionRunner,
) -> package::Result<String> {
    change(draft, |it| {
        let (changed, warnings) = it.run(function, &evaluate(runner))?;
        warnings
            .into_iter()
            .map(Cell::plain)
            .for_each(output::warning);
        Ok(changed)
    })
}

fn evaluate(runner: &FunctionRunner) -> impl Fn(&str, Vec<u8>) -> lockstep_render::Result<Vec<u8>> {
    |image, resource_list| Handle::current().block_on(runner.evaluate(image, resource_list))
}

fn approve(draft: DraftArgs) -> package::Result<String> {
    let (location, workspace) = draft.named()?;
    let number = package::approve(&location, &workspace)?;
    Ok(format!(
        "{workspace} is published as {}/v{number}\n",
        workspace.package
    ))
}

fn list(
    location: &Location,
    only: Option<&PackageName>,
    upstreams: &Upstreams,
    format: Format,
) -> package::Result<String> {
    let revisions = package::list(&Repository::open(location, only)?, upstreams, only)?;
    Ok(match format {
        Format::Json => format!("{:#}\n", json!({"items": revisions})),
        Format::Table => table(&revisions),
    })
}

fn table(revisions: &[Revision]) -> String {
    let rows = revisions.iter().map(|it| {
        if let Some(problem) = &it.problem {
            output::warning(Cell::plain(format_args!("{}: {problem}", it.package)));
        }
        [
            Cell::plain(&it.package),
            Cell::or_dash(it.revision.map(|it| format!("v{it}"))),
            Cell::or_dash(it.workspace.as_ref()),
            Cell::plain(format_args!("{:?}", it.state)),
            Cell::or_dash(it.upstream.as_ref()),
            Cell::or_dash(
                it.behind
                    .as_deref()
                    .or(it.problem.as_ref().map(|_| "unknown")),
            ),
        ]
    });
    Table::new(
        [
            "PACKAGE",
            "REVISION",
            "WORKSPACE",
            "STATE",
            "UPSTREAM",
            "BEHIND",
        ],
        rows,
    )
    .to_string()
}
