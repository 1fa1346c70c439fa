//! Follows a deployment on the terminal.

use std::time::Duration;

use lockstep_model::HealthSummary;
use lockstep_release::DeployListener;
use lockstep_render::Secrets;
use lockstep_review::diff::wording::Wording;
use lockstep_status::explain::counted;
use lockstep_sync::{Report, Target};

use super::{progress::Bar, tell};
use crate::cli::{Error, output};

/// Draws progress bars, and prints each report as it comes.
pub struct Console<'a> {
    wording: Wording,
    secrets: &'a Secrets,
    bar: Option<Bar>,
    printed: Result<(), Error>,
}

impl<'a> Console<'a> {
    pub fn new(wording: Wording, secrets: &'a Secrets) -> Self {
        Self {
            wording,
            secrets,
            bar: None,
            printed: Ok(()),
        }
    }

    /// Clears the bar, and fails if a report could not be printed.
    pub fn finish(self) -> Result<(), Error> {
        self.printed
    }
}

impl DeployListener for Console<'_> {
    fn plan_running(&mut self, name: &str) {
        output::note(format_args!("running the {name} hooks"));
    }

    fn syncing(&mut self, target: &mut Target) {
        self.bar = Some(Bar::following(target));
    }

    fn synced(&mut self, report: &Report, _: Duration) {
        self.bar = None;
        self.printed = tell::outcomes(report, self.wording);
        tell::problems(report, self.secrets);
    }

    fn waiting(&mut self, health: &HealthSummary) {
        let (total, unready) = (health.total, health.unready.len());
        match health.unready.first() {
            None => {
                self.bar = None;
                output::note(format_args!("{} ready", counted(total, "object")));
            }
            Some(_) if health.has_failed() => {}
            Some(first) => {
                let note = format_args!("waiting for {}", counted(unready, "object"));
                let bar = self
                    .bar
                    .get_or_insert_with(|| Bar::new("waiting", total).or_note(note));
                let state =
                    format_args!("{}: {}", first.key, first.health.why().unwrap_or_default());
                bar.show(total - unready, tell::redacted(state, self.secrets));
            }
        }
    }
}
