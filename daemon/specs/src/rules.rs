//! What the daemon's operator forbids to those who write its specs.

use kube::config::{AuthInfo, ExecConfig, Kubeconfig};
use lockstep_api::{Access, Reason, RootSyncSet, SourceLocation, TargetCluster};
use lockstep_fetch::GitUrl;

/// What specs may not ask for. The default forbids nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rules {
    /// Whether every set must act as a ServiceAccount.
    pub require_service_account: bool,
    /// Given where the specs come from others than the operator, as on a hub.
    pub confinement: Option<SpecRestrictions>,
}

/// Keeps specs from using the daemon's own machine and identity.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SpecRestrictions {
    /// The one namespace whose TargetClusters may be `inCluster`.
    pub own_namespace: String,
    /// Whether sources and kubeconfigs may name files.
    pub local_files: bool,
    /// The exec plugins that a kubeconfig may run: each a command and the first of its arguments.
    pub exec_plugins: Vec<String>,
    /// The environment variables that a kubeconfig may set for them.
    pub exec_env: Vec<String>,
}

/// Why a set or a cluster is not acted on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SpecRefusal {
    /// One fixed word.
    pub reason: Reason,
    /// A sentence, which names the flag that would allow it if there is one.
    pub message: String,
    /// The generation of the spec that is refused.
    pub generation: i64,
}

/// A rule that is broken.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RuleViolation {
    /// Something names a file of the daemon's machine.
    #[error("{0} reads the daemon's own files, which needs --allow-local-files")]
    LocalFile(&'static str),
    /// A kubeconfig runs a program that is not listed.
    #[error("the kubeconfig runs {0:?}, and no --allow-exec-plugin lists it with those arguments")]
    Program(String),
    /// A kubeconfig sets a variable that is not listed, and could so change what its plugin does.
    #[error("the kubeconfig sets {0:?} for its exec plugin, which needs --allow-exec-env")]
    Variable(String),
    /// A kubeconfig has an `auth-provider`, whose settings can name programs and files.
    #[error("the kubeconfig has an auth-provider; use an exec plugin and --allow-exec-plugin")]
    AuthProvider,
    /// A TargetCluster of another namespace borrows the daemon's account.
    #[error("inCluster is allowed only in the daemon's own namespace, {0}")]
    InCluster(String),
    /// A set would act with the full rights of a kubeconfig.
    #[error("set spec.apply.serviceAccountName: the daemon runs with --require-service-account")]
    NoServiceAccount,
}

impl RuleViolation {
    /// One fixed word for the status.
    pub fn reason(&self) -> Reason {
        match self {
            Self::LocalFile(_) => Reason::LocalFilesNotAllowed,
            Self::Program(_) | Self::Variable(_) | Self::AuthProvider => Reason::ExecNotAllowed,
            Self::InCluster(_) => Reason::InClusterNotAllowed,
            Self::NoServiceAccount => Reason::ServiceAccountRequired,
        }
    }
}

impl Rules {
    /// Checks all that `set` asks for.
    pub fn check_set(&self, set: &RootSyncSet) -> Result<(), RuleViolation> {
        // A grant brings its own account.
        let is_granted = set.clusters_namespace() != set.metadata.namespace;
        let has_account = is_granted || set.spec.apply.service_account_name.is_some();
        if self.require_service_account && !has_account {
            return Err(RuleViolation::NoServiceAccount);
        }
        self.check_source(&set.spec.source.location)
    }

    /// Checks that `location` may be read.
    pub fn check_source(&self, location: &SourceLocation) -> Result<(), RuleViolation> {
        match location {
            SourceLocation::Directory(_) => self.check_file("a Directory source"),
            SourceLocation::Git(git) if git.url.parse().is_ok_and(|url: GitUrl| url.is_local()) => {
                self.check_file("a local git repository")
            }
            _ => Ok(()),
        }
    }

    /// Checks the way to `cluster`, but not yet the kubeconfig at its end.
    pub fn check_cluster(&self, cluster: &TargetCluster) -> Result<(), RuleViolation> {
        match (&cluster.spec.access, &self.confinement) {
            (Access::File { .. }, _) => self.check_file("kubeconfig.path"),
            (Access::InCluster, Some(SpecRestrictions { own_namespace, .. }))
                if *own_namespace != cluster.metadata.namespace =>
            {
                Err(RuleViolation::InCluster(own_namespace.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Checks every entry, and not only those in use, so that no choice of context matters.
    pub(crate) fn check_kubeconfig(&self, kubeconfig: &Kubeconfig) -> Result<(), RuleViolation> {
        let mut clusters = kubeconfig
            .clusters
            .iter()
            .filter_map(|named| named.cluster.as_ref());
        if clusters.any(|cluster| cluster.certificate_authority.is_some()) {
            self.check_file("the kubeconfig's certificate-authority")?;
        }
        let mut users = kubeconfig
            .auth_infos
            .iter()
            .filter_map(|named| named.auth_info.as_ref());
        users.try_for_each(|user| self.check_user(user))
    }

    fn check_user(&self, user: &AuthInfo) -> Result<(), RuleViolation> {
        let Some(confinement) = &self.confinement else {
            return Ok(());
        };
        for (file, field) in [
            (&user.token_file, "the kubeconfig's tokenFile"),
            (
                &user.client_certificate,
                "the kubeconfig's client-certificate",
            ),
            (&user.client_key, "the kubeconfig's client-key"),
        ] {
            if file.is_some() {
                self.check_file(field)?;
            }
        }
        if user.auth_provider.is_some() {
            return Err(RuleViolation::AuthProvider);
        }
        user.exec
            .as_ref()
            .map_or(Ok(()), |exec| confinement.check_exec(exec))
    }

    fn check_file(&self, what: &'static str) -> Result<(), RuleViolation> {
        match &self.confinement {
            Some(confinement) if !confinement.local_files => Err(RuleViolation::LocalFile(what)),
            _ => Ok(()),
        }
    }
}

impl SpecRestrictions {
    fn check_exec(&self, exec: &ExecConfig) -> Result<(), RuleViolation> {
        let command = exec.command.clone().unwrap_or_default();
        let arguments = exec.args.iter().flatten();
        let line: Vec<_> = [&command]
            .into_iter()
            .chain(arguments)
            .map(String::as_str)
            .collect();
        let allows = |entry: &String| {
            let start: Vec<_> = entry.split_whitespace().collect();
            !start.is_empty() && line.starts_with(&start)
        };
        if !self.exec_plugins.iter().any(allows) {
            return Err(RuleViolation::Program(command));
        }
        let mut names = exec
            .env
            .iter()
            .flatten()
            .filter_map(|variable| variable.get("name"));
        match names.find(|name| !self.exec_env.contains(name)) {
            Some(name) => Err(RuleViolation::Variable(name.clone())),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(user: &Value) -> Result<(), RuleViolation> {
        let confinement = SpecRestrictions {
            exec_plugins: vec!["cloud get-token".into(), String::new()],
            exec_env: vec!["CLOUD_REGION".into()],
            ..SpecRestrictions::default()
        };
        let rules = Rules {
            confinement: Some(confinement),
            ..Rules::default()
        };
        let kubeconfig = json!({"users": [{"name": "unused", "user": user}]}).to_string();
        rules.check_kubeconfig(&Kubeconfig::from_yaml(&kubeconfig).unwrap())
    }

    #[test]
    fn a_plugin_is_allowed_by_its_command_first_arguments_and_variables() {
        let exec = |command, args: &[&str], variable| {
            let env = [json!({"name": variable, "value": "x"})];
            check(&json!({"exec": {"command": command, "args": args, "env": env}}))
        };
        assert_eq!(exec("cloud", &["get-token", "eu"], "CLOUD_REGION"), Ok(()));
        for (command, args) in [
            ("cloud", &["delete"][..]),
            ("cloud", &[]),
            ("./cloud", &["get-token"]),
        ] {
            assert_eq!(
                exec(command, args, "CLOUD_REGION"),
                Err(RuleViolation::Program(command.into()))
            );
        }
        assert_eq!(
            exec("cloud", &["get-token"], "PATH"),
            Err(RuleViolation::Variable("PATH".into()))
        );
    }

    #[test]
    fn every_other_way_to_a_file_or_program_is_closed() {
        for field in ["tokenFile", "client-certificate", "client-key"] {
            assert!(
                matches!(
                    check(&json!({field: "file"})),
                    Err(RuleViolation::LocalFile(_))
                ),
                "{field}"
            );
        }
        let provider = json!({"auth-provider": {"name": "gcp", "config": {"cmd-path": "cloud"}}});
        assert_eq!(check(&provider), Err(RuleViolation::AuthProvider));
        assert_eq!(check(&json!({"token": "inline"})), Ok(()));
    }
}
