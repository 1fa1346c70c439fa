//! The status in words, the same in the terminal, on the dashboard and in notifications.

mod advice;
mod folder_daemon;
mod release;
mod summary;

use std::borrow::Cow;

use jiff::Timestamp;

pub use self::{
    advice::{Advice, approve_prune, approve_wave, command, promote},
    folder_daemon::FolderDaemon,
    release::{short_image, whereabouts},
    summary::{SetSummary, Tone},
};

/// The first characters of a commit hash or a digest. A version stays whole.
pub fn short_revision(revision: &str) -> &str {
    let hash = revision.strip_prefix("sha256:").unwrap_or(revision);
    let is_hash = hash.len() >= 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash {
        &revision[..revision.len() - hash.len() + 8]
    } else {
        revision
    }
}

/// The time from `since` to `now`, in the largest unit that it has two of.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `text` in at most `limit` characters.
pub fn clipped(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return text.into();
    }
    text.chars()
        .take(limit.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// A count with its noun: `1 object`, `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn only_hashes_are_shortened() {
        assert_eq!(short_revision(&"ab".repeat(20)), "abababab");
        assert_eq!(
            short_revision(&format!("sha256:{}", "cd".repeat(32))),
            "sha256:cdcdcdcd"
        );
        assert_eq!(short_revision("10.20.30-rc.1"), "10.20.30-rc.1");
    }

    #[test]
    fn an_age_is_never_negative_or_rounded_to_one() {
        let now = Timestamp::now();
        for (seconds, text) in [
            (-5, "0s"),
            (119, "119s"),
            (120, "2m"),
            (7_200, "2h"),
            (259_200, "3d"),
        ] {
            assert_eq!(age(now - SignedDuration::from_secs(seconds), now), text);
        }
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!(clipped("größe", 5), "größe");
        assert_eq!(clipped("größer", 5), "größ…");
    }
}
