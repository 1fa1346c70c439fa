//! Takes one measurement of one of a wave's checks, on one cluster.
//!
//! Only a value that is there and fresh passes or fails. All else is inconclusive.

mod prometheus;
mod subject;
mod template;
mod verdict;
mod webhook;

use lockstep_api::Check;
use lockstep_decide::set::Measurement;
use lockstep_fetch::{Credentials, Fetcher};

pub use self::subject::Subject;

/// The fuzzer's way to what otherwise only a server gets to see.
#[cfg(feature = "fuzzing")]
pub mod fuzzing {
    pub use crate::template::{address, query};
}

/// Measures `check` for `subject`.
pub async fn measure(
    check: &Check,
    subject: &Subject,
    (fetcher, credentials): (&Fetcher, Credentials),
) -> Measurement {
    let measured = match (&check.prometheus, &check.webhook, &check.pass) {
        (Some(query), _, Some(bound)) => {
            prometheus::measure(query, bound, subject, (fetcher, credentials)).await
        }
        (_, Some(hook), _) => {
            webhook::measure((check, hook), subject, (fetcher, credentials)).await
        }
        _ => unreachable!("a check that is valid has a query with a bound, or a webhook"),
    };
    measured.unwrap_or_else(|why| Measurement::Inconclusive(why.into()))
}
