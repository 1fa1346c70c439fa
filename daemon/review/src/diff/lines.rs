//! Findings as the lines of a unified diff.

use lockstep_sync::{Action, ObjectDiff, ObjectOutcome};

use super::findings::ClusterDiff;

/// The lines of one object's diff, under the two that name it.
pub fn patch(ObjectDiff { outcome, hunks, .. }: &ObjectDiff) -> impl Iterator<Item = String> {
    let old = match outcome.action {
        Action::Created => "/dev/null".to_owned(),
        _ => outcome.key.to_string(),
    };
    let header = [
        format!("--- {old}"),
        format!("+++ {}", format_outcome(outcome)),
    ];
    header.into_iter().chain(hunks.lines().map(str::to_owned))
}

/// One line for each of `outcomes`, with a sign that colours it, and the hold.
pub fn listing<'a>(
    findings: &'a ClusterDiff,
    outcomes: impl IntoIterator<Item = &'a ObjectOutcome>,
) -> impl Iterator<Item = String> {
    let lines = outcomes.into_iter().map(|outcome| {
        let sign = match outcome.action {
            Action::Created => '+',
            Action::Pruned => '-',
            _ => '!',
        };
        format!("{sign} {}", format_outcome(outcome))
    });
    findings
        .hold
        .iter()
        .map(|hold| format!("! {hold}"))
        .chain(lines)
}

fn format_outcome(ObjectOutcome { key, action, note }: &ObjectOutcome) -> String {
    let details = key
        .namespace
        .iter()
        .map(|it| format!("in {it}"))
        .chain(note.clone());
    let (name, action) = (key.kubectl_name(), action.as_str());
    match details.collect::<Vec<_>>().join("; ") {
        details if details.is_empty() => format!("{name} {action}"),
        details => format!("{name} {action} ({details})"),
    }
}

/// A line with nothing that steers a terminal or ends the line. Tabs stay, as they may be the change.
pub fn printable(line: &str) -> String {
    line.replace(|c: char| c.is_control() && c != '\t', " ")
}
