//! An address is taken or refused, and no password in it shows, in an error or otherwise.

use std::{fmt::Display, str::FromStr};

use lockstep_fetch::{
    Bucket, ChartUrl, CommitId, Error, FileUrl, GitUrl, OciRef, OciUrl, redact_url, without_login,
};
use url::Url;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "addresses",
    check,
    seed_files: &[include_str!("../../seeds/addresses.txt")],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "", "/", "//", ":", "@", "?", "#", "%", "%40", "[", "]", "::1", "..", ".git", " ", "é", "\\", "-",
    "@sha256:", "65536",
];

const LOGIN: &str = "://user:hunter22@";

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let text = input.trim_end();
    let shown = [
        shown::<GitUrl>(text),
        shown::<OciUrl>(text),
        shown::<ChartUrl>(text),
        text.parse::<FileUrl>()
            .err()
            .map(|it| it.to_string())
            .unwrap_or_default(),
        Bucket::new(text, Some(text), None)
            .err()
            .map(|it| it.to_string())
            .unwrap_or_default(),
        redact_url(text).into_owned(),
    ];
    let is_login = text
        .find(LOGIN)
        .is_some_and(|at| text[..at].chars().all(char::is_alphanumeric));
    // All after `file://` is a path.
    if is_login && !text.starts_with("file:") && text.matches("hunter22").count() == 1 {
        assert!(!shown.concat().contains("hunter22"), "{shown:?}");
    }
    if let Ok(url) = text.parse::<GitUrl>() {
        let published = without_login(text);
        assert_eq!(self::shown::<GitUrl>(&published), url.to_string());
        let over_http = Url::parse(&published)
            .ok()
            .filter(|it| it.scheme().starts_with("http"));
        assert!(
            over_http.is_none_or(|it| !it.authority().contains('@')),
            "{published}"
        );
    }
    let revision = text.rsplit('@').next().unwrap_or_default();
    drop((revision.parse::<OciRef>(), revision.parse::<CommitId>()));
}

fn shown<T: FromStr<Err = Error> + Display>(text: &str) -> String {
    text.parse::<T>()
        .map_or_else(|error| error.to_string(), |it| it.to_string())
}
