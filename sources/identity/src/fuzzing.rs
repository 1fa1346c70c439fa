//! The fuzzer's way to the addresses that logins and keys are sent to.

use crate::{aws::Region, cluster::is_resource_name};

/// The URL of KMS in the region that `text` names: as it is, as an ARN or as a registry's host.
pub fn kms_url(text: &str) -> Option<String> {
    let region = Region::new(text).or_else(|_| Region::of_arn(text)).ok();
    Some(region.or_else(|| Region::of_registry(text))?.url("kms"))
}

/// Whether `text` may name a cluster or a key in a URL.
pub fn may_be_in_url(text: &str) -> bool {
    is_resource_name(text)
}
