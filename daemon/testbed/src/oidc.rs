//! A real OpenID provider: the npm package `oidc-provider`, as `scripts/oidc-provider.ts` sets it up.

use crate::{Folder, Launch, Port, Process, deno, http, http_get, unique};

/// A running provider with one client, for one dashboard. It is killed when dropped.
///
/// It asks for no password. A user called `shop+release` is in the groups `shop` and `release`, and has the
/// address `shop+release@example.com`. The user `stranger` is turned away.
#[derive(Debug)]
pub struct OidcProvider {
    process: Process,
    port: Port,
    dashboard: String,
    folder: Folder,
}

impl OidcProvider {
    /// Starts it for the dashboard at this URL.
    pub async fn start(dashboard: &str) -> Self {
        let (port, folder, secret) = (Port::claim(), Folder::create(), unique("client-secret"));
        folder.write("secret", format!("{secret}\n"));
        let process = deno::script("oidc-provider.ts")
            .args([
                port.number().to_string(),
                format!("{dashboard}/sign-in/callback"),
                secret,
            ])
            .spawn();
        let serving = process
            .serving(http::CLIENT.get(format!("http://{port}/jwks")))
            .await;
        serving.unwrap_or_else(|log| panic!("{log}"));
        Self {
            process,
            port,
            dashboard: dashboard.to_owned(),
            folder,
        }
    }

    /// Its issuer URL.
    pub fn issuer(&self) -> String {
        format!("http://{}", self.port)
    }

    /// Adds the flags by which a daemon uses it.
    pub fn configure(&self, launch: Launch) -> Launch {
        launch
            .arg(format!("--dashboard-url={}", self.dashboard))
            .arg(format!("--oidc-issuer={}", self.issuer()))
            .arg("--oidc-client-id=lockstep")
            .arg("--oidc-client-secret-file")
            .arg(self.folder.join("secret"))
    }

    /// An ID token of `user`.
    pub async fn id_token(&self, user: &str) -> String {
        http_get(&format!(
            "{}/id-token?user={}",
            self.issuer(),
            user.replace('+', "%2B")
        ))
        .await
        .1
    }

    /// Its process, for signals.
    pub fn process(&self) -> &Process {
        &self.process
    }
}
