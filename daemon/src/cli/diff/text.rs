//! A diff as a unified diff.

use anstyle::{AnsiColor, Style};
use lockstep_review::diff::lines::printable;
use lockstep_status::inspection::DiffView;

use crate::cli::{Error, output, table::Cell};

/// Prints the diffs to stdout, and the warnings and errors to stderr.
pub(super) fn print(diff: &DiffView, with_clusters: bool) -> Result<(), Error> {
    for group in &diff.groups {
        let (mut text, mut place) = (Vec::new(), String::new());
        if with_clusters {
            place = format!("{}: ", group.clusters.join(", "));
            let heading = format!("=== {place}{}", group.summary);
            text.push(styled(&heading, Style::new().bold()));
        }
        text.extend(group.lines.iter().map(|line| styled(line, style(line))));
        output::print(text.concat())?;
        for warning in &group.warnings {
            output::warning(Cell::plain(format_args!("{place}{warning}")));
        }
        for error in &group.errors {
            output::error(Cell::plain(format_args!("{place}{error}")));
        }
    }
    match &*diff.groups {
        [only] if !with_clusters => output::note(&only.summary),
        _ => output::note(Cell::plain(&diff.summary)),
    }
    Ok(())
}

fn styled(line: &str, style: Style) -> String {
    format!("{style}{}{style:#}\n", printable(line))
}

fn style(line: &str) -> Style {
    match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => Style::new().bold(),
        [b'+', ..] => AnsiColor::Green.on_default(),
        [b'-', ..] => AnsiColor::Red.on_default(),
        [b'@', ..] => AnsiColor::Cyan.on_default(),
        [b'!', ..] => AnsiColor::Yellow.on_default(),
        _ => Style::new(),
    }
}
