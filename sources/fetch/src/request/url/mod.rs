//! The addresses of remotes. Parsing takes a login out of a URL, so that printing one is safe.

mod git;
mod oci;

use std::{borrow::Cow, fmt, str::FromStr};

use percent_encoding::percent_decode_str;
use url::{Host, Url};

pub(crate) use self::git::{GitLocation, HostPath};
pub use self::{git::GitUrl, oci::OciUrl};
use super::Login;
use crate::{Error, Reason, Result};

/// Hides whatever in `text`, a URL that need not be valid, could be a credential.
pub fn redact_url(text: &str) -> Cow<'_, str> {
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |at| at + 3));
    // A digest's `@` ends no login. Any other may: people paste passwords without escaping them.
    let named = rest.rsplit_once("@sha256:").map(|(name, _)| name);
    let searched = named.filter(|name| name.contains('/')).unwrap_or(rest);
    let is_ssh = scheme.is_empty() || scheme.contains("ssh");
    let login = searched
        .rfind('@')
        .filter(|&at| !is_ssh || rest[..at].contains(':'));
    let (hidden_login, rest) = login.map_or(("", rest), |at| ("***", &rest[at..]));
    let (rest, hidden_query) = rest
        .split_once('?')
        .map_or((rest, ""), |(rest, _)| (rest, "?***"));
    if hidden_login.is_empty() && hidden_query.is_empty() {
        return text.into();
    }
    format!("{scheme}{hidden_login}{rest}{hidden_query}").into()
}

/// A URL as it may be written to a file that is published. The user of an `https` URL can be a token.
pub fn without_login(text: &str) -> String {
    let Ok(mut url) = Url::parse(text) else {
        return text.to_owned();
    };
    let has_login = url.password().is_some()
        || (url.scheme().starts_with("http") && !url.username().is_empty());
    if has_login && url.set_password(None).and(url.set_username("")).is_ok() {
        url.into()
    } else {
        text.to_owned()
    }
}

fn invalid(text: &str, why: impl fmt::Display) -> Error {
    Reason::InvalidSource.because(format!("invalid URL {:?}: {why}", redact_url(text)))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// An `http://` or `https://` URL.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct HttpUrl {
    pub(crate) url: Url,
    pub(crate) login: Option<Login>,
}

impl HttpUrl {
    /// Parses `text` as it would read with `url` in its place.
    fn parse(text: &str, url: &str) -> Result<Self> {
        let mut url = Url::parse(url).map_err(|error| invalid(text, error))?;
        if url.fragment().is_some() || url.query().is_some_and(|query| query.contains('@')) {
            return Err(invalid(text, "write a # or ? in a password as %23 or %3F"));
        }
        let login = (!url.username().is_empty() || url.password().is_some()).then(|| {
            Login::basic(
                &decoded(url.username()),
                &decoded(url.password().unwrap_or_default()),
            )
        });
        url.set_username("")
            .and(url.set_password(None))
            .map_err(|()| invalid(text, "it has no host"))?;
        Ok(Self { url, login })
    }

    /// The URL with `path` below it.
    pub(crate) fn below(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url
    }
}

impl FromStr for HttpUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !["http://", "https://"]
            .iter()
            .any(|it| text.starts_with(it))
        {
            return Err(invalid(text, "expected http:// or https://"));
        }
        Self::parse(text, text)
    }
}

impl fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redact_url(self.url.as_str().trim_end_matches('/')))
    }
}

impl fmt::Debug for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Where one file is. Nothing else vouches for its content, so it takes HTTPS, or else loopback.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileUrl(pub(crate) HttpUrl);

impl FileUrl {
    /// The file's name in its tree.
    pub const NAME: &str = "file";
}

impl FromStr for FileUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = HttpUrl::parse(text, text)?;
        let is_loopback = match parsed.url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        match parsed.url.scheme() {
            "https" => Ok(Self(parsed)),
            "http" if is_loopback => Ok(Self(parsed)),
            _ => Err(invalid(text, "a file is downloaded only over https")),
        }
    }
}

/// Where charts are: `https://` or `http://` with an `index.yaml`, or `oci://HOST[/PATH]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ChartUrl(pub(crate) ChartLocation);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ChartLocation {
    Index(HttpUrl),
    Registry(OciUrl),
}

impl FromStr for ChartUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(match text.split_once("://") {
            Some(("http" | "https", _)) => ChartLocation::Index(text.parse()?),
            Some(("oci", _)) => ChartLocation::Registry(OciUrl::parse_prefix(text)?),
            _ => return Err(invalid(text, "the scheme is not https, http or oci")),
        }))
    }
}

impl fmt::Display for ChartUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            ChartLocation::Index(url) => url.fmt(f),
            ChartLocation::Registry(url) => url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_comes_over_https_or_from_loopback() {
        for (text, is_taken) in [
            ("https://example.com/a.yaml", true),
            ("http://127.0.0.1:8080/a.yaml", true),
            ("http://example.com/a.yaml", false),
            ("file:///a.yaml", false),
        ] {
            assert_eq!(text.parse::<FileUrl>().is_ok(), is_taken, "{text}");
        }
    }

    #[test]
    fn git_urls_print_as_written() {
        for text in [
            "https://example.com/team/shop.git",
            "ssh://git@example.com:2222/team/shop.git",
            "git@example.com:team/shop.git",
            "git://example.com/shop.git",
            "file:///srv/shop.git",
        ] {
            assert_eq!(text.parse::<GitUrl>().unwrap().to_string(), text);
            assert_eq!(redact_url(text), text);
            assert_eq!(without_login(text), text);
        }
    }

    #[test]
    fn a_login_is_left_out_wherever_a_fetch_would_find_it() {
        for text in [
            "https://s3cret@example.com/shop.git",
            "https://me:a@s3cret@example.com/shop.git",
            "https:///s3cret@example.com/shop.git",
        ] {
            assert_eq!(without_login(text), "https://example.com/shop.git");
        }
    }

    #[test]
    fn no_credential_is_printed_from_a_valid_or_an_invalid_url() {
        for text in [
            "https://s3cret@example.com/shop.git",
            "https://me:s3cret@example.com/shop.git",
            "https://me:a@s3cret@example.com/shop.git",
            "https://me:s3cret/x@example.com/shop.git",
            "https://me:12/s3cret@example.com/shop.git",
            "https://me:12#s3cret@example.com/shop.git",
            "https://me:s3cret@example.com:port/shop.git",
            "https://example.com/shop.git?token=s3cret",
            "htps://me:s3cret@example.com/shop.git",
            "me:s3cret@example.com/shop.git",
            "ssh://me:s3cret@example.com/shop.git",
            "oci://me:s3cret@example.com/shop",
            "oci://me:s3cret@example.com/shop@sha256:00",
            "oci://me:s3cret@sha256:00",
        ] {
            let (git, oci) = (text.parse::<GitUrl>(), text.parse::<OciUrl>());
            let shown = (
                git.as_ref().map(GitUrl::to_string),
                oci.as_ref().map(OciUrl::to_string),
            );
            let printed = format!("{git:?} {oci:?} {shown:?} {}", redact_url(text));
            assert!(!printed.contains("s3cret"), "{printed}");
        }
    }

    #[test]
    fn nothing_in_a_url_can_pass_for_an_option_or_a_helper() {
        for text in [
            "ssh://-oOption=x/shop",
            "-oOption=x:shop",
            "host:-shop",
            "ext://x",
            "example.com/shop",
        ] {
            assert!(text.parse::<GitUrl>().is_err(), "{text}");
        }
    }
}
