//! `source.follow`: which of another set's releases a set takes.

use lockstep_api::{Problem, Promotion, PromotionMode, Reason, RootSyncSet};

/// What `set` is to build, given what has `passed` in the set that it follows, newest first, and the
/// `latest` release that it has had itself.
pub fn choose<'a>(
    set: &'a RootSyncSet,
    passed: &'a [Promotion],
    latest: Option<&'a Promotion>,
) -> Result<&'a Promotion, Problem> {
    let mode = set.spec.source.follow.as_ref().map(|it| it.promotion);
    let (offered, awaited) = if mode == Some(PromotionMode::Manual) {
        (
            set.spec.promoted.as_ref(),
            "`lockstep promote` has promoted none",
        )
    } else {
        (passed.first(), "none has passed there yet")
    };
    match (offered, latest) {
        (Some(offered), Some(latest)) if offered.time < latest.time => Ok(latest),
        (Some(taken), _) | (None, Some(taken)) => Ok(taken),
        (None, None) => {
            let other = set
                .followed_set()
                .map(|it| it.name.clone())
                .unwrap_or_default();
            let message = format!("it takes its releases from set {other}, and {awaited}");
            Err(Problem::new(Reason::WaitingForPromotion, message))
        }
    }
}

/// Those of `passed` that would move a set on from what it has `taken`.
pub fn promotable(passed: &[Promotion], taken: Option<&Promotion>) -> Vec<Promotion> {
    let is_news = |it: &&Promotion| {
        taken.is_none_or(|taken| it.time > taken.time && !it.has_inputs_of(taken))
    };
    passed.iter().filter(is_news).cloned().collect()
}
