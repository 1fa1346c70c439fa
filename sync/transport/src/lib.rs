//! Reaches one API server as kubectl does: kubeconfig, credentials, proxies, TLS and HTTP/2.
//!
//! kube's own client speaks HTTP/1.1, which costs a connection a watch, and runs credential plugins
//! with no time limit.

mod connection;
mod connector;
mod credentials;
mod endpoint;
mod error;
mod kubeconfig;
mod permit;
mod pool;
mod transport;

pub use endpoint::{Endpoint, Login, LoginSource};
pub use error::TransportError;
pub use kubeconfig::{ClientEnvironment, InvalidKubeconfig, check_user, client_config};
pub use permit::{Moment, WriteLease, WritePermit};
pub use transport::{Answer, Lane, Transport, kube_client};
