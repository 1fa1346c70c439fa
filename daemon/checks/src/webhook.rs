//! A request to a service that judges a release itself.

use lockstep_api::{Check, WebhookCheck};
use lockstep_decide::set::Measurement;
use lockstep_fetch::{Call, Credentials, Fetcher};
use serde::Deserialize;
use serde_json::json;

use crate::{
    subject::Subject,
    template,
    verdict::{Inconclusive, judge, quoted},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    pass: Option<bool>,
    value: Option<f64>,
    message: Option<String>,
}

pub(crate) async fn measure(
    (check, hook): (&Check, &WebhookCheck),
    subject: &Subject,
    (fetcher, credentials): (&Fetcher, Credentials),
) -> Result<Measurement, Inconclusive> {
    let (rollout, cluster) = (&subject.set.spec.rollout, &subject.cluster.metadata);
    let body = json!({
        "check": check.name,
        "set": subject.set.key(),
        "wave": rollout.name_of(rollout.wave_of(&cluster.labels)),
        "cluster": {"name": cluster.name, "labels": cluster.labels},
        "release": subject.release.id,
        "revision": subject.release.revision,
        "images": subject.release.images,
        "healthySince": subject.healthy_since,
    });
    let url = template::address(&hook.url, subject)?;
    let call = Call::post(
        &url,
        "",
        ("application/json", body.to_string()),
        credentials,
    )?;
    let answer = fetcher.call(call).await?;
    if !answer.status.is_success() {
        return Err(Inconclusive(format!(
            "the webhook answered {}",
            answer.status
        )));
    }
    let answer: Answer = serde_json::from_slice(&answer.body).unwrap_or_default();
    let message = answer.message.as_deref().map(quoted);
    match (&check.pass, answer.value, answer.pass) {
        (Some(bound), Some(value), _) => judge(&[(value, String::new())], bound),
        (None, _, Some(true)) => Ok(Measurement::Passed(
            message.unwrap_or("the webhook passes it".into()),
        )),
        (None, _, Some(false)) => Ok(Measurement::Failed(
            message.unwrap_or("the webhook fails it".into()),
        )),
        (Some(_), None, _) => Err(Inconclusive(
            "the webhook's answer has no number as `value`".into(),
        )),
        (None, _, None) => Err(Inconclusive(
            "the webhook's answer has neither true nor false as `pass`".into(),
        )),
    }
}
