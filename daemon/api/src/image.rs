//! `spec.build.images`: the images to replace, with a fixed tag or with one that is followed.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FieldError, FieldPath, Identity, NameRef, Period, Text, UpgradePolicy, Verify, VersionRange,
    identity::ONE_LOGIN, rule::Rule,
};

const FOLLOWED_OR_FIXED: Rule = Rule::new(
    "!has(self.follow) || !(has(self.newTag) || has(self.digest))",
    "an image that is followed takes neither newTag nor digest",
);
const ONE_CHOICE: Rule = Rule::new(
    "[has(self.semver), has(self.tag), has(self.pattern)].filter(is_set, is_set).size() == 1 \
     && has(self.pattern) == has(self.order)",
    "give exactly one of semver, tag, and pattern with order",
);

/// A container image to replace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [FOLLOWED_OR_FIXED]))]
pub struct Image {
    /// The image's name in the manifests, without a tag.
    pub name: Text,
    /// The name to use instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    /// The tag to use instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_tag: Option<String>,
    /// The digest to use instead of a tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Takes the tag and its digest from the registry. Each new image is a release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow: Option<ImageFollow>,
}

/// Which tag of an image to take, and how to ask for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_CHOICE, ONE_LOGIN]))]
pub struct ImageFollow {
    /// Follows the tag with the highest version in this range, in Helm's syntax.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub semver: Option<VersionRange>,
    /// Follows this tag, wherever it moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<Text>,
    /// Follows the last of the tags that this regular expression matches. They are ordered by what its
    /// first group matches, or else by their whole name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<Text>,
    /// How the tags that `pattern` matches are ordered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<TagOrder>,
    /// How often to look for a new image; by default as often as for a new revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Period>,
    /// Which moves are allowed. With `pattern`, `Enforce` forbids a tag before the running one.
    #[serde(default)]
    pub upgrade_policy: UpgradePolicy,
    /// The Secret that holds the credentials, as for a source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// The identity in a cloud to log in as instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// Takes only images that one of these keys or identities has signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// Reaches the registry over plain HTTP.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure: bool,
}

/// How tags are ordered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TagOrder {
    /// As whole numbers. A tag that gives none is passed over.
    Numeric,
    /// As text, which suits dates.
    Alphabetical,
}

impl Image {
    /// Where the image is pulled from.
    pub fn repository(&self) -> &str {
        self.new_name.as_deref().unwrap_or(&self.name)
    }

    /// Whether the spec says which tag or digest to use.
    pub fn is_fixed(&self) -> bool {
        self.new_tag.is_some() || self.digest.is_some()
    }

    pub(super) fn check(&self, at: FieldPath) -> Result<(), FieldError> {
        let Some(follow) = &self.follow else {
            return Ok(());
        };
        if self.is_fixed() {
            return Err(FieldError::new(at, FOLLOWED_OR_FIXED.message));
        }
        let at = at.key("follow");
        if follow.secret_ref.is_some() && follow.identity.is_some() {
            return Err(FieldError::new(at, ONE_LOGIN.message));
        }
        if let Some(Err(why)) = follow.verify.as_ref().map(Verify::check) {
            return Err(FieldError::new(at.key("verify"), why));
        }
        match (&follow.semver, &follow.tag, &follow.pattern, follow.order) {
            (Some(_), None, None, None) | (None, Some(_), None, None) => Ok(()),
            (None, None, Some(pattern), Some(_)) => {
                Regex::new(pattern).map(drop).map_err(|error| {
                    let cause = error.to_string();
                    let cause = cause.lines().last().unwrap_or_default();
                    FieldError::new(at.key("pattern"), cause.trim_start_matches("error: "))
                })
            }
            _ => Err(FieldError::new(at, ONE_CHOICE.message)),
        }
    }
}
