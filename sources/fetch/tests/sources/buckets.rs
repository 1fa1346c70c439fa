//! Buckets, in a real store and in one that fails halfway.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{
    Router,
    http::{StatusCode, Uri},
    response::IntoResponse,
    routing::get,
};
use lockstep_fetch::{Bucket, Reason, Request, Source};
use lockstep_testbed::{HttpServer, Seaweed};

use crate::client::{Client, current, files, poll, request, with_secret};

fn bucket(url: &str, endpoint: &str) -> Request {
    request(Source::Bucket(
        Bucket::new(url, Some(endpoint), None).expect("a bucket"),
    ))
}

#[tokio::test]
async fn a_folder_of_a_bucket_is_followed_by_its_content() {
    let (store, client) = (Seaweed::start().await, Client::new());
    for (path, content) in [
        ("apps/a.yaml", "1"),
        ("apps/deep/é +b.yaml", "2"),
        ("apps/empty", ""),
        ("apps-old/c.yaml", "3"),
    ] {
        store.put(&format!("shop/{path}"), Some(content)).await;
    }
    let as_user = |url, key| {
        with_secret(
            &bucket(url, &store.url()),
            &[("accesskey", Seaweed::KEYS.0), ("secretkey", key)],
        )
    };
    let mut subscription = client
        .follow(&as_user("s3://shop/apps", Seaweed::KEYS.1))
        .await;
    let first = current(&subscription.state());
    assert_eq!(files(&first), ["a.yaml=1", "deep/é +b.yaml=2", "empty="]);

    store.put("shop/apps/a.yaml", Some("1")).await;
    assert_eq!(
        current(&poll(&mut subscription).await).revision,
        first.revision
    );
    store.put("shop/apps/a.yaml", Some("4")).await;
    store.put("shop/apps/empty", None).await;
    assert_eq!(
        files(&current(&poll(&mut subscription).await)),
        ["a.yaml=4", "deep/é +b.yaml=2"]
    );

    for denied in [
        as_user("s3://shop/apps", "wrong"),
        bucket("s3://shop/apps", &store.url()),
    ] {
        client
            .refuses(&denied, Reason::AuthenticationFailed, "list the objects")
            .await;
    }
    client
        .refuses(
            &as_user("s3://shop/app", Seaweed::KEYS.1),
            Reason::SourceNotFound,
            "holds no object",
        )
        .await;
    let small = Client::with(|options| options.limits.files = 1);
    small
        .refuses(
            &as_user("s3://shop", Seaweed::KEYS.1),
            Reason::SourceTooLarge,
            "1 files",
        )
        .await;
}

/// A bucket with the objects `a` and `b`, on a page each. `second` makes what it will of the second page.
fn paged(
    second: impl Fn(String) -> (StatusCode, String) + Clone + Send + Sync + 'static,
) -> HttpServer {
    let page = |key, rest| {
        format!(
            "<ListBucketResult><Contents><Key>{key}</Key><Size>1</Size><ETag>1</ETag>\
             <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>{rest}</ListBucketResult>"
        )
    };
    let list = move |uri: Uri| {
        let is_second = uri
            .query()
            .is_some_and(|it| it.contains("continuation-token"));
        let more =
            "<IsTruncated>true</IsTruncated><NextContinuationToken>b</NextContinuationToken>";
        std::future::ready(if is_second {
            second(page("b", ""))
        } else {
            (StatusCode::OK, page("a", more))
        })
    };
    let object = async || {
        (
            [
                ("etag", "1"),
                ("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT"),
            ],
            "x",
        )
            .into_response()
    };
    HttpServer::start(
        Router::new()
            .route("/shop", get(list))
            .route("/shop/{key}", get(object)),
    )
}

#[tokio::test]
async fn a_listing_that_fails_halfway_is_an_error_and_the_last_files_stay() {
    let (client, mode) = (Client::new(), Arc::new(AtomicUsize::new(0)));
    let server = paged({
        let mode = mode.clone();
        move |page| match mode.load(Ordering::SeqCst) {
            0 => (StatusCode::OK, page),
            1 => (StatusCode::INTERNAL_SERVER_ERROR, page),
            2 => (StatusCode::OK, page[..40].to_owned()),
            3 => (StatusCode::OK, String::new()),
            4 => (
                StatusCode::OK,
                "<Error><Code>InternalError</Code></Error>".to_owned(),
            ),
            5 => (
                StatusCode::OK,
                page.replace("</Contents>", "</Contents><IsTruncated>true</IsTruncated>"),
            ),
            // Another time at each listing, as during an upload.
            _ => (
                StatusCode::OK,
                page.replace(
                    "2026",
                    &(2026 + mode.fetch_add(1, Ordering::SeqCst)).to_string(),
                ),
            ),
        }
    });
    let mut subscription = client.follow(&bucket("s3://shop", &server.url())).await;
    let downloads = || {
        server
            .requests()
            .iter()
            .filter(|it| it.path.starts_with("/shop/"))
            .count()
    };
    poll(&mut subscription).await;
    assert_eq!(downloads(), 2);

    let invalid = Reason::InvalidContent;
    for (number, reason) in (1..).zip([
        Reason::SourceUnreachable,
        invalid,
        invalid,
        invalid,
        invalid,
        Reason::SourceUnsettled,
    ]) {
        mode.store(number, Ordering::SeqCst);
        let state = poll(&mut subscription).await;
        assert_eq!(
            state.error().map(lockstep_fetch::Error::kind),
            Some(reason),
            "{number}"
        );
        assert_eq!(files(state.snapshot().unwrap()), ["a=x", "b=x"]);
    }
    assert_eq!(downloads(), 3);
}
