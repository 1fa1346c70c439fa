//! Turns the objects of Flux, Argo CD, Config Sync and Helm into sets, and has those tools let go.
//!
//! An [`Importer`] collects the other tool's objects in a catalog and makes a draft of a set from each
//! that deploys something. It builds the drafts to find more such objects, until there are no new
//! ones. Every field is taken out of its object as it is read, so that what is left can be named.

mod argo;
mod catalog;
mod checkout;
mod config_sync;
mod document;
mod draft;
mod error;
mod fields;
mod flux;
mod helm;
mod importer;
mod live;
mod names;
mod note;
mod old_name;
mod output;
mod placeholder;
mod predecessor;
mod survey;

pub use checkout::Checkout;
pub use error::Error;
pub use importer::{Importer, Settings};
pub use live::Live;
pub use note::Note;
pub use old_name::OldName;
pub use output::{Import, Imported, Rewrite};
pub use predecessor::{Predecessor, trackers};

/// The fuzzer's way to what otherwise only a cluster can feed.
#[cfg(feature = "fuzzing")]
pub mod fuzzing {
    pub use crate::predecessor::inventory::listed_in;
}
