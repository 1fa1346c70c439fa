//! The exchanges with an OpenID provider.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, Instant},
};

use lockstep_api::Person;
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl,
    Nonce, NonceVerifier, OAuth2TokenResponse as _, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, SubjectIdentifier, TokenResponse as _, UserInfoClaims,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use url::Url;

use crate::{OidcArgs, SignInError, claims::Naming};

const TIMEOUT: Duration = Duration::from_secs(15);
/// How long the provider's addresses and keys are taken to stay the same.
const METADATA_LIFE: Duration = Duration::from_mins(1);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type Claims = Map<String, Value>;

/// The claims that the standard does not name, such as `groups`.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(BTreeMap<String, Value>);

impl AdditionalClaims for OtherClaims {}

/// What ties the end of a sign-in to its beginning.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

#[derive(Debug)]
pub(crate) struct Provider {
    issuer: IssuerUrl,
    client_id: ClientId,
    /// It is read at each use, so a rotated secret needs no restart.
    secret_file: PathBuf,
    callback: RedirectUrl,
    scopes: Vec<String>,
    naming: Naming,
    http: reqwest::Client,
    metadata: Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

impl Provider {
    pub(crate) async fn new(
        args: &OidcArgs,
        issuer: IssuerUrl,
        callback: String,
        is_on_hub: bool,
    ) -> Result<Self, SignInError> {
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if let Some(file) = &args.oidc_ca_file {
            let step = "read --oidc-ca-file";
            let pem = tokio::fs::read(file)
                .await
                .map_err(SignInError::during(step))?;
            http = http.tls_certs_merge(
                reqwest::Certificate::from_pem_bundle(&pem).map_err(SignInError::during(step))?,
            );
        }
        let provider = Self {
            issuer,
            client_id: ClientId::new(args.oidc_client_id.clone().unwrap_or_default()),
            secret_file: args.oidc_client_secret_file.clone().unwrap_or_default(),
            callback: RedirectUrl::new(callback)
                .map_err(SignInError::during("use --dashboard-url"))?,
            scopes: args.oidc_scope.clone(),
            naming: Naming::new(args, is_on_hub),
            http: http
                .timeout(TIMEOUT)
                .build()
                .map_err(SignInError::during("make an HTTP client"))?,
            metadata: Mutex::default(),
        };
        provider.secret().await?;
        Ok(provider)
    }

    /// Where a browser signs in.
    pub(crate) async fn authorize(&self) -> Result<(Url, Attempt), SignInError> {
        let metadata = self.metadata().await?;
        // Some providers refuse a scope that they do not know, and others send no groups without it.
        let groups = metadata
            .scopes_supported()
            .into_iter()
            .flatten()
            .find(|it| it.as_str() == "groups")
            .cloned();
        let named = ["email", "profile"]
            .into_iter()
            .chain(self.scopes.iter().map(String::as_str));
        let (client, (challenge, verifier)) = (
            self.client(metadata).await?,
            PkceCodeChallenge::new_random_sha256(),
        );
        let (address, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(named.map(|it| Scope::new(it.to_owned())).chain(groups))
            .set_pkce_challenge(challenge)
            .url();
        let state = state.into_secret();
        Ok((
            address,
            Attempt {
                state,
                nonce,
                verifier,
            },
        ))
    }

    /// The person for whom the provider has issued `code`.
    pub(crate) async fn redeem(
        &self,
        code: String,
        attempt: Attempt,
    ) -> Result<Person, SignInError> {
        const STEP: &str = "redeem the code at the provider";
        let (client, send) = (self.client(self.metadata().await?).await?, |it| {
            send(self.http.clone(), it)
        });
        let exchange = client
            .exchange_code(AuthorizationCode::new(code))
            .map_err(SignInError::during(STEP))?;
        let tokens = exchange
            .set_pkce_verifier(attempt.verifier)
            .request_async(&send)
            .await;
        let tokens = tokens.map_err(SignInError::during(STEP))?;
        let id_token = tokens
            .id_token()
            .ok_or("it has sent no ID token")
            .map_err(SignInError::during(STEP))?;
        let (subject, mut claims) = verified(&client, &id_token.to_string(), &attempt.nonce)?;
        if !self.naming.is_met_by(&claims)
            && let Ok(request) = client.user_info(tokens.access_token().clone(), Some(subject))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> = request
                .request_async(&send)
                .await
                .map_err(SignInError::during("ask the provider about the user"))?;
            claims = as_map(&more).into_iter().chain(claims).collect();
        }
        self.naming.person(&claims)
    }

    /// The person of an ID token that a command brings, and that so belongs to no attempt.
    pub(crate) async fn verify(&self, token: &str) -> Result<Person, SignInError> {
        let client = self.client(self.metadata().await?).await?;
        self.naming
            .person(&verified(&client, token, |_: Option<&Nonce>| Ok(()))?.1)
    }

    async fn metadata(&self) -> Result<CoreProviderMetadata, SignInError> {
        let known = self.metadata.lock().await.clone();
        if let Some((_, metadata)) = known.filter(|(at, _)| at.elapsed() < METADATA_LIFE) {
            return Ok(metadata);
        }
        let send = |it| send(self.http.clone(), it);
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &send).await;
        let metadata = metadata.map_err(SignInError::during(
            "ask the provider of --oidc-issuer for its addresses",
        ))?;
        *self.metadata.lock().await = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }

    async fn client(&self, metadata: CoreProviderMetadata) -> Result<Client, SignInError> {
        let auth_type = match metadata.token_endpoint_auth_methods_supported() {
            Some(methods) if !methods.contains(&CoreClientAuthMethod::ClientSecretBasic) => {
                AuthType::RequestBody
            }
            _ => AuthType::BasicAuth,
        };
        let client = CoreClient::from_provider_metadata(
            metadata,
            self.client_id.clone(),
            Some(self.secret().await?),
        );
        Ok(client
            .set_auth_type(auth_type)
            .set_redirect_uri(self.callback.clone()))
    }

    async fn secret(&self) -> Result<ClientSecret, SignInError> {
        let text = tokio::fs::read_to_string(&self.secret_file).await;
        let text = text.map_err(|cause| SignInError::Secret(self.secret_file.clone(), cause))?;
        Ok(ClientSecret::new(text.trim().to_owned()))
    }
}

/// The subject and the claims of an ID token, once its signature, issuer, audience and expiry are checked.
fn verified(
    client: &Client,
    token: &str,
    nonce: impl NonceVerifier,
) -> Result<(SubjectIdentifier, Claims), SignInError> {
    const STEP: &str = "check the ID token";
    type Token = IdToken<
        OtherClaims,
        CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm,
        CoreJwsSigningAlgorithm,
    >;
    let token: Token = token.parse().map_err(SignInError::during(STEP))?;
    // A token that is signed with the client secret could be made by anyone who knows that.
    if token
        .signing_alg()
        .is_ok_and(openidconnect::JwsSigningAlgorithm::uses_shared_secret)
    {
        return Err(SignInError::during(STEP)(
            "it must be signed with a key of the provider's own",
        ));
    }
    let verifier = client
        .id_token_verifier()
        .set_other_audience_verifier_fn(|_| true);
    let claims = token
        .claims(&verifier, nonce)
        .map_err(SignInError::during(STEP))?;
    Ok((claims.subject().clone(), as_map(claims)))
}

fn as_map(claims: &impl Serialize) -> Claims {
    json!(claims).as_object().cloned().unwrap_or_default()
}

async fn send(http: reqwest::Client, request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let answer = http.execute(request.try_into()?).await?;
    let mut response = HttpResponse::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    *response.body_mut() = answer.bytes().await?.into();
    Ok(response)
}
