//! Strings of a fixed form. One pattern serves both the parser and the CRD, so they cannot disagree.

use std::{borrow::Cow, fmt, ops::Deref, str::FromStr, sync::LazyLock};

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::rule::Rule;

/// A string is not of the form that its field needs.
///
/// It does not quote the string, which may be a URL that holds a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidText {
    /// The string does not match the pattern.
    #[error("must be {0}")]
    Form(&'static str),
    /// The string is too long.
    #[error("must have at most {0} characters")]
    Length(usize),
}

macro_rules! text {
    ($(#[$doc:meta])* $name:ident, max $max:literal, $form:literal, $pattern:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The string itself.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidText;

            fn try_from(text: String) -> Result<Self, InvalidText> {
                static PATTERN: LazyLock<Regex> =
                    LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
                if text.chars().count() > $max {
                    Err(InvalidText::Length($max))
                } else if PATTERN.is_match(&text) {
                    Ok(Self(text))
                } else {
                    Err(InvalidText::Form($form))
                }
            }
        }

        impl FromStr for $name {
            type Err = InvalidText;

            fn from_str(text: &str) -> Result<Self, InvalidText> {
                text.to_owned().try_into()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl From<$name> for String {
            fn from(text: $name) -> Self {
                text.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let mut schema = json_schema!({"type": "string", "maxLength": $max});
                // The server's message quotes a pattern, which helps only while that is short.
                if $pattern.len() < 100 {
                    schema.insert("pattern".into(), $pattern.into());
                } else {
                    let cel = format!("self.matches(r'{}')", $pattern);
                    let rules = serde_json::json!([Rule::new(&cel, concat!("must be ", $form))]);
                    schema.insert("x-kubernetes-validations".into(), rules);
                }
                schema
            }
        }
    };
}

text! {
    /// The name of a Kubernetes object: a DNS subdomain.
    Name, max 253,
    "a name of lower-case letters, digits, '-' and '.' that starts and ends with a letter or digit",
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
}

text! {
    /// The name of a namespace, a wave or a plan: a DNS label.
    Label, max 63,
    "a name of lower-case letters, digits and '-' that starts and ends with a letter or digit",
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
}

text! {
    /// One line of text that is not empty.
    Text, max 1024, "one line of text, not empty", r"^[^\x00-\x1f]+$"
}

text! {
    /// The path of one of a chart's values.
    ValuePath, max 250,
    "a path such as auth.password or hosts[0].name, with a backslash before a dot in a key",
    r"^([^\].\[\\]|\\\.)+(\[[0-9]{1,3}\])*(\.([^\].\[\\]|\\\.)+(\[[0-9]{1,3}\])*)*$"
}

text! {
    /// Where a git repository is.
    GitUrl, max 2048,
    "a git URL, such as https://example.com/shop.git or git@example.com:shop.git",
    r"^[^-\x00-\x20][^\x00-\x1f]*$"
}

text! {
    /// An OCI repository, without a tag or digest.
    OciUrl, max 2048,
    "of the form oci://HOST/NAME, with the tag or digest in its own field",
    r"^oci://[^/\x00-\x20]+/[^:@\x00-\x20]+$"
}

text! {
    /// A chart repository or an OCI registry that holds charts.
    ChartUrl, max 2048,
    "a URL that starts with https://, http:// or oci://",
    r"^(https?|oci)://[^\x00-\x20]+$"
}

text! {
    /// A folder of a bucket.
    BucketUrl, max 2048,
    "of the form s3://BUCKET/FOLDER, gs://BUCKET/FOLDER or az://ACCOUNT/CONTAINER/FOLDER",
    r"^(s3://|gs://|az://[a-z0-9]+/)[a-zA-Z0-9][-a-zA-Z0-9._]*(/[^\x00-\x1f]*)?$"
}

text! {
    /// A server, without a login or a query.
    ServerUrl, max 2048,
    "a URL that starts with https:// or http://, without a login or a query",
    r"^https?://[^\x00-\x20@?#]+$"
}

text! {
    /// The same, over TLS.
    HttpsUrl, max 2048,
    "a URL that starts with https://, without a login or a query",
    r"^https://[^\x00-\x20@?#]+$"
}

text! {
    /// What a cloud calls one of its clusters.
    CloudClusterName, max 1024,
    "the ARN of an EKS cluster, projects/PROJECT/locations/LOCATION/clusters/NAME, or the resource id of an AKS cluster",
    r"^(arn:aws[-a-z]*:eks:[-a-z0-9]+:[0-9]+:cluster|projects/[-a-z0-9]+/locations/[-a-z0-9]+/clusters|/subscriptions/[-a-fA-F0-9]+/resource[gG]roups/[-a-zA-Z0-9_.()]+/providers/Microsoft\.ContainerService/managedClusters)/[-a-zA-Z0-9_]+$"
}

text! {
    /// A full git commit hash.
    CommitHash, max 64, "a full commit hash of 40 hexadecimal digits", r"^[0-9a-fA-F]{40}$"
}

text! {
    /// The digest of an OCI manifest.
    OciDigest, max 71, "sha256: and 64 hexadecimal digits", r"^sha256:[0-9a-f]{64}$"
}

macro_rules! comparison {
    () => {
        r" *value *(<=?|>=?|[=!]=) *-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)? *"
    };
}

text! {
    /// What a measured value must be.
    Bound, max 100, "one or two comparisons, such as 'value < 0.01' or 'value >= 1 && value <= 5'",
    concat!("^", comparison!(), "(&&", comparison!(), ")?$")
}

macro_rules! version {
    () => {
        r"v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?"
    };
}

macro_rules! constraint {
    () => {
        concat!(
            "(",
            version!(),
            " +- +",
            version!(),
            r"|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *",
            version!(),
            ")"
        )
    };
}

macro_rules! range {
    () => {
        concat!(
            "^ *",
            constraint!(),
            r"(( *, *| +| *\|\| *)",
            constraint!(),
            ")* *$"
        )
    };
}

text! {
    /// An exact version or a range of versions, in Helm's syntax.
    VersionRange, max 256,
    "a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'",
    range!()
}

text! {
    /// A [`VersionRange`], or text with a variable that will give one.
    RangeTemplate, max 256,
    "a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'",
    concat!(r"\$\{|", range!())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_ranges_follow_helm() {
        for good in [
            "1.2.3",
            "v1",
            "*",
            "1.x",
            "~1.2",
            ">= 1.2, <2 || ^3",
            "1 - 2.1",
            ">1-0",
        ] {
            assert!(good.parse::<VersionRange>().is_ok(), "{good}");
        }
        for bad in ["", "latest", ">>1", "1.2.3.4", "1 ||", ">1 - 2", "1\n"] {
            assert!(bad.parse::<VersionRange>().is_err(), "{bad}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 2000,
            ..Default::default()
        })]

        #[test]
        fn the_pattern_and_the_parser_of_ranges_agree(
            text in r"((|>=|<|~|\^|!=|>>)v?(1|x|1\.2|1\.x|1\.2\.3|1\.2\.3-rc\.1|1\.2\.3\.4|a)( |, | \|\| | - |)){1,3}",
        ) {
            let is_parsed = text.parse::<lockstep_fetch::VersionRange>().is_ok();
            assert_eq!(text.parse::<VersionRange>().is_ok(), is_parsed, "{text:?}");
        }
    }

    #[test]
    fn a_rejected_url_is_not_quoted() {
        let error = "ftp://me:hunter2@host".parse::<ChartUrl>().unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
    }
}
