//! The flags that name an OpenID provider.

use std::path::PathBuf;

use lockstep_api::Period;
use openidconnect::IssuerUrl;
use url::Host;

/// The flags that name an OpenID provider.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Sign-in")]
#[group(requires = "oidc_issuer")]
#[expect(clippy::struct_field_names, reason = "each is the name of a flag")]
pub struct OidcArgs {
    /// Let people sign in to the dashboard with this OpenID provider
    #[arg(
        long, value_name = "URL", value_parser = issuer,
        requires_all = ["oidc_client_id", "oidc_client_secret_file", "dashboard_url"],
    )]
    pub(crate) oidc_issuer: Option<IssuerUrl>,

    /// The dashboard's client id there
    #[arg(long, value_name = "ID")]
    pub(crate) oidc_client_id: Option<String>,

    /// The file with its client secret
    #[arg(long, value_name = "FILE")]
    pub(crate) oidc_client_secret_file: Option<PathBuf>,

    /// A certificate authority to trust for the provider, beside the system's
    #[arg(long, value_name = "FILE")]
    pub(crate) oidc_ca_file: Option<PathBuf>,

    /// A scope to ask for beside openid, email, profile and, where the provider has it, groups; may be repeated
    #[arg(long, value_name = "SCOPE")]
    pub(crate) oidc_scope: Vec<String>,

    /// The claim that is a person's name
    #[arg(long, value_name = "CLAIM", default_value = "email")]
    pub(crate) oidc_username_claim: String,

    /// The claim that lists their groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    pub(crate) oidc_groups_claim: String,

    /// What goes before each name [default: `oidc:` with --hub]
    #[arg(long, value_name = "PREFIX")]
    pub(crate) oidc_username_prefix: Option<String>,

    /// What goes before each group [default: `oidc:` with --hub]
    #[arg(long, value_name = "PREFIX")]
    pub(crate) oidc_groups_prefix: Option<String>,

    /// After how long the provider is asked about a person again
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    pub(crate) oidc_session: Period,
}

fn issuer(text: &str) -> Result<IssuerUrl, String> {
    let issuer = IssuerUrl::new(text.to_owned()).map_err(|it| it.to_string())?;
    let is_local = match issuer.url().host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if issuer.url().scheme() != "https" && !is_local {
        return Err("it must begin with https://".to_owned());
    }
    Ok(issuer)
}
