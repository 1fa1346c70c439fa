//! The files and command lines of kube-apiserver and kube-controller-manager.

use std::{fmt::Write, path::Path};

use serde_json::json;

use super::{ClusterOptions, etcd};
use crate::{Authority, Folder, Port, Process, Run, tls, unique};

/// The user of the testbed's own client and of the controllers, whose requests are not audited.
pub(super) const OWN_USER: &str = "testbed";

/// How many administrators the token file lists. The server reads it only when it starts.
pub(super) const ADMINS: usize = 2_000;

pub(super) const AUDIT_LOG: &str = "audit.log";

/// Those that finish deletions, aggregate roles, and turn workloads into pods and status.
const CONTROLLERS: &str = "namespace,garbagecollector,serviceaccount,clusterrole-aggregation,\
    deployment,replicaset,statefulset,daemonset,job,ttl-after-finished,disruption,\
    pvc-protection,pv-protection";

/// All that stays the same when a cluster's processes restart.
#[derive(Debug)]
pub(super) struct ControlPlane {
    pub(super) folder: Folder,
    pub(super) port: Port,
    /// The PEM of the authority behind the server's certificate.
    pub(super) authority: String,
    pub(super) options: ClusterOptions,
    pub(super) etcd_prefix: String,
    secret: u128,
}

impl ControlPlane {
    pub(super) fn prepare(options: ClusterOptions) -> Self {
        let authority = Authority::generate();
        let plane = Self {
            folder: Folder::create(),
            port: Port::claim(),
            authority: authority.certificate(),
            options,
            etcd_prefix: unique("/cluster"),
            secret: fastrand::u128(..),
        };

        let (serving, signing) = (authority.issue(), tls::key_pair());
        plane.folder.write("serving.crt", serving.certificate);
        plane.folder.write("serving.key", serving.key);
        plane.folder.write("signing.key", signing.serialize_pem());
        plane.folder.write("signing.pub", signing.public_key_pem());

        let mut tokens = String::new();
        for user in (0..ADMINS).map(admin).chain([OWN_USER.to_owned()]) {
            let _ = writeln!(
                tokens,
                "{},{user},{user},system:masters",
                plane.token(&user)
            );
        }
        plane.folder.write("tokens.csv", tokens);

        let patches = if plane.options.audit_patches {
            "Request"
        } else {
            "Metadata"
        };
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "rules": [
                {"level": "None", "users": [OWN_USER, "system:apiserver", "system:aggregator"]},
                {"level": patches, "verbs": ["patch"]},
                {"level": "Metadata"},
            ],
        });
        plane.folder.write("audit.json", policy.to_string());
        plane
    }

    pub(super) fn token(&self, user: &str) -> String {
        format!("{user}.{:032x}", self.secret)
    }

    pub(super) async fn api_server(&self) -> Process {
        let audit = [
            "--audit-policy-file=audit.json",
            &format!("--audit-log-path={AUDIT_LOG}"),
            "--audit-log-maxsize=100000",
        ];
        self.run("kube-apiserver")
            .arg(format!("--etcd-servers={}", etcd::url().await))
            .arg(format!("--etcd-prefix={}", self.etcd_prefix))
            .arg(format!("--secure-port={}", self.port.number()))
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--tls-cert-file=serving.crt",
                "--tls-private-key-file=serving.key",
                "--service-account-key-file=signing.pub",
                "--service-account-signing-key-file=signing.key",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--allow-privileged",
                "--etcd-healthcheck-timeout=1m",
                "--etcd-readycheck-timeout=1m",
                "--etcd-count-metric-poll-period=0",
            ])
            .args(audit.iter().filter(|_| self.options.audit))
            .args(&self.options.api_server_flags)
            // The first issuer signs, so one among those flags takes its place.
            .arg("--service-account-issuer=https://kubernetes.default.svc")
            .spawn()
    }

    pub(super) fn controller_manager(&self, kubeconfig: &Path) -> Process {
        self.run("kube-controller-manager")
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .arg(format!("--controllers={CONTROLLERS}"))
            .args(["--leader-elect=false", "--secure-port=0"])
            .args(["--kube-api-qps=500", "--kube-api-burst=1000"])
            .spawn()
    }

    fn run(&self, name: &str) -> Run {
        // Collecting garbage less often trades some memory for less CPU.
        Run::tool(name)
            .current_dir(self.folder.path())
            .env("GOGC", "200")
            .arg("--profiling=false")
    }
}

pub(super) fn admin(number: usize) -> String {
    format!("admin-{number}")
}
