//! Whether a set may write an object that already exists.

use std::fmt;

use crate::{
    Adopt, Error, ObjectKey, Reason, SetId,
    claim::{Build, Claims},
    inventory::Entry,
    live::Live,
    set::SetLabel,
};

/// Why the set may write the object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Member,
    /// It joins the set, and the fields of whoever deployed it pass to us.
    Adoption,
}

/// Who else the object belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Conflict {
    Set {
        label: SetLabel,
        set: Option<SetId>,
        took_it: bool,
    },
    Tool(&'static str),
    /// Nobody's, but the policy adopts nothing.
    Exists,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADVICE: &str = "set adopt to Always to take it over";
        match self {
            Self::Set { took_it, .. } => {
                let owner = self.owner();
                if *took_it {
                    write!(f, "{owner} took it over; declare it in one of the two only")
                } else {
                    write!(f, "it belongs to {owner}; remove it there, or {ADVICE}")
                }
            }
            Self::Tool(tool) => write!(f, "it is tracked by {tool}; {ADVICE}"),
            Self::Exists => f.write_str("it already exists, and adopt is Never"),
        }
    }
}

impl Conflict {
    pub(super) fn owner(&self) -> String {
        match self {
            Self::Set { set: Some(set), .. } => format!("set {set}"),
            Self::Set { label, .. } => format!("ApplySet {label}"),
            Self::Tool(tool) => (*tool).to_owned(),
            Self::Exists => "whoever made it".to_owned(),
        }
    }

    pub(crate) fn about(&self, key: &ObjectKey) -> Error {
        Error::about(Reason::OwnershipConflict, "apply", key, self)
    }
}

/// The set that wants to write an object, with its adoption policy.
#[derive(Clone, Copy)]
pub(crate) struct Adopter<'a> {
    pub(crate) label: &'a str,
    pub(crate) adopt: Adopt,
    pub(crate) claims: &'a Claims,
}

impl Adopter<'_> {
    /// Whether the object has the label of another set here, which no longer declares it.
    pub(super) fn is_let_go(&self, key: &ObjectKey, live: &Live) -> bool {
        let owner = live.owner.as_ref().filter(|owner| &***owner != self.label);
        owner
            .and_then(|owner| self.claims.labelled(owner))
            .is_some_and(|claim| matches!(claim.build, Build::Done(_)) && !claim.declares(key))
    }

    pub(crate) fn admit(
        &self,
        key: &ObjectKey,
        entry: Option<&Entry>,
        live: &Live,
    ) -> Result<Admission, Conflict> {
        let was_ours = entry.is_some_and(|entry| entry.uid.as_ref() == Some(&live.uid));
        if let Some(owner) = live.owner.as_ref().filter(|owner| &***owner != self.label) {
            let claim = self.claims.labelled(owner);
            // Never taking back what was taken from us is what ends a fight between two sets.
            return match self.adopt {
                Adopt::Always | Adopt::Unowned if self.is_let_go(key, live) => {
                    Ok(Admission::Adoption)
                }
                Adopt::Always if !was_ours => Ok(Admission::Adoption),
                _ => Err(Conflict::Set {
                    label: owner.clone(),
                    set: claim.map(|c| c.set.clone()),
                    took_it: was_ours,
                }),
            };
        }
        if was_ours && entry.is_some_and(|entry| entry.inherited) {
            return Ok(Admission::Adoption);
        }
        if was_ours || (live.owner.is_some() && live.fingerprint.is_some()) {
            return Ok(Admission::Member);
        }
        match (self.adopt, live.tracker) {
            (Adopt::Always, _) | (Adopt::Unowned, None) => Ok(Admission::Adoption),
            (_, Some(tool)) => Err(Conflict::Tool(tool)),
            (Adopt::Never, None) => Err(Conflict::Exists),
        }
    }
}
