//! The values that nobody may get to see.

use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::{
    previews::Previews,
    stage::{PASSWORD, Stage},
    story::LITERAL,
};
use crate::chaos::Violation;

/// Each is here plain, and as a Secret holds it.
#[derive(Debug)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn of(stage: &Stage, previews: &Previews) -> Self {
        let tokens = stage.spokes.iter().map(|it| it.account.token());
        let values = tokens.chain([PASSWORD, LITERAL, previews.gitea.token()]);
        let forms = values.flat_map(|it| [it.to_owned(), BASE64_STANDARD.encode(it)]);
        Self(forms.collect())
    }

    /// Fails if `text` has one of them.
    pub(super) fn search(&self, place: &str, text: &str) -> Result<(), Violation> {
        let shows_one = |line: &&str| self.0.iter().any(|it| line.contains(it));
        match text.lines().find(shows_one) {
            Some(line) => Err(Violation::Leaked(format!("in {place}: {line:.2000}"))),
            None => Ok(()),
        }
    }
}
