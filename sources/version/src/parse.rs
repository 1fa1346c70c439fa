//! Reads versions: strictly for tags, and as leniently as Helm does for charts.

use semver::Version;

/// Takes a leading `v`, and nothing else that semantic versioning forbids.
pub fn strict(text: &str) -> Option<Version> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}

/// Also takes missing numbers and leading zeros, as in `1.4` and `2024.01.15`.
pub fn lenient(text: &str) -> Option<Version> {
    let (numbers, suffix) = split(text);
    join(&numbers, suffix)
}

/// The parts between the dots, and the prerelease and build that follow them.
pub(crate) fn split(text: &str) -> (Vec<&str>, &str) {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    (core.split('.').collect(), suffix)
}

/// Puts zero for each of the three numbers that is left out.
pub(crate) fn join(numbers: &[&str], suffix: &str) -> Option<Version> {
    if numbers.len() > 3 {
        return None;
    }
    let [major, minor, patch] =
        [0, 1, 2].map(|i| numbers.get(i).map_or(Some(0), |it| it.parse::<u64>().ok()));
    format!("{}.{}.{}{suffix}", major?, minor?, patch?)
        .parse()
        .ok()
}
