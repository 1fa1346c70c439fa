//! The address of a bucket.

use std::fmt;

use url::Url;

use super::url::redact_url;
use crate::{Reason, Result};

/// A folder of a bucket. It prints as its URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bucket {
    pub(crate) service: Service,
    pub(crate) name: String,
    pub(crate) prefix: String,
    pub(crate) endpoint: Url,
    pub(crate) region: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    S3,
    Gcs,
    Azure { account: String },
}

impl Bucket {
    /// How the URL of one begins.
    pub const SCHEMES: [&str; 3] = ["s3://", "gs://", "az://"];

    /// Reads `s3://BUCKET/FOLDER`, `gs://BUCKET/FOLDER` or `az://ACCOUNT/CONTAINER/FOLDER`.
    /// Without an `endpoint` it is at the provider.
    pub fn new(url: &str, endpoint: Option<&str>, region: Option<&str>) -> Result<Self> {
        let invalid = |why: &str| {
            Reason::InvalidSource.because(format!("invalid bucket {:?}: {why}", redact_url(url)))
        };
        let (scheme, path) = url.split_once("://").unwrap_or_default();
        let mut parts = path.split('/');
        let is_name = |it: &&str| {
            it.starts_with(|c: char| c.is_ascii_alphanumeric())
                && it
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let mut name = || {
            parts
                .next()
                .filter(is_name)
                .ok_or_else(|| invalid("a name is missing or malformed"))
        };
        let region = region.unwrap_or("us-east-1");
        let (service, usual) = match scheme {
            "s3" if region.starts_with("cn-") => {
                (Service::S3, format!("s3.{region}.amazonaws.com.cn"))
            }
            "s3" => (Service::S3, format!("s3.{region}.amazonaws.com")),
            "gs" => (Service::Gcs, "storage.googleapis.com".to_owned()),
            "az" => {
                let account = name()?.to_owned();
                let host = format!("{account}.blob.core.windows.net");
                (Service::Azure { account }, host)
            }
            _ => return Err(invalid("it must begin with s3://, gs:// or az://")),
        };
        let name = name()?.to_owned();
        let endpoint = Url::parse(endpoint.unwrap_or(&format!("https://{usual}"))).ok();
        let endpoint = endpoint
            .filter(|it| matches!(it.scheme(), "https" | "http") && !it.authority().contains('@'));
        Ok(Self {
            service,
            name,
            prefix: parts
                .filter(|it| !it.is_empty())
                .collect::<Vec<_>>()
                .join("/"),
            endpoint: endpoint.ok_or_else(|| {
                invalid("its endpoint must be an https:// or http:// URL without a login")
            })?,
            region: region.to_owned(),
        })
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.service {
            Service::S3 => f.write_str("s3://"),
            Service::Gcs => f.write_str("gs://"),
            Service::Azure { account } => write!(f, "az://{account}/"),
        }?;
        write!(f, "{}/{}", self.name, self.prefix)
    }
}
