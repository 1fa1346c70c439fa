//! The cases. Each starts servers of its own, so none depends on another.

mod charts;
mod commands;
mod footprint;
mod latency;
mod limits;
mod peers;
mod scale;

use futures::future::LocalBoxFuture;

use crate::table::Row;

pub struct Case {
    pub name: &'static str,
    pub run: fn() -> LocalBoxFuture<'static, Vec<Row>>,
}

macro_rules! cases {
    ($($module:ident::$name:ident),* $(,)?) => {
        &[$(Case { name: stringify!($name), run: || Box::pin($module::$name()) }),*]
    };
}

pub const CASES: &[Case] = cases![
    commands::apply,
    commands::remote,
    latency::change,
    latency::drift,
    latency::neighbours,
    footprint::idle,
    footprint::restart,
    footprint::memory,
    footprint::strangers,
    footprint::connections,
    limits::limits,
    scale::sets,
    scale::clusters,
    charts::charts,
    peers::argo,
];
