//! What an operator sees: alerts, the dashboard, the terminal, the log and notifications.

mod access;
mod alerts;
mod completions;
mod dashboard;
mod dashboard_actions;
mod dashboard_diffs;
mod dashboard_legibility;
mod dashboard_truth;
mod log;
mod notifications;
mod receivers;
mod scene;
mod sign_in;
mod terminal;
