//! No name leads a login to another host or path than its cloud's or its forge's.

use lockstep_api::{Data, DataKind, NamespacedName, SourceLocation};
use lockstep_forge::{CommitState, CommitStatus};
use lockstep_identity::{
    CloudCluster,
    fuzzing::{kms_url, may_be_in_url},
};
use serde_json::json;
use url::Url;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "services",
    check,
    seed_files: &[include_str!("../../seeds/services.txt")],
    words: &[
        "", "/", "//", ":", "@", ".", "..", "%2e", "-", "?", "#", "\\", "é", "_git", "scm", "v3/",
        ".git",
    ],
};

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let text = input.trim_end();
    if let Some(url) = kms_url(text).and_then(|it| Url::parse(&it).ok()) {
        let labels: Vec<_> = url.domain().unwrap_or_default().split('.').collect();
        assert!(
            matches!(
                labels[..],
                ["kms", _, "amazonaws", "com"] | ["kms", _, "amazonaws", "com", "cn"]
            ),
            "{url}"
        );
    }
    assert!(text.parse::<CloudCluster>().is_err() || may_be_in_url(text));
    if may_be_in_url(text) {
        let url = Url::parse(&format!("https://example.com/v1/{text}")).expect("it is plain");
        assert_eq!(url.path(), format!("/v1/{text}"));
    }
    for url in status_urls(text) {
        assert!(
            url.username().is_empty() && url.password().is_none(),
            "{url}"
        );
        assert!(url.path().contains("/0123/"), "{url}");
    }
}

/// Where the status of a commit in the repository at `url` would go.
fn status_urls(url: &str) -> Vec<Url> {
    let Ok(git) = serde_json::from_value(json!({"url": url})) else {
        return Vec::new();
    };
    let source = SourceLocation::Git(git);
    let secret = Data::new(
        DataKind::Secret,
        NamespacedName::new("shop", "forge"),
        [].into(),
    );
    let status = CommitStatus {
        commit: "0123".to_owned(),
        name: "lockstep/shop".to_owned(),
        state: CommitState::Pending,
        description: String::new(),
        link: None,
    };
    let requests = [
        status.bitbucket_request(&source, &secret),
        status.azure_devops_request(&source, &secret),
    ];
    requests.into_iter().flatten().map(|it| it.0).collect()
}
