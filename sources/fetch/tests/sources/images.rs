//! Images that are followed for their tag and digest.

use axum::{Json, http::header::LINK, response::IntoResponse};
use lockstep_fetch::{OciRef, Reason, TagPattern, VersionRange};
use lockstep_testbed::Registry;
use serde_json::json;

use crate::{
    client::{Client, current, image, poll, verified},
    front::registry_front,
    oci_signatures::Signer,
};

fn range(text: &str) -> OciRef {
    OciRef::Semver(
        text.parse::<VersionRange>()
            .expect("the range is valid")
            .into(),
    )
}

#[tokio::test]
async fn of_fifty_thousand_tags_the_last_is_found_with_one_listing_for_all_who_follow() {
    const TAGS: usize = 50_000;
    const PAGE: usize = 1000;
    let (registry, client) = (Registry::start().await, Client::new());
    let version = registry
        .push_image("shop", "1.49998.0", &[&[("a", "1")]])
        .await;
    let build = registry
        .push_image("shop", "main-49999-5e1f", &[&[("a", "2")]])
        .await;
    let tag = |number| match number % 2 {
        0 => format!("1.{number}.0"),
        _ => format!("main-{number}-5e1f"),
    };
    let mut tags: Vec<_> = (0..TAGS).map(tag).collect();
    tags.sort();
    let (front, url) = registry_front(&registry, move |request| {
        let after = request.path.strip_prefix("/v2/shop/tags/list")?;
        let after = after.trim_start_matches("?last=");
        let rest = &tags[tags.partition_point(|it| **it <= *after)..];
        let page = &rest[..rest.len().min(PAGE)];
        let next = format!("</v2/shop/tags/list?last={}>; rel=\"next\"", page.last()?);
        let link = (rest.len() > PAGE).then_some([(LINK, next)]);
        Some((link, Json(json!({"tags": page}))).into_response())
    });
    let name = url.trim_start_matches("oci://");
    let pattern = OciRef::Pattern(TagPattern {
        pattern: r"^main-(\d+)-".into(),
        is_numeric: true,
    });
    let by_range = client.follow(&image(name, range("1.x"))).await;
    let mut by_pattern = client.follow(&image(name, pattern)).await;

    let before = front.requests().len();
    assert_eq!(
        current(&poll(&mut by_pattern).await).revision.as_str(),
        build
    );
    assert_eq!(current(&by_range.state()).revision.as_str(), version);
    let requests = front.requests().split_off(before);
    assert_eq!(
        requests
            .iter()
            .filter(|it| it.path.contains("/tags/"))
            .count(),
        TAGS / PAGE
    );
    assert!(requests.iter().all(|it| !it.path.contains("/blobs/")));
}

#[tokio::test]
async fn a_newer_image_is_taken_once_it_is_signed() {
    let (registry, team) = tokio::join!(Registry::start(), Signer::generate());
    let first = registry.push_image("shop", "1.0.0", &[&[("a", "1")]]).await;
    team.sign(&registry, "shop:1.0.0", true).await;
    let request = verified(
        &image(&registry.image("shop"), range("1.x")),
        &team.public_key(),
    );
    let client = Client::new();
    let mut subscription = client.follow(&request).await;

    let second = registry.push_image("shop", "1.1.0", &[&[("a", "2")]]).await;
    let state = poll(&mut subscription).await;
    assert_eq!(state.error().unwrap().kind(), Reason::VerificationFailed);
    assert_eq!(state.snapshot().unwrap().revision.as_str(), first);

    team.sign(&registry, "shop:1.1.0", true).await;
    assert_eq!(
        current(&poll(&mut subscription).await).revision.as_str(),
        second
    );
}
