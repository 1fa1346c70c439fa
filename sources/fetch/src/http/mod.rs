//! HTTP for every kind of remote: one policy on redirects, credentials, timeouts and statuses.

mod client;
mod pool;
mod tls;

pub(crate) use self::{
    client::{HttpClient, HttpRequest, Response},
    pool::ClientPool,
};
