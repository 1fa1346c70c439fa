//! The annotations by which a manifest steers its own sync.

use std::time::Duration;

use serde_json::Value;

use crate::ObjectKey;

/// The annotation that keeps an object to the clusters whose labels match it.
pub const CLUSTER_SELECTOR: &str = "lockstep.dev/cluster-selector";

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
const MUTATION: &str = "client.lifecycle.config.k8s.io/mutation";
const RECREATE: &str = "lockstep.dev/recreate";
const TIMEOUT: &str = "lockstep.dev/timeout";

#[derive(Debug, Default)]
pub(crate) struct Directives {
    /// Objects that must be ready before this one is applied.
    pub(crate) depends_on: Vec<ObjectKey>,
    /// It is input to a build, and never applied.
    pub(crate) local: bool,
    /// It is created, and then left as it is.
    pub(crate) create_only: bool,
    pub(crate) recreate: Option<bool>,
    pub(crate) timeout: Option<Duration>,
}

impl Directives {
    pub(super) fn parse(annotations: &Value) -> Result<Self, String> {
        let selector = |text: &str| crate::parse_selector(text).map_err(|error| error.to_string());
        // Whoever builds the objects selects by it. One that cannot be read must not pass for none.
        read(annotations, CLUSTER_SELECTOR, selector)?;
        Ok(Self {
            depends_on: read(annotations, DEPENDS_ON, |text| {
                text.split(',').map(dependency).collect()
            })?
            .unwrap_or_default(),
            local: read(annotations, LOCAL_CONFIG, |text| Ok(text != "false"))?.unwrap_or(false),
            create_only: annotations[MUTATION] == "ignore",
            recreate: read(annotations, RECREATE, |text| {
                text.parse()
                    .map_err(|_| format!("{text:?} is neither \"true\" nor \"false\""))
            })?,
            timeout: read(annotations, TIMEOUT, duration)?,
        })
    }
}

fn read<T>(
    annotations: &Value,
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    match &annotations[name] {
        Value::Null => Ok(None),
        Value::String(text) => parse(text).map(Some),
        other => parse(&other.to_string()).map(Some),
    }
    .map_err(|problem| format!("annotation {name}: {problem}"))
}

fn dependency(text: &str) -> Result<ObjectKey, String> {
    match text.trim().split('/').collect::<Vec<_>>()[..] {
        [group, kind, name] => Ok(ObjectKey::new((group, kind), None, name)),
        [group, "namespaces", namespace, kind, name] => {
            Ok(ObjectKey::new((group, kind), Some(namespace), name))
        }
        _ => Err(format!(
            "{text:?} is neither GROUP/KIND/NAME nor GROUP/namespaces/NAMESPACE/KIND/NAME"
        )),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|signed| signed.try_into().ok());
    parsed
        .filter(|duration| {
            (Duration::from_secs(1)..=Duration::from_hours(24 * 365)).contains(duration)
        })
        .ok_or_else(|| {
            format!("{text:?} is no duration from a second to a year, such as 90s or 10m")
        })
}
