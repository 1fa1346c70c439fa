//! Why an action is not taken.

/// Why an action is not taken.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It names what the set does not have, or breaks a rule.
    #[error("{0}")]
    Invalid(String),
    /// It does not fit the set as that is now.
    #[error("{0}")]
    Outdated(String),
    /// It is for others to take.
    #[error("{0}")]
    Forbidden(String),
}
