//! Where a commit is.

use lockstep_api::{ReleasePhase, ReleaseStatus};
use lockstep_model::ResolvedImage;

use super::summary::Tone;

/// Where a revision is on its way through the waves, and how much attention that needs.
pub fn whereabouts(release: &ReleaseStatus) -> (String, Tone) {
    let wave = release.wave.as_deref().unwrap_or_default();
    let (place, tone) = match release.phase {
        ReleasePhase::Queued => (format!("queued for {wave}"), Tone::Waiting),
        ReleasePhase::NeedsApproval => (format!("needs approval for {wave}"), Tone::Warning),
        ReleasePhase::Rolling => (format!("rolling out in {wave}"), Tone::Busy),
        ReleasePhase::Soaking => (format!("soaking in {wave}"), Tone::Busy),
        ReleasePhase::Failed => (format!("failed in {wave}"), Tone::Bad),
        ReleasePhase::Withdrawn => ("withdrawn".to_owned(), Tone::Waiting),
        ReleasePhase::Complete => ("through every wave".to_owned(), Tone::Good),
    };
    match &release.carried_by {
        Some(later) => (format!("{place}, as part of {later}"), tone),
        None => (place, tone),
    }
}

/// The last part of an image's name, with its tag and the start of its digest.
pub fn short_image(image: &ResolvedImage) -> String {
    let digest = image.digest.trim_start_matches("sha256:");
    let short = ResolvedImage {
        repository: image.name.rsplit('/').next().unwrap_or_default().to_owned(),
        digest: format!("{digest:.8}"),
        ..image.clone()
    };
    short.to_string()
}
