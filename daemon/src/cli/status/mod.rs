//! `lockstep status`.

mod rollout;
mod text;

use std::{io::IsTerminal, time::Duration};

use jiff::Timestamp;
use lockstep_render::yaml;
use serde_json::{Value, json};

use super::{
    Error, output,
    reports::{Listing, ReadArgs, Reader, SetReport},
};

/// How often `--watch` reads again.
const INTERVAL: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Show which clusters run the wanted release, why the others do not, and where each commit is
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  lockstep status
  lockstep status --server 127.0.0.1:8080
  lockstep status shop --server 127.0.0.1:8080 --watch")]
pub struct Args {
    /// Explain this set, given as NAME or NAMESPACE/NAME, cluster by cluster
    name: Option<String>,

    /// The form of the output
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    /// Keep showing it as it changes
    #[arg(short, long)]
    watch: bool,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
}

/// What was asked for, as it was at one moment.
enum StatusSnapshot {
    All(Listing),
    One(Box<SetReport>),
}

pub async fn run(args: &Args) -> Result<(), Error> {
    let reader = args.read.reader().await?;
    let first = StatusSnapshot::take(&reader, args).await?;
    if args.watch {
        watch(&reader, args, first).await
    } else {
        output::print(first.show(args))
    }
}

/// Redraws a table on a terminal; anywhere else, appends each new state. Once it has begun it
/// outlasts a restart of the daemon.
async fn watch(reader: &Reader, args: &Args, first: StatusSnapshot) -> Result<(), Error> {
    let redraws = args.output == Format::Table && std::io::stdout().is_terminal();
    let (mut reading, mut shown) = (Ok(first), None);
    loop {
        let state = reading
            .as_ref()
            .map(StatusSnapshot::to_json)
            .map_err(Error::message);
        let is_news = shown.as_ref() != Some(&state);
        shown = Some(state);
        match reading {
            Ok(reading) if redraws => {
                // Not through `output`, which would drop the escape along with the colours.
                print!("{CLEAR_SCREEN}");
                output::print(reading.show(args))?;
            }
            Ok(reading) if is_news => {
                let is_read = output::try_print(reading.show(args) + args.output.separator())?;
                if !is_read {
                    return Ok(());
                }
            }
            Err(error) if is_news => {
                output::note(format_args!(
                    "{}; trying again",
                    error.message().unwrap_or_default()
                ));
            }
            _ => {}
        }
        tokio::time::sleep(INTERVAL).await;
        reading = StatusSnapshot::take(reader, args).await;
    }
}

impl Format {
    fn separator(self) -> &'static str {
        match self {
            Self::Table => "\n",
            Self::Json => "",
            Self::Yaml => "---\n",
        }
    }
}

impl StatusSnapshot {
    async fn take(reader: &Reader, args: &Args) -> Result<Self, Error> {
        Ok(match &args.name {
            Some(name) => Self::One(Box::new(reader.set(name).await?)),
            None => Self::All(reader.sets().await?),
        })
    }

    fn to_json(&self) -> Value {
        match self {
            Self::One(set) => set.object.clone(),
            Self::All(Listing {
                sets,
                generators,
                problems,
            }) => {
                let mut list =
                    json!({ "items": sets.iter().map(|set| &set.object).collect::<Vec<_>>() });
                for (field, items) in [
                    ("generators", json!(generators)),
                    ("problems", json!(problems)),
                ] {
                    if items != json!([]) {
                        list[field] = items;
                    }
                }
                list
            }
        }
    }

    fn show(&self, args: &Args) -> String {
        let now = Timestamp::now();
        match (args.output, self) {
            (Format::Table, Self::All(listing)) => text::Overview { listing, now }.to_string(),
            (Format::Table, Self::One(set)) => text::Explanation { set, now }.to_string(),
            (Format::Json, _) => format!("{:#}\n", self.to_json()),
            (Format::Yaml, _) => yaml::to_string(&self.to_json()),
        }
    }
}
