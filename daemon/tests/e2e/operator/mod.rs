//! What an operator sees: alerts, the dashboard, the terminal, the log and notifications.

mod access;
mod alerts;
mod completions;
mod dashboard;
mod dashboard_legibility;
mod dashboard_truth;
mod log;
mod notifications;
mod scene;
mod terminal;
