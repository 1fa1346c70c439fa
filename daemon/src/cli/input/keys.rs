//! The flags and variables that open files which SOPS has encrypted.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use lockstep_api::{Data, DataKind, DataStore, Decryption, NameRef, NamespacedName, Provider};
use lockstep_release::VAULT_TOKEN;
use lockstep_render::Keys;

use crate::cli::Error;

/// The keys of a build from the command line.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct KeyArgs {
    /// Age keys for files that SOPS has encrypted, beside those in `SOPS_AGE_KEY`
    #[arg(
        long,
        env = "SOPS_AGE_KEY_FILE",
        value_name = "FILE",
        help_heading = "Build"
    )]
    age_key_file: Option<PathBuf>,

    /// Armored PGP private keys for such files
    #[arg(long, value_name = "FILE", help_heading = "Build")]
    pgp_key_file: Option<PathBuf>,

    /// Ask this cloud's key service for such files, with your credentials. Vault is asked if `VAULT_ADDR` is set
    #[arg(
        long,
        value_enum,
        value_name = "CLOUD",
        ignore_case = true,
        help_heading = "Build"
    )]
    kms: Option<Provider>,
}

impl KeyArgs {
    /// They as a `build.decryption` in the namespace `default`, with the Secret that it refers to.
    pub fn decryption(&self) -> Result<(Option<Decryption>, DataStore), Error> {
        let mut entries = self.private_keys()?;
        // Vault's own program also takes a socket there, which must not fail builds that need no Vault.
        let address = variable("VAULT_ADDR").and_then(|it| it.parse().ok());
        let vault = address.zip(vault_token());
        if let Some((_, token)) = &vault {
            entries.insert(VAULT_TOKEN.to_owned(), token.clone().into_bytes());
            if let Some(path) = variable("VAULT_CACERT") {
                entries.insert("ca.crt".to_owned(), read(path.as_ref())?);
            }
        }
        let key = NamespacedName::new("default", "keys");
        let decryption = Decryption {
            secret_ref: (!entries.is_empty()).then_some(NameRef {
                name: key.name.parse()?,
            }),
            identity: self.kms.map(Into::into),
            vault_address: vault.map(|(address, _)| address),
        };
        let mut data = DataStore::default();
        data.insert(Arc::new(Data::new(DataKind::Secret, key, entries)));
        let has_keys = decryption.secret_ref.is_some() || decryption.identity.is_some();
        Ok((has_keys.then_some(decryption), data))
    }

    /// Each is checked here, where an error can name its flag.
    fn private_keys(&self) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let (mut entries, mut checked) = (BTreeMap::new(), Keys::default());
        let in_file = self.age_key_file.as_deref().map(read).transpose()?;
        for (name, content) in [
            ("--age-key-file", in_file),
            ("SOPS_AGE_KEY", variable("SOPS_AGE_KEY").map(Vec::from)),
        ] {
            if let Some(content) = content {
                checked.add(name, &content).map_err(Error::bad_input)?;
                entries.insert(format!("{name}.agekey"), content);
            }
        }
        if let Some(content) = self.pgp_key_file.as_deref().map(read).transpose()? {
            checked
                .add_pgp("--pgp-key-file", &content)
                .map_err(Error::bad_input)?;
            entries.insert("file.asc".to_owned(), content);
        }
        Ok(entries)
    }
}

/// Where `vault login` leaves it, unless the variable is set.
fn vault_token() -> Option<String> {
    variable("VAULT_TOKEN")
        .or_else(|| fs::read_to_string(env::home_dir()?.join(".vault-token")).ok())
}

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|it| !it.is_empty())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path)
        .map_err(|cause| Error::bad_input(cause).context(format_args!("read {}", path.display())))
}
