//! The published status: the newest view of every set and cluster, and the words to explain it in.

pub mod explain;
pub mod inspection;
mod review;
mod store;

pub use review::{ReviewView, ReviewsView};
pub use store::{HubSilence, StatusChanges, StatusStore};
