//! A real Vault, with a transit engine.

use crate::{Folder, Port, Process, Run, http};

const ROOT_TOKEN: &str = "root";

/// A server in development mode, whose engine `transit` has the key `shop`. It is killed when dropped.
#[derive(Debug)]
pub struct Vault {
    _process: Process,
    port: Port,
}

impl Vault {
    /// Starts it.
    pub async fn start() -> Self {
        let port = Port::claim();
        let process = Run::tool("vault")
            .args([
                "server",
                "-dev",
                "-dev-no-store-token",
                "-dev-root-token-id",
                ROOT_TOKEN,
            ])
            .arg(format!("-dev-listen-address={port}"))
            .spawn();
        let probe = http::CLIENT.get(format!("http://{port}/v1/secret/config"));
        let serving = process
            .serving(probe.header("x-vault-token", ROOT_TOKEN))
            .await;
        serving.unwrap_or_else(|log| panic!("{log}"));
        let vault = Self {
            _process: process,
            port,
        };
        for line in ["secrets enable transit", "write -f transit/keys/shop"] {
            vault.as_root("vault").args(line.split(' ')).succeed().await;
        }
        vault
    }

    /// Its address.
    pub fn url(&self) -> String {
        format!("http://{}", self.port)
    }

    /// A tool that is logged in with every right.
    pub fn as_root(&self, tool: &str) -> Run {
        Run::tool(tool)
            .env("VAULT_ADDR", self.url())
            .env("VAULT_TOKEN", ROOT_TOKEN)
    }

    /// A token that may decrypt with `key`, and do nothing else.
    pub async fn token_for(&self, key: &str) -> String {
        let folder = Folder::create();
        let policy = folder.write(
            "policy",
            format!(r#"path "transit/decrypt/{key}" {{ capabilities = ["update"] }}"#),
        );
        self.as_root("vault")
            .args(["policy", "write", key])
            .arg(policy)
            .succeed()
            .await;
        let create =
            self.as_root("vault")
                .args(["token", "create", "-field=token", "-policy", key]);
        create.succeed().await
    }
}
