//! Cookies that only this daemon can read or make.

use std::{fmt, sync::Arc, time::Duration};

use cookie::{Cookie, CookieJar, Key, SameSite};
use http::{HeaderMap, HeaderValue, header};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use crate::SignInError;

/// A browser keeps 4,096 bytes of one cookie, its name included. A longer value is spread over several.
const PART_BYTES: usize = 3_800;
const MOST_PARTS: usize = 4;
/// Ends the value of each part but the last.
const CONTINUED: char = '~';

/// The key of the sessions. A replica has none until it has led. Clones share it.
#[derive(Clone, Default)]
pub struct SessionKey(Arc<Mutex<Option<Key>>>);

impl SessionKey {
    /// Derives it from the daemon's own key, of at least 32 bytes. The client secret would not do, as others
    /// know that, and could then make a session for anyone.
    pub fn derive_from(&self, key: &[u8]) {
        *self.0.lock() = Some(Key::derive_from(key));
    }
}

impl fmt::Debug for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SessionKey(..)")
    }
}

#[derive(Debug)]
pub(crate) struct Cookies {
    key: SessionKey,
    /// What a value is bound to beside its name, as shards share a key.
    audience: String,
    path: String,
    is_secure: bool,
}

impl Cookies {
    pub(crate) fn new(key: SessionKey, dashboard: &Url, issuer: &str) -> Self {
        let path = dashboard.path().trim_end_matches('/');
        Self {
            key,
            audience: format!("{dashboard} {issuer}"),
            path: if path.is_empty() { "/" } else { path }.to_owned(),
            is_secure: dashboard.scheme() == "https",
        }
    }

    /// The headers that store `content`, for `lifetime` or else until the browser closes.
    pub(crate) fn write(
        &self,
        name: &str,
        content: &impl Serialize,
        lifetime: Option<Duration>,
    ) -> Result<Vec<HeaderValue>, SignInError> {
        let (key, mut jar) = (
            self.key.0.lock().clone().ok_or(SignInError::NoKey)?,
            CookieJar::new(),
        );
        let text = serde_json::to_string(content).map_err(SignInError::during("write a cookie"))?;
        jar.private_mut(&key).add((self.sealed_name(name), text));
        let sealed: String = jar.iter().map(Cookie::value).collect();
        let count = sealed.len().div_ceil(PART_BYTES);
        if count > MOST_PARTS {
            return Err(SignInError::TooLarge);
        }
        let part = |index: usize| match &sealed[index * PART_BYTES..] {
            last if index + 1 == count => last.to_owned(),
            rest => format!("{}{CONTINUED}", &rest[..PART_BYTES]),
        };
        Ok((0..count)
            .map(|index| self.header(name, index, part(index), lifetime))
            .collect())
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str, headers: &HeaderMap) -> Option<T> {
        let (given, mut sealed) = (sent(headers).collect::<Vec<_>>(), String::new());
        for index in 0..MOST_PARTS {
            let part = given
                .iter()
                .find(|it| it.name() == part_name(name, index))?
                .value();
            sealed.push_str(part.trim_end_matches(CONTINUED));
            if !part.ends_with(CONTINUED) {
                break;
            }
        }
        let key = self.key.0.lock().clone()?;
        let opened = CookieJar::new()
            .private(&key)
            .decrypt(Cookie::new(self.sealed_name(name), sealed))?;
        serde_json::from_str(opened.value()).ok()
    }

    /// Whether there is such a cookie, and no key to read it with.
    pub(crate) fn awaits_key(&self, name: &str, headers: &HeaderMap) -> bool {
        self.key.0.lock().is_none() && sent(headers).any(|it| it.name() == part_name(name, 0))
    }

    /// Without its first part, the others are of no use.
    pub(crate) fn remove(&self, name: &str) -> HeaderValue {
        self.header(name, 0, String::new(), Some(Duration::ZERO))
    }

    fn sealed_name(&self, name: &str) -> String {
        format!("{name} {}", self.audience)
    }

    fn header(
        &self,
        name: &str,
        index: usize,
        value: String,
        lifetime: Option<Duration>,
    ) -> HeaderValue {
        let cookie = Cookie::build((part_name(name, index), value))
            .path(&self.path)
            .http_only(true);
        let mut cookie = cookie
            .secure(self.is_secure)
            .same_site(SameSite::Lax)
            .build();
        cookie.set_max_age(lifetime.and_then(|it| it.try_into().ok()));
        cookie
            .to_string()
            .try_into()
            .expect("names, base64 and a URL's path fit a header")
    }
}

fn sent(headers: &HeaderMap) -> impl Iterator<Item = Cookie<'_>> {
    let lines = headers.get_all(header::COOKIE).iter();
    lines
        .flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())))
        .flatten()
}

fn part_name(name: &str, index: usize) -> String {
    format!("lockstep-{name}-{index}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cookies(dashboard: &str) -> Cookies {
        let key = SessionKey::default();
        key.derive_from(&[7; 32]);
        Cookies::new(
            key,
            &dashboard.parse().unwrap(),
            "https://issuer.example.com",
        )
    }

    fn sent_back(written: Vec<HeaderValue>) -> HeaderMap {
        let pair = |it: HeaderValue| {
            it.to_str()
                .unwrap()
                .split(';')
                .next()
                .unwrap()
                .try_into()
                .unwrap()
        };
        written
            .into_iter()
            .map(|it| (header::COOKIE, pair(it)))
            .collect()
    }

    #[test]
    fn two_hundred_groups_are_spread_over_cookies_that_a_browser_keeps() {
        let (cookies, groups) = (
            cookies("https://example.com/ops"),
            vec!["g".repeat(41); 200],
        );
        let written = cookies.write("session", &groups, None).unwrap();
        assert!(written.len() > 1 && written.iter().all(|it| it.len() < 4_096));
        assert_eq!(cookies.read("session", &sent_back(written)), Some(groups));
        assert!(matches!(
            cookies.write("session", &"g".repeat(20_000), None),
            Err(SignInError::TooLarge)
        ));
    }

    #[test]
    fn a_cookie_opens_only_at_the_dashboard_that_made_it() {
        let written = cookies("https://a.example.com")
            .write("session", &1, None)
            .unwrap();
        assert!(
            written[0]
                .to_str()
                .unwrap()
                .ends_with("; HttpOnly; SameSite=Lax; Secure; Path=/")
        );
        assert_eq!(
            cookies("https://b.example.com").read::<u8>("session", &sent_back(written)),
            None
        );
    }
}
