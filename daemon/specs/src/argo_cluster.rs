//! One of Argo CD's cluster Secrets, read as a kubeconfig.

use lockstep_api::Data;
use serde_json::{Value, json};

use crate::KubeconfigText;

/// There is none unless `secret` has the keys `server` and `config`.
pub(crate) fn kubeconfig(secret: &Data) -> Option<KubeconfigText> {
    let server = secret.text("server").ok()?.trim();
    let config: Value = serde_json::from_slice(secret.get("config")?).ok()?;
    let (tls, exec) = (&config["tlsClientConfig"], &config["execProviderConfig"]);
    let env = exec["env"].as_object().into_iter().flatten();
    let exec = exec.is_object().then(|| {
        let env: Vec<_> = env.map(|(name, value)| json!({"name": name, "value": value})).collect();
        json!({"apiVersion": exec["apiVersion"], "command": exec["command"], "args": exec["args"], "env": env})
    });
    let cluster = json!({
        "server": server,
        "certificate-authority-data": tls["caData"],
        "insecure-skip-tls-verify": tls["insecure"],
        "tls-server-name": tls["serverName"],
        "proxy-url": config["proxyUrl"],
    });
    let user = json!({
        "token": config["bearerToken"],
        "username": config["username"],
        "password": config["password"],
        "client-certificate-data": tls["certData"],
        "client-key-data": tls["keyData"],
        "exec": exec,
    });
    let given = |mut fields: Value| {
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|_, value| !value.is_null() && value != ""));
        fields
    };
    let kubeconfig = json!({
        "current-context": "argocd",
        "contexts": [{"name": "argocd", "context": {"cluster": "argocd", "user": "argocd"}}],
        "clusters": [{"name": "argocd", "cluster": given(cluster)}],
        "users": [{"name": "argocd", "user": given(user)}],
    });
    Some(kubeconfig.to_string().as_str().into())
}
