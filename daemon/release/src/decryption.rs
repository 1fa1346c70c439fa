//! `build.decryption` as the renderer's keys.

use std::sync::Arc;

use lockstep_api::{Data, DataStore, Decryption, Reason};
use lockstep_identity::{self as identity, EncryptedKey, Identities, Identity, Vault};
use lockstep_render::{self as render, KeyService, Keys};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::{error::BuildError, source};

/// The key of a Secret that holds a token for Vault. It is Flux's.
pub const VAULT_TOKEN: &str = "sops.vault-token";

/// The keys of a set in `namespace`. They are looked up at each build and never copied: a build
/// spec is stored on the target cluster. Needs a runtime.
pub fn decryption_keys(
    namespace: &str,
    decryption: &Decryption,
    data: &DataStore,
    identities: &Identities,
) -> Result<Keys, BuildError> {
    let mut keys = Keys::default();
    let mut services = Services {
        identity: decryption
            .identity
            .as_ref()
            .map(|it| source::identity(namespace, it)),
        vault: None,
        identities: identities.clone(),
        runtime: Handle::current(),
    };
    let mut login = format!("{:?}", services.identity);
    if let Some(name) = &decryption.secret_ref {
        let secret = data.secret(namespace, &name.name)?;
        add_private_keys(&mut keys, secret)?;
        if let Some(address) = &decryption.vault_address {
            let token = secret.text(VAULT_TOKEN)?;
            let vault = Vault::new(address, token, secret.text("ca.crt").ok());
            services.vault = Some(
                vault.map_err(|it| BuildError::new(Reason::DecryptionFailed, it.to_string()))?,
            );
            login = format!("{login} {address} {token}");
        } else if keys == Keys::default() && decryption.identity.is_none() {
            let message = format!(
                "Secret {} has no key whose name ends in .agekey or .asc, and {VAULT_TOKEN} needs build.decryption.vaultAddress",
                secret.key()
            );
            return Err(BuildError::new(Reason::DecryptionFailed, message));
        }
    }
    if services.identity.is_some() || services.vault.is_some() {
        keys.use_service(Arc::new(services), &login);
    }
    Ok(keys)
}

fn add_private_keys(keys: &mut Keys, secret: &Data) -> Result<(), render::Error> {
    for (name, content) in secret.entries() {
        let called = format!("the key {name} of Secret {}", secret.key());
        match name.rsplit_once('.') {
            Some((_, "agekey")) => keys.add(&called, content)?,
            Some((_, "asc")) => keys.add_pgp(&called, content)?,
            _ => {}
        }
    }
    Ok(())
}

/// The key services that one set may ask.
struct Services {
    identity: Option<Identity>,
    vault: Option<Vault>,
    identities: Identities,
    runtime: Handle,
}

impl KeyService for Services {
    fn open(&self, kind: &str, entry: &Value) -> Option<Result<Vec<u8>, render::Error>> {
        let key: EncryptedKey = serde_json::from_value(json!({kind: entry})).ok()?;
        let identities = self.identities.clone();
        let asking = if let Some(provider) = key.provider() {
            let identity = self.identity.clone().filter(|it| it.provider == provider)?;
            self.runtime
                .spawn(async move { identities.session(&identity)?.decrypt(&key).await })
        } else {
            let vault = self.vault.clone()?;
            self.runtime
                .spawn(async move { identities.vault_decrypt(&vault, &key).await })
        };
        let answer = futures::executor::block_on(asking);
        let answer = answer.unwrap_or_else(|it| {
            Err(identity::Reason::ProviderUnavailable.because(it.to_string()))
        });
        Some(answer.map_err(|it| unopened(&it)))
    }
}

/// A permission can be granted at any time, and no commit would tell us.
fn unopened(error: &identity::Error) -> render::Error {
    let because = |reason| render::Error::new(reason, error.to_string());
    match error.reason() {
        identity::Reason::IdentityNotAllowed => because(render::Reason::KeyServerNotAllowed),
        step if step.is_outage() => because(render::Reason::KeyServiceUnavailable).transient(),
        _ => because(render::Reason::KeyAccessDenied).transient(),
    }
}
