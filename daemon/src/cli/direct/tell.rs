//! A report in words: outcomes on stdout as kubectl has them, and all else on stderr.

use std::{collections::BTreeMap, fmt::Display};

use anstyle::{AnsiColor, Style};
use lockstep_release::{FailureCause, PlanStopped};
use lockstep_render::Secrets;
use lockstep_review::diff::wording::{Wording, tally, unrestored, why_held};
use lockstep_sync::{Action, ObjectOutcome, Reason, Report};

use crate::cli::{Error, Exit, output, signal, table::Cell};

/// The colour of an action.
pub fn style(action: Action) -> Style {
    match action {
        Action::Created => AnsiColor::Green.on_default(),
        Action::Configured | Action::Repaired | Action::Recreated => AnsiColor::Yellow.on_default(),
        Action::Pruned => AnsiColor::Red.on_default(),
        Action::Released | Action::Kept => AnsiColor::Cyan.on_default(),
        Action::Unchanged => Style::new(),
    }
}

/// Prints one line for each object, and a count of them.
pub fn outcomes(report: &Report, wording: Wording) -> Result<(), Error> {
    let line = |ObjectOutcome { key, action, note }: &ObjectOutcome| {
        let name = Cell::plain(key.kubectl_name());
        let word = Cell::styled(wording.word(*action), style(*action));
        let note = note
            .as_ref()
            .map(|note| format!(" ({})", Cell::plain(note)));
        format!(
            "{name} {word}{}{}\n",
            note.unwrap_or_default(),
            wording.suffix()
        )
    };
    output::print(report.outcomes.iter().map(line).collect::<String>())?;
    if !report.outcomes.is_empty() {
        output::note(format_args!(
            "{}{}",
            tally(&report.outcomes, wording),
            wording.suffix()
        ));
    }
    Ok(())
}

/// Text from a cluster, with no secret in it and nothing that steers a terminal.
pub fn redacted(text: impl Display, secrets: &Secrets) -> Cell {
    Cell::plain(secrets.redact(&text.to_string()))
}

/// Prints the warnings and the errors.
pub fn problems(report: &Report, secrets: &Secrets) {
    let drift = report.drift.iter().map(ToString::to_string);
    let drift = drift.chain(unrestored(report, false));
    let warnings = report.warnings.iter().map(ToString::to_string);
    for warning in drift.chain(warnings).chain(relocations(&report.outcomes)) {
        output::warning(redacted(warning, secrets));
    }
    let errors = report.errors.iter().map(ToString::to_string);
    for error in errors.chain(unrestored(report, true)) {
        output::error(redacted(error, secrets));
    }
}

/// The objects that are pruned in one namespace and created in another, as when `-n` is forgotten.
/// Their two lines of outcome name no namespace, and so seem to contradict each other.
fn relocations(outcomes: &[ObjectOutcome]) -> impl Iterator<Item = String> {
    let with = |action| outcomes.iter().filter(move |it| it.action == action);
    let created: BTreeMap<_, _> = with(Action::Created)
        .map(|ObjectOutcome { key, .. }| ((&key.kind, &key.name), key.namespace.as_deref()))
        .collect();
    with(Action::Pruned).filter_map(move |ObjectOutcome { key, .. }| {
        let namespace = (*created.get(&(&key.kind, &key.name))?)?;
        Some(format!("{key} is replaced by a new one in {namespace}"))
    })
}

/// Fails if a prune is held, and prints every object of it with the flag that lets it go ahead.
pub fn hold(report: &Report, flag: &str) -> Result<(), Error> {
    let Some(hold) = &report.hold else {
        return Ok(());
    };
    output::error(format_args!("{}:", why_held(hold)));
    for key in &hold.objects {
        output::note(format_args!("  {}", Cell::plain(key)));
    }
    output::note(format_args!("To go ahead, repeat the command with {flag}."));
    Err(Error::silent(Exit::Failed))
}

/// How a command ends whose report has been printed, if that has errors.
pub fn failure(report: &Report) -> Option<Error> {
    let is_input = |reason| {
        matches!(
            reason,
            Reason::Duplicate | Reason::BadDependency | Reason::OutOfScope
        )
    };
    if unrestored(report, true).next().is_some() {
        return Some(Error::silent(Exit::Failed));
    }
    let mut reasons = report.errors.iter().map(lockstep_sync::Error::reason);
    let exit = if reasons.all(is_input) {
        Exit::BadInput
    } else {
        Exit::Failed
    };
    (!report.errors.is_empty()).then(|| Error::silent(exit))
}

/// The error for hooks that did not succeed.
pub fn hooks_error(stopped: PlanStopped, secrets: &Secrets) -> Error {
    let PlanStopped::Failed(failure) = stopped else {
        return signal::interrupted();
    };
    let why = redacted(failure.why, secrets);
    let exit = match failure.cause {
        FailureCause::Error => Exit::Failed,
        FailureCause::Timeout | FailureCause::NoStatus => Exit::TimedOut,
    };
    Error::failed(format!("the {} hooks failed: {why}", failure.plan)).with_exit(exit)
}
