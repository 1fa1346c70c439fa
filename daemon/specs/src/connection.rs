//! From a TargetCluster to the address and credentials that reach it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use kube::config::{InClusterError, Kubeconfig};
use lockstep_api::{Access, KeyRef, LookupError, Reason, TargetCluster};
use lockstep_identity::Identities;
use lockstep_transport::{
    ClientEnvironment, Endpoint, InvalidKubeconfig, check_user, client_config,
};

use crate::{
    KubeconfigText, OwnCluster, RuleViolation, Rules, Specs, argo_cluster,
    blocking::off_thread,
    issued_login::{IssuedAccess, IssuedLogins},
};

/// The keys that Cluster API, Flux and most other tools keep a kubeconfig under.
const USUAL_KEYS: [&str; 3] = ["value", "value.yaml", "kubeconfig"];

/// How to reach a cluster. Two differ when the credentials have been rotated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Connection(ConnectionMethod);

#[derive(Debug, Clone, PartialEq, Eq)]
enum ConnectionMethod {
    /// The pod's own account, or what stands in for it.
    InCluster(Option<OwnCluster>),
    Issued(IssuedAccess),
    Kubeconfig {
        text: KubeconfigText,
        context: Option<String>,
        /// The folder of a `kubeconfig.path` file, which relative paths in it start from.
        folder: Option<PathBuf>,
        rules: Arc<Rules>,
    },
}

/// There is no way to reach a cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    /// The TargetCluster does not parse.
    #[error("the TargetCluster is invalid: {0}")]
    Invalid(String),
    /// The operator's rules forbid the cluster.
    #[error(transparent)]
    Refused(#[from] RuleViolation),
    /// Its Secret or the key in it is missing.
    #[error("read the kubeconfig")]
    Secret(#[from] LookupError),
    /// Its file cannot be read.
    #[error("read the kubeconfig {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: String,
    },
    /// The text is no kubeconfig. The parser's message is left out, as it quotes the text.
    #[error("the kubeconfig is not valid YAML of that kind")]
    Malformed,
    /// The TargetCluster names a context that the kubeconfig lacks.
    #[error("the kubeconfig has no context {0:?}")]
    NoContext(String),
    /// The TargetCluster names no context, and its file has several to choose from.
    #[error("the kubeconfig has several contexts; set kubeconfig.context to one of {}", .0.join(", "))]
    SeveralContexts(Vec<String>),
    /// The kubeconfig lacks something else, or names a file that cannot be read.
    #[error("use the kubeconfig")]
    Unusable(#[source] InvalidKubeconfig),
    /// The daemon does not run in a pod.
    #[error("use inCluster, which needs the daemon to run in a pod")]
    NotInCluster(#[source] InClusterError),
}

impl ConnectionError {
    /// One fixed word for the status.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Invalid(_) => Reason::InvalidSpec,
            Self::Refused(violation) => violation.reason(),
            Self::Secret(_) | Self::File { .. } => Reason::KubeconfigMissing,
            Self::Malformed | Self::NoContext(_) | Self::SeveralContexts(_) | Self::Unusable(_) => {
                Reason::KubeconfigInvalid
            }
            Self::NotInCluster(_) => Reason::NotInCluster,
        }
    }
}

/// How to reach `cluster`, as `specs` has it. Reads nothing from disk.
pub fn connection(cluster: &TargetCluster, specs: &Specs) -> Result<Connection, ConnectionError> {
    specs.rules.check_cluster(cluster)?;
    let namespace = &cluster.metadata.namespace;
    let issued = |access| Ok(Connection(ConnectionMethod::Issued(access)));
    let (text, context, folder) = match &cluster.spec.access {
        Access::Cloud(cloud) => {
            return issued(IssuedAccess::Cloud(namespace.clone(), cloud.clone()));
        }
        Access::Server(server) => {
            return issued(IssuedAccess::Server(namespace.clone(), server.clone()));
        }
        Access::Invalid(why) => return Err(ConnectionError::Invalid(why.clone())),
        Access::InCluster => {
            return Ok(Connection(ConnectionMethod::InCluster(
                specs.own_cluster.clone(),
            )));
        }
        Access::Secret {
            secret_ref,
            context,
        } => (in_secret(specs, namespace, secret_ref)?, context, None),
        Access::File { path, context } => {
            let read = specs.kubeconfig_files.get(path).cloned();
            let text = read
                .unwrap_or_else(|| Err("it has not been read".into()))
                .map_err(|cause| ConnectionError::File {
                    path: path.clone(),
                    cause,
                })?;
            (text, context, path.parent().map(Path::to_owned))
        }
    };
    Ok(Connection(ConnectionMethod::Kubeconfig {
        text,
        context: context.clone().map(String::from),
        folder,
        rules: Arc::clone(&specs.rules),
    }))
}

fn in_secret(specs: &Specs, namespace: &str, at: &KeyRef) -> Result<KubeconfigText, LookupError> {
    let secret = specs.data.secret(namespace, &at.name)?;
    let usual = || USUAL_KEYS.into_iter().find(|key| secret.get(key).is_some());
    let key = at.key.as_deref().or_else(usual);
    match argo_cluster::kubeconfig(secret).filter(|_| key.is_none()) {
        Some(text) => Ok(text),
        None => secret
            .text(key.unwrap_or(USUAL_KEYS[0]))
            .map(KubeconfigText::from),
    }
}

impl Connection {
    /// Checks that the kubeconfig, if there is one, is well-formed, that its context is clear,
    /// and that a daemon can sign in as its user.
    pub fn check(&self) -> Result<(), ConnectionError> {
        let ConnectionMethod::Kubeconfig {
            text,
            context,
            folder,
            ..
        } = &self.0
        else {
            return Ok(());
        };
        let kubeconfig = parse(text)?;
        let context = choose_context(&kubeconfig, context.as_deref(), folder.is_some())?;
        let environment = ClientEnvironment::unattended();
        check_user(&kubeconfig, context.as_deref(), &environment).map_err(ConnectionError::Unusable)
    }

    /// What a client is made from. Reads the files that the kubeconfig names, and sends nothing.
    pub async fn endpoint(&self, identities: &Identities) -> Result<Endpoint, ConnectionError> {
        let (connection, identities) = (self.clone(), identities.clone());
        off_thread(move || connection.load(identities)).await
    }

    fn load(&self, identities: Identities) -> Result<Endpoint, ConnectionError> {
        let (text, context, folder, rules) = match &self.0 {
            ConnectionMethod::InCluster(Some(own)) => return Ok(kube::Config::clone(&own.0).into()),
            ConnectionMethod::Issued(access) => {
                let access = access.clone();
                return Ok(Endpoint::Issued(Arc::new(IssuedLogins {
                    access,
                    identities,
                })));
            }
            ConnectionMethod::InCluster(None) => {
                return kube::Config::incluster()
                    .map(Endpoint::from)
                    .map_err(ConnectionError::NotInCluster);
            }
            ConnectionMethod::Kubeconfig {
                text,
                context,
                folder,
                rules,
            } => (text, context, folder, rules),
        };
        let mut kubeconfig = parse(text)?;
        let context = choose_context(&kubeconfig, context.as_deref(), folder.is_some())?;
        rules.check_kubeconfig(&kubeconfig)?;
        if let Some(folder) = folder {
            anchor_paths(&mut kubeconfig, folder);
        }
        client_config(
            &kubeconfig,
            context.as_deref(),
            &ClientEnvironment::unattended(),
        )
        .map(Endpoint::from)
        .map_err(ConnectionError::Unusable)
    }
}

/// The context to use, where `None` is the current one.
///
/// That of a file never counts: `kubectl config use-context` and many other tools change it, and
/// the sets would follow to another cluster.
fn choose_context(
    kubeconfig: &Kubeconfig,
    named: Option<&str>,
    is_file: bool,
) -> Result<Option<String>, ConnectionError> {
    let known_contexts: Vec<_> = kubeconfig
        .contexts
        .iter()
        .map(|it| it.name.clone())
        .collect();
    let contexts = kubeconfig.contexts.iter().map(|it| it.context.as_ref());
    // Contexts that differ only in their namespace, which a TargetCluster does not use, are alike.
    let logins: BTreeSet<_> = contexts
        .map(|it| it.map(|it| (&it.cluster, &it.user)))
        .collect();
    match named {
        Some(name) if known_contexts.iter().any(|known| known == name) => Ok(Some(name.to_owned())),
        Some(name) => Err(ConnectionError::NoContext(name.to_owned())),
        None if !is_file => Ok(None),
        None if logins.len() > 1 => Err(ConnectionError::SeveralContexts(known_contexts)),
        None => Ok(known_contexts.into_iter().next()),
    }
}

/// Makes the paths in a kubeconfig relative to its folder, as kubectl does.
fn anchor_paths(kubeconfig: &mut Kubeconfig, folder: &Path) {
    let anchor = |path: &mut String| *path = folder.join(&*path).to_string_lossy().into_owned();
    for cluster in kubeconfig
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut())
    {
        cluster.certificate_authority.iter_mut().for_each(anchor);
    }
    for user in kubeconfig
        .auth_infos
        .iter_mut()
        .filter_map(|named| named.auth_info.as_mut())
    {
        let files = [
            &mut user.client_certificate,
            &mut user.client_key,
            &mut user.token_file,
        ];
        files.into_iter().flatten().for_each(anchor);
        // A bare program name is looked up on PATH.
        let program = user.exec.as_mut().and_then(|exec| exec.command.as_mut());
        program
            .filter(|program| program.contains('/'))
            .into_iter()
            .for_each(anchor);
    }
}

fn parse(text: &KubeconfigText) -> Result<Kubeconfig, ConnectionError> {
    Kubeconfig::from_yaml(&text.0).map_err(|_| ConnectionError::Malformed)
}

#[cfg(test)]
mod tests {
    use lockstep_model::causes;
    use lockstep_testbed::{Folder, Run};

    use super::*;

    const TWO_CLUSTERS: &str = "
clusters:
- {name: eu, cluster: {server: 'https://127.0.0.1:1'}}
- {name: us, cluster: {server: 'https://127.0.0.1:2'}}
contexts:
- {name: eu, context: {cluster: eu}}
- {name: eu-shop, context: {cluster: eu, namespace: shop}}
current-context: eu
";

    /// The port of the cluster that a kubeconfig leads to, from a file in `folder` or from a Secret.
    fn port(text: &str, context: Option<&str>, folder: Option<&Path>) -> Result<u16, String> {
        let connection = Connection(ConnectionMethod::Kubeconfig {
            text: text.into(),
            context: context.map(str::to_owned),
            folder: folder.map(Path::to_owned),
            rules: Arc::default(),
        });
        let loaded = connection
            .load(Identities::default())
            .map_err(|error| error.to_string());
        assert_eq!(connection.check().is_ok(), loaded.is_ok());
        loaded.map(|it| {
            it.to_string()
                .parse::<http::Uri>()
                .unwrap()
                .port_u16()
                .unwrap()
        })
    }

    #[test]
    fn the_check_finds_a_user_that_a_daemon_cannot_sign_in_as() {
        for (user, expected) in [
            ("auth-provider: {name: gcp}", "auth-provider gcp is not"),
            ("auth-provider: {name: oidc}", "has no id-token"),
            (
                "exec: {command: login, interactiveMode: Always}",
                "no terminal",
            ),
        ] {
            let text = TWO_CLUSTERS.replace("{cluster: eu}", "{cluster: eu, user: ada}")
                + &format!("users: [{{name: ada, user: {{{user}}}}}]");
            let connection = Connection(ConnectionMethod::Kubeconfig {
                text: text.as_str().into(),
                context: None,
                folder: None,
                rules: Arc::default(),
            });
            let message = causes::chain(&connection.check().unwrap_err());
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_file_never_follows_use_context_to_another_cluster() {
        let folder = Folder::create();
        let (path, file) = (folder.write("config", TWO_CLUSTERS), Some(folder.path()));
        let after = |line: &str| {
            let kubectl = Run::tool("kubectl").env("KUBECONFIG", &path);
            kubectl
                .arg("config")
                .args(line.split(' '))
                .succeed_blocking();
            std::fs::read_to_string(&path).unwrap()
        };
        assert_eq!(port(&after("use-context eu-shop"), None, file), Ok(1));
        assert_eq!(port(&after("unset current-context"), None, file), Ok(1));

        after("set-context us --cluster us");
        let switched = after("use-context us");

        assert_eq!(
            port(&switched, None, file).unwrap_err(),
            "the kubeconfig has several contexts; set kubeconfig.context to one of eu, eu-shop, us"
        );
        assert_eq!(port(&switched, Some("eu"), file), Ok(1));
        assert_eq!(port(&switched, None, None), Ok(2));
    }
}
