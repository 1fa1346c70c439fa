//! What a set's open pull requests would change.

use std::{collections::BTreeMap, sync::Arc};

/// The pull requests that change one set.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ReviewsView {
    /// Each by its number.
    pub by_number: BTreeMap<u64, Arc<ReviewView>>,
    /// Why they may be out of date.
    pub problem: Option<String>,
}

/// What one pull request would change in one set.
#[derive(Debug, PartialEq, Eq)]
pub struct ReviewView {
    /// The diff.
    pub text: String,
    /// Whether its code has had a secret, which it may have put into the text in any form.
    pub has_read_secrets: bool,
}
