//! An instant query to Prometheus.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lockstep_api::{Bound, PrometheusCheck};
use lockstep_decide::set::Measurement;
use lockstep_fetch::{Call, Credentials, Fetcher};
use serde::Deserialize;
use url::form_urlencoded::Serializer;

use crate::{
    subject::Subject,
    template,
    verdict::{Inconclusive, judge, quoted},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    data: Option<Data>,
    error: Option<String>,
    warnings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Vector(Vec<Series>),
    Scalar(Sample),
    Matrix(serde::de::IgnoredAny),
    String(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    value: Sample,
}

/// When the query was evaluated, and the value.
#[derive(Deserialize)]
struct Sample(f64, String);

impl Sample {
    fn value(&self) -> f64 {
        self.1.parse().unwrap_or(f64::NAN)
    }
}

impl Series {
    fn labels(&self) -> String {
        let labels = self.metric.iter().filter(|(name, _)| *name != "__name__");
        let labels: Vec<_> = labels
            .map(|(name, value)| format!("{name}={value:?}"))
            .collect();
        if labels.is_empty() {
            return String::new();
        }
        quoted(&format!("for {{{}}}", labels.join(", ")))
    }
}

pub(crate) async fn measure(
    check: &PrometheusCheck,
    bound: &Bound,
    subject: &Subject,
    (fetcher, credentials): (&Fetcher, Credentials),
) -> Result<Measurement, Inconclusive> {
    let address = template::address(&check.address, subject)?;
    let query = template::query(&check.query, subject)?;
    let healthy_for = Timestamp::now().duration_since(subject.healthy_since);
    let max_age = check.max_age.get().min(healthy_for.unsigned_abs());
    let ask = async |query: &str| {
        let form = Serializer::new(String::new())
            .append_pair("query", query)
            // Servers that know it then leave older samples out of expressions too.
            .append_pair(
                "lookback_delta",
                &format!("{}ms", max_age.as_millis().max(1)),
            )
            .finish();
        let body = ("application/x-www-form-urlencoded", form);
        let call = Call::post(&address, "api/v1/query", body, credentials.clone())?;
        let mut headers = check.headers.iter();
        let call = headers.try_fold(call, |call, (name, value)| call.header(name, value))?;
        read(&fetcher.call(call).await?)
    };
    // An answer has the time of the query, and not that of its samples. They are asked for first, so
    // that the values are no older.
    let times = ask(&format!("timestamp({query})")).await;
    let values = match ask(&query).await? {
        Data::Scalar(sample) => vec![(sample.value(), String::new())],
        Data::Vector(all) => {
            refuse_stale(&times?, max_age.as_secs_f64())?;
            all.iter()
                .map(|it| (it.value.value(), it.labels()))
                .collect()
        }
        Data::Matrix(_) | Data::String(_) => {
            return Err(Inconclusive(
                "the query must give an instant vector or a scalar".into(),
            ));
        }
    };
    judge(&values, bound)
}

fn read(answer: &lockstep_fetch::Answer) -> Result<Data, Inconclusive> {
    let status = answer.status;
    let answer: Answer = serde_json::from_slice(&answer.body).unwrap_or_default();
    let why = match (answer.data, answer.error, answer.warnings.first()) {
        (_, Some(error), _) => format!("the server answered {status}: {}", quoted(&error)),
        // That is how Thanos and its like say that a store did not answer.
        (.., Some(warning)) => format!("the answer may be incomplete: {}", quoted(warning)),
        (Some(data), ..) if status.is_success() => return Ok(data),
        _ => format!("the server answered {status}, with no result of a query"),
    };
    Err(Inconclusive(why))
}

/// Ages are by the server's own clock.
fn refuse_stale(times: &Data, max_age: f64) -> Result<(), Inconclusive> {
    let Data::Vector(times) = times else {
        return Ok(());
    };
    let mut ages = times.iter().map(|it| (it.value.0 - it.value.value(), it));
    match ages.find(|(age, _)| *age > max_age) {
        Some((age, series)) => Err(Inconclusive(format!(
            "the data is stale: the last sample {} is {age:.0}s old",
            series.labels()
        ))),
        None => Ok(()),
    }
}
