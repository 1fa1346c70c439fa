//! A wave's checks: what is measured on each of its clusters while a release soaks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bound, Delay, FieldError, FieldPath, Label, NameRef, Period, Text, rule::Rule};

/// The API server takes CEL rules on the items of a list only if it can bound their cost.
pub(super) const MAX_CHECKS: usize = 10;

const ONE_KIND: Rule = Rule::new(
    "has(self.prometheus) != has(self.webhook)",
    "give exactly one of prometheus and webhook",
);
const QUERY_NEEDS_BOUND: Rule = Rule::new(
    "!has(self.prometheus) || has(self.pass)",
    "a check with prometheus needs pass",
);

/// Something that is measured on each cluster of a wave, throughout its soak.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_KIND, QUERY_NEEDS_BOUND]))]
pub struct Check {
    /// The check's name.
    pub name: Label,
    /// Asks Prometheus, or a server with its API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<PrometheusCheck>,
    /// Posts the release and the cluster to a URL, which answers `{"pass": true}` or `{"value": 1}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<WebhookCheck>,
    /// What each value must be, such as `value < 0.01` or `value >= 1 && value <= 5`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<Bound>,
    /// The time between two measurements.
    #[serde(default = "default_interval")]
    pub interval: Period,
    /// How long the release must be healthy before the measuring begins. This time is no part of the soak.
    #[serde(default)]
    pub delay: Delay,
    /// How many measurements may fail on a cluster before the check does.
    #[serde(default)]
    pub max_failures: u32,
    /// The Secret that holds the login and the certificate authority, under the same keys as for a source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
}

/// A query to Prometheus.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PrometheusCheck {
    /// The server's URL, without `/api/v1`. It may hold variables.
    pub address: Text,
    /// An instant query. It may hold variables, whose values stay text.
    pub query: String,
    /// How old a sample may be. One from before the release was healthy is always too old.
    #[serde(default = "default_max_age")]
    pub max_age: Period,
    /// Headers to send, such as `X-Scope-OrgID`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}

/// A request to a service of one's own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookCheck {
    /// Where to post. It may hold variables.
    pub url: Text,
}

fn default_interval() -> Period {
    Period::from_secs(30)
}

fn default_max_age() -> Period {
    Period::from_secs(150)
}

impl Check {
    pub(super) fn check(&self, at: FieldPath) -> Result<(), FieldError> {
        match (&self.prometheus, &self.webhook, &self.pass) {
            (Some(_), None, Some(_)) | (None, Some(_), _) => Ok(()),
            (Some(_), None, None) => Err(FieldError::new(at, QUERY_NEEDS_BOUND.message)),
            _ => Err(FieldError::new(at, ONE_KIND.message)),
        }
    }
}

impl Bound {
    /// Whether `value` is within it.
    pub fn admits(&self, value: f64) -> bool {
        self.split("&&").all(|comparison| {
            let comparison = comparison.trim().trim_start_matches("value").trim_start();
            let number = comparison.trim_start_matches(['<', '>', '=', '!']);
            let operator = &comparison[..comparison.len() - number.len()];
            let limit = number.trim().parse::<f64>().ok();
            let Some(order) = limit.and_then(|limit| value.partial_cmp(&limit)) else {
                return false;
            };
            match operator {
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                ">=" => order.is_ge(),
                "==" => order.is_eq(),
                _ => order.is_ne(),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_admits_what_all_its_comparisons_do() {
        for (bound, value, expected) in [
            ("value < 0.01", 0.009, true),
            ("value<0.01", 0.01, false),
            ("value <= 1e-2", 0.01, true),
            ("value > -1 && value != 3", 3.0, false),
            ("value >= .5 && value <= 5", 5.0, true),
            ("value == 0", -0.0, true),
            ("value < 1", f64::INFINITY, false),
            ("value != 1", f64::NAN, false),
        ] {
            let admits = bound.parse::<Bound>().unwrap().admits(value);
            assert_eq!(admits, expected, "{value} for {bound}");
        }
        for malformed in [
            "",
            "value",
            "result < 1",
            "value < 1%",
            "value = 1",
            "1 > value",
        ] {
            assert!(malformed.parse::<Bound>().is_err(), "{malformed}");
        }
    }
}
