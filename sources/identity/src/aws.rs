//! AWS: STS, ECR, KMS and EKS.

use std::time::{Duration, SystemTime};

use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign},
    sign::v4::SigningParams,
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http::{Method, Request};
use jiff::{SignedDuration, Timestamp};
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    DefaultCredentialProvider, RequestSigner, StaticCredentialProvider,
};
use reqsign_core::Signer;
use serde_json::{Value, json};

use crate::{
    CloudCluster, ClusterAddress, Expiring, Reason, Result, Session,
    http::{Step, request},
    key::AwsKey,
    sdk::Attempt,
    session::{usual_chain, variable},
};

const ROLE: &str = "eks.amazonaws.com/role-arn";
const AUDIENCE: &str = "sts.amazonaws.com";
const SESSION_NAME: &str = "lockstep";
/// EKS takes a signed request for a quarter of an hour.
const EKS_TOKEN_LIFETIME: SignedDuration = SignedDuration::from_mins(14);

/// The name of a region. It becomes part of a host's name, and may come from a file.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a>(&'a str);

impl<'a> Region<'a> {
    pub(crate) fn new(name: &'a str) -> Result<Self> {
        let is_word = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_lowercase());
        // With fewer parts it could name a service under which anybody can have a host, such as `s3-1`.
        let is_region = name.rsplit_once('-').is_some_and(|(area, number)| {
            number.parse::<u8>().is_ok() && area.contains('-') && area.split('-').all(is_word)
        });
        let unknown = || Reason::IdentityNotAllowed.because(format!("{name:?} is no AWS region"));
        is_region.then_some(Self(name)).ok_or_else(unknown)
    }

    pub(crate) fn of_arn(arn: &'a str) -> Result<Self> {
        Self::new(arn.split(':').nth(3).unwrap_or_default())
    }

    /// That of an ECR registry.
    pub(crate) fn of_registry(host: &'a str) -> Option<Self> {
        match host.split('.').collect::<Vec<_>>()[..] {
            [_, "dkr", "ecr" | "ecr-fips", region, "amazonaws", "com"]
            | [_, "dkr", "ecr", region, "amazonaws", "com", "cn"]
            | [_, "dkr-ecr" | "dkr-ecr-fips", region, "on", "aws"] => Self::new(region).ok(),
            _ => None,
        }
    }

    pub(crate) fn url(self, host: &str) -> String {
        let ending = if self.0.starts_with("cn-") { ".cn" } else { "" };
        format!("https://{host}.{}.amazonaws.com{ending}", self.0)
    }

    /// The operator may name other endpoints, with the variables that the AWS SDKs read.
    fn endpoint(self, service: &str) -> String {
        let names = [
            format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()),
            "AWS_ENDPOINT_URL".to_owned(),
        ];
        let given = names.iter().find_map(|it| variable(it));
        let url =
            given.unwrap_or_else(|| self.url(if service == "ecr" { "api.ecr" } else { service }));
        url.trim_end_matches('/').to_owned()
    }
}

impl Session {
    pub(crate) async fn aws_keys(&self, region: Region<'_>) -> Result<Expiring<Credential>> {
        let obtain = async {
            let attempt = Attempt::new(&self.http);
            let Some(subject) = &self.subject else {
                let step = usual_chain(
                    "set AWS_PROFILE or the key variables, or give this machine a role",
                );
                return attempt.ask(own_chain(), &step).await.map(expiring);
            };
            let annotations = subject.annotations().await?;
            let role = annotations.required(ROLE)?;
            let provider = AssumeRoleWithWebIdentityCredentialProvider::new()
                .with_role_arn(role)
                .with_role_session_name(SESSION_NAME.to_owned())
                .with_sts_endpoint(region.endpoint("sts"))
                .with_subject_token(subject.token(AUDIENCE).await?);
            let step = subject.exchange(&format!("the role {role}"), AUDIENCE);
            attempt.ask(provider, &step).await.map(expiring)
        };
        self.aws_keys.get((region.0.to_owned(), None), obtain).await
    }

    /// The keys of a role that the identity may assume.
    async fn assumed(&self, role: &str, region: Region<'_>) -> Result<Expiring<Credential>> {
        let obtain = async {
            let (keys, attempt) = (self.aws_keys(region).await?.value, Attempt::new(&self.http));
            let mut own =
                StaticCredentialProvider::new(&keys.access_key_id, &keys.secret_access_key);
            if let Some(token) = &keys.session_token {
                own = own.with_session_token(token);
            }
            let signer = Signer::new(attempt.context(), own, RequestSigner::new("sts", region.0));
            let provider = AssumeRoleCredentialProvider::new(role.to_owned(), signer)
                .with_role_session_name(SESSION_NAME.to_owned())
                .with_region(region.0.to_owned())
                .with_sts_endpoint(region.endpoint("sts"));
            let step = Step::needing("sts:AssumeRole on it", format!("assume the role {role:?}"));
            attempt.ask(provider, &step).await.map(expiring)
        };
        let key = (region.0.to_owned(), Some(role.to_owned()));
        self.aws_keys.get(key, obtain).await
    }

    /// The password of the user `AWS`.
    pub(crate) async fn ecr_password(&self, region: Region<'_>) -> Result<Expiring<String>> {
        let step = Step::needing("ecr:GetAuthorizationToken", "log in to ECR".to_owned());
        let keys = self.aws_keys(region).await?.value;
        let target = "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken";
        let request = operation(("ecr", region), target, &json!({}), &keys)?;
        let answer: Value = self.http.json(request, &step).await?;
        let granted = &answer["authorizationData"][0];
        let login = granted["authorizationToken"]
            .as_str()
            .and_then(|it| BASE64_STANDARD.decode(it).ok());
        let password =
            login.and_then(|it| Some(str::from_utf8(&it).ok()?.split_once(':')?.1.to_owned()));
        let lifetime = granted["expiresAt"]
            .as_f64()
            .and_then(|it| SignedDuration::try_from_secs_f64(it).ok());
        let password = password.ok_or_else(|| step.malformed())?;
        Ok(Expiring::until_second(
            lifetime.map(|it| it.as_secs()),
            password,
        ))
    }

    pub(crate) async fn aws_decrypt(&self, key: &AwsKey, action: String) -> Result<Vec<u8>> {
        let (region, step) = (
            Region::of_arn(&key.arn)?,
            Step::needing("kms:Decrypt on the key", action),
        );
        let keys = match key.role.as_deref().filter(|it| !it.is_empty()) {
            Some(role) => self.assumed(role, region).await?,
            None => self.aws_keys(region).await?,
        };
        let context = key.context.clone().unwrap_or_default();
        let body =
            json!({"KeyId": key.arn, "CiphertextBlob": key.enc, "EncryptionContext": context});
        let request = operation(("kms", region), "TrentService.Decrypt", &body, &keys.value)?;
        let answer: Value = self.http.json(request, &step).await?;
        let plain = answer["Plaintext"]
            .as_str()
            .and_then(|it| BASE64_STANDARD.decode(it).ok());
        plain.ok_or_else(|| step.malformed())
    }

    pub(crate) async fn eks_address(&self, cluster: &CloudCluster) -> Result<ClusterAddress> {
        let step = Step::needing("eks:DescribeCluster on it", format!("look up {cluster}"));
        let (region, name) = eks_name(cluster)?;
        let url = format!("{}/clusters/{name}", region.endpoint("eks"));
        let (request, keys) = (
            request(Method::GET, &url, &[], None)?,
            self.aws_keys(region).await?,
        );
        let request = signed(
            request,
            ("eks", region),
            &keys.value,
            SigningSettings::default(),
        )?;
        let answer: Value = self.http.json(request, &step).await?;
        let text = |at| answer.pointer(at)?.as_str().map(str::to_owned);
        Ok(ClusterAddress {
            server: text("/cluster/endpoint").ok_or_else(|| step.malformed())?,
            authority: text("/cluster/certificateAuthority/data"),
        })
    }

    /// A signed question to STS, with which the cluster finds out who we are.
    pub(crate) async fn eks_token(&self, cluster: &CloudCluster) -> Result<Expiring<String>> {
        let (region, name) = eks_name(cluster)?;
        let keys = self.aws_keys(region).await?;
        let url = format!(
            "{}/?Action=GetCallerIdentity&Version=2011-06-15",
            region.url("sts")
        );
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(Duration::from_mins(1));
        let question = request(Method::GET, &url, &[("x-k8s-aws-id", name)], None)?;
        let question = signed(question, ("sts", region), &keys.value, settings)?;
        let token = format!(
            "k8s-aws-v1.{}",
            BASE64_URL_SAFE_NO_PAD.encode(question.uri().to_string())
        );
        Ok(Expiring::until(
            keys.expires.min(Timestamp::now() + EKS_TOKEN_LIFETIME),
            token,
        ))
    }
}

/// Credentials that are named and unusable must not give way to the role of the node.
fn own_chain() -> DefaultCredentialProvider {
    let named = [
        "AWS_PROFILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ];
    let chain = DefaultCredentialProvider::builder();
    if named.into_iter().any(|it| variable(it).is_some()) {
        chain.no_imds()
    } else {
        chain
    }
    .build()
}

fn eks_name(cluster: &CloudCluster) -> Result<(Region<'_>, &str)> {
    let name = cluster.name.rsplit('/').next().unwrap_or_default();
    Ok((Region::of_arn(&cluster.name)?, name))
}

fn expiring(keys: Credential) -> Expiring<Credential> {
    Expiring::until_second(
        keys.expires_in
            .map(reqsign_core::time::Timestamp::as_second),
        keys,
    )
}

/// A signed call of a service that speaks JSON.
fn operation(
    service: (&str, Region<'_>),
    target: &str,
    body: &Value,
    keys: &Credential,
) -> Result<Request<Bytes>> {
    let headers = [
        ("x-amz-target", target),
        ("content-type", "application/x-amz-json-1.1"),
    ];
    let url = format!("{}/", service.1.endpoint(service.0));
    let request = request(Method::POST, &url, &headers, Some(body))?;
    signed(request, service, keys, SigningSettings::default())
}

/// Not by `reqsign`, which can sign a URL only in the manner of S3.
fn signed(
    mut request: Request<Bytes>,
    (service, region): (&str, Region<'_>),
    keys: &Credential,
    settings: SigningSettings,
) -> Result<Request<Bytes>> {
    let (id, secret, token) = (
        &keys.access_key_id,
        &keys.secret_access_key,
        keys.session_token.clone(),
    );
    let identity =
        aws_credential_types::Credentials::new(id, secret, token, None, SESSION_NAME).into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .name(service)
        .region(region.0)
        .time(SystemTime::now())
        .settings(settings)
        .build();
    let headers = request.headers().iter();
    let signable = SignableRequest::new(
        request.method().as_str(),
        request.uri().to_string(),
        headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))),
        SignableBody::Bytes(request.body()),
    );
    let signature = parameters.ok().zip(signable.ok());
    let signature =
        signature.and_then(|(parameters, signable)| sign(signable, &parameters.into()).ok());
    let signature = signature
        .ok_or_else(|| Reason::IdentityInvalid.because("its keys cannot sign a request"))?;
    signature
        .into_parts()
        .0
        .apply_to_request_http1x(&mut request);
    Ok(request)
}
