//! Taking times, and summing them up.

use std::time::{Duration, Instant};

/// How often a long measurement is repeated.
const ROUNDS: usize = 3;
/// Long enough for the bookkeeping that follows a sync.
pub const SETTLING: Duration = Duration::from_secs(5);

/// How long `work` takes.
pub async fn timed(work: impl Future) -> Duration {
    let began = Instant::now();
    work.await;
    began.elapsed()
}

/// The results of a measurement that is made several times, one after the other.
pub async fn rounds<T>(mut measure: impl AsyncFnMut() -> T) -> Vec<T> {
    let mut results = Vec::new();
    for _ in 0..ROUNDS {
        results.push(measure().await);
    }
    results
}

/// The middle one, or the greater of the two in the middle.
pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_unstable();
    times[times.len() / 2]
}

/// A time in the unit that suits it.
pub fn shown(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..1.0 => format!("{:.1} ms", seconds * 1e3),
        seconds => format!("{seconds:.2} s"),
    }
}
