//! From values to a measurement, in the words that people read.

use std::error::Error;

use lockstep_api::Bound;
use lockstep_decide::set::Measurement;
use lockstep_model::{causes, one_line};

/// What a server says is cut to so many bytes.
const MAX_QUOTED: usize = 200;

/// Why there is nothing to judge by.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Inconclusive(pub(crate) String);

impl<E: Error + 'static> From<E> for Inconclusive {
    fn from(error: E) -> Self {
        Self(causes::chain(&error))
    }
}

impl From<Inconclusive> for String {
    fn from(why: Inconclusive) -> Self {
        why.0
    }
}

/// A server's words, fit for a status.
pub(crate) fn quoted(text: &str) -> String {
    one_line(&text[..text.floor_char_boundary(MAX_QUOTED)])
}

/// Every one of `values`, each given with its series, must be within `bound`. One that is not fails
/// the measurement, even if another is NaN.
pub(crate) fn judge(values: &[(f64, String)], bound: &Bound) -> Result<Measurement, Inconclusive> {
    let name = |(value, series): &(f64, String)| format!("{value} {series}").trim_end().to_owned();
    let bound_text = bound.trim();
    if let Some(bad) = values
        .iter()
        .find(|(it, _)| !it.is_nan() && !bound.admits(*it))
    {
        return Ok(Measurement::Failed(format!(
            "{} fails {bound_text}",
            name(bad)
        )));
    }
    if let Some(unknown) = values.iter().find(|(it, _)| it.is_nan()) {
        return Err(Inconclusive(format!("the value is {}", name(unknown))));
    }
    let numbers = || values.iter().map(|(value, _)| *value);
    let range = numbers().reduce(f64::min).zip(numbers().reduce(f64::max));
    let (least, most) = range.ok_or_else(|| Inconclusive("there is no data".into()))?;
    Ok(Measurement::Passed(match values.len() {
        1 => format!("{most} meets {bound_text}"),
        count => format!("{count} series from {least} to {most} meet {bound_text}"),
    }))
}
