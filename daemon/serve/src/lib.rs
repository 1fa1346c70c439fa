//! What the daemon offers to the outside: the dashboard, the HTTP API, webhooks and notifications.
//!
//! All of it reads the published status, or asks an inspector that works beside the syncs, so nobody who
//! asks or listens can slow one.

pub mod http;
pub mod notify;
pub mod webhooks;
