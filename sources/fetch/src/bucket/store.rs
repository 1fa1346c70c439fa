//! Sets up `object_store` with the source's login, and never with one that it would find by itself.

use std::sync::Arc;

use lockstep_identity::BucketLogin;
use object_store::{
    ObjectStore, RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3Builder, AwsCredential},
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
    gcp::{GcpCredential, GoogleCloudStorageBuilder},
};

use super::transport::Transport;
use crate::{Bucket, Credentials, Reason, Result, request::Service};

pub(super) fn open(
    bucket: &Bucket,
    secret: &Credentials,
    issued: Option<BucketLogin>,
    transport: Transport,
) -> Result<Box<dyn ObjectStore>> {
    // The poller tries again.
    let retry = RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    };
    let endpoint = bucket.endpoint.as_str().trim_end_matches('/');
    let store = match &bucket.service {
        Service::S3 => {
            let keys = match (issued, secret.get("accesskey").zip(secret.get("secretkey"))) {
                (Some(BucketLogin::Keys { id, secret, token }), _) => Some((id, secret, token)),
                (_, given) => given.map(|(id, key)| (id.to_owned(), key.to_owned(), None)),
            };
            let builder = AmazonS3Builder::new().with_skip_signature(keys.is_none());
            let (key_id, secret_key, token) = keys.unwrap_or_default();
            let keys = AwsCredential {
                key_id,
                secret_key,
                token,
            };
            let builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(keys)));
            let builder = builder
                .with_bucket_name(&bucket.name)
                .with_region(&bucket.region)
                .with_endpoint(endpoint);
            builder
                .with_retry(retry)
                .with_http_connector(transport)
                .build()
                .map(boxed)
        }
        Service::Gcs => {
            let builder = GoogleCloudStorageBuilder::new();
            let with_token = |builder: GoogleCloudStorageBuilder, bearer| {
                builder.with_credentials(Arc::new(StaticCredentialProvider::new(GcpCredential {
                    bearer,
                })))
            };
            let builder = match (issued, secret.get("serviceaccount")) {
                (Some(BucketLogin::Token(token)), _) => with_token(builder, token),
                (_, Some(key)) => builder.with_service_account_key(key),
                _ => with_token(builder, String::new()).with_skip_signature(true),
            };
            let builder = builder
                .with_bucket_name(&bucket.name)
                .with_base_url(endpoint);
            builder
                .with_retry(retry)
                .with_http_connector(transport)
                .build()
                .map(boxed)
        }
        Service::Azure { account } => {
            let builder = MicrosoftAzureBuilder::new();
            let builder = match (issued, secret.get("accountKey"), secret.get("sasKey")) {
                (Some(BucketLogin::Token(token)), ..) => {
                    builder.with_bearer_token_authorization(token)
                }
                (_, Some(key), _) => builder.with_access_key(key),
                (.., Some(signature)) => builder.with_config(AzureConfigKey::SasKey, signature),
                _ => builder
                    .with_bearer_token_authorization("")
                    .with_skip_signature(true),
            };
            let builder = builder
                .with_account(account)
                .with_container_name(&bucket.name)
                .with_endpoint(endpoint.to_owned());
            builder
                .with_retry(retry)
                .with_http_connector(transport)
                .build()
                .map(boxed)
        }
    };
    // Its own error may quote a key.
    store.map_err(|_| {
        Reason::InvalidCredentials.because("the Secret's key for the bucket is malformed")
    })
}

fn boxed(store: impl ObjectStore) -> Box<dyn ObjectStore> {
    Box::new(store)
}
