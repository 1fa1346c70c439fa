//! Real API servers, a git server and a registry on loopback.
//!
//! This is test equipment: where something fails that a test did not ask to fail, it panics with
//! the cause. Everything works from any tokio runtime, reads no ambient kubeconfig or git
//! configuration, and stops when its last handle is dropped or this process ends, however it ends.
//!
//! ```no_run
//! # async fn example() {
//! use lockstep_testbed::{Cluster, Repository, manifest};
//!
//! let cluster = Cluster::shared(0).await;
//! let namespace = cluster.create_namespace("shop").await;
//! let repository = Repository::start();
//! repository.write("app.yaml", manifest::config_map(&namespace, "app", "1").to_string());
//! let revision = repository.commit("Add the app");
//! // … start what is under test, with `cluster.kubeconfig()` and `repository.url()` …
//! cluster.wait_for("ConfigMap", &namespace, "app", |app| app["data"]["value"] == "1").await;
//! # }
//! ```

mod argo_cd;
mod background;
mod browser;
pub mod chaos;
mod clock;
mod clouds;
mod cluster;
pub mod compare;
mod daemon;
mod deno;
mod git;
mod gitea;
mod helm_twin;
mod http;
pub mod manifest;
mod oidc;
mod port;
mod process;
mod prometheus;
mod registry;
mod scenario;
mod scratch;
mod seaweed;
mod sigstore;
pub mod soak;
mod ssh;
mod ssh_key;
mod tls;
mod tool;
mod traffic;
mod tunnel;
mod vault;
mod wait;
mod watchdog;

pub use argo_cd::ArgoCd;
pub use browser::Browser;
pub use clock::Clock;
pub use clouds::Clouds;
pub use cluster::{
    Account, Audit, Call, Cluster, ClusterOptions, Kubelet, Reply, Request, Requests,
};
pub use daemon::{Daemon, Launch, condition};
pub use git::{GitServer, Repository};
pub use gitea::Gitea;
pub use helm_twin::HelmTwin;
pub use http::{Fault, HttpRequest, HttpServer, TlsProxy, http_get};
pub use oidc::OidcProvider;
pub use port::Port;
pub use process::Process;
pub use prometheus::Prometheus;
pub use registry::Registry;
pub use reqwest::Method;
pub use scratch::{Folder, unique};
pub use seaweed::Seaweed;
pub use sigstore::Sigstore;
pub use ssh::SshServer;
pub use ssh_key::SshKey;
pub use tls::{Authority, Identity};
pub use tool::{Output, Run, built, tool};
pub use traffic::Traffic;
pub use tunnel::Tunnel;
pub use vault::Vault;
pub use wait::{DEADLINE, Observation, eventually};
