//! Requests to a forge: in pages, conditional, and within its rate limit.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use http::{Method, StatusCode};
use jiff::Timestamp;
use lockstep_api::{
    DataKind, DataStore, ForgeType, NamespacedName, Problem, Reason, SourceLocation,
};
use lockstep_fetch::{Answer, Call, Credentials, Fetcher};
use lockstep_identity::GitHubApp;
use serde_json::Value;
use url::Url;

use crate::{Address, Result};

const PAGE_SIZE: usize = 100;
/// Gitea's pages may have only 50 items.
const MOST_PAGES: usize = 200;
const USUAL_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// One repository at a forge.
#[derive(Debug)]
pub struct Forge {
    pub(crate) address: Address,
    credentials: Credentials,
    fetcher: Fetcher,
    /// The last answers that had an `ETag`.
    known: HashMap<Url, (String, Page)>,
    limited_until: Option<Instant>,
    /// The id of the token's user, once that has been asked for. It is null for a GitHub App.
    pub(crate) own_id: Option<Value>,
}

/// The items of one answer, each cut down to what is read of it.
#[derive(Debug, Clone)]
struct Page {
    items: Vec<Value>,
    has_next: bool,
}

/// Two are equal if they reach the same repository with the same token.
impl PartialEq for Forge {
    fn eq(&self, other: &Self) -> bool {
        (&self.address, &self.credentials) == (&other.address, &other.credentials)
    }
}

impl Forge {
    /// The forge of the repository at `location`, with the `token` or the GitHub App in `secret`. Sends nothing yet.
    pub fn new(
        (kind, location): (ForgeType, &SourceLocation),
        (secret, data): (NamespacedName, &DataStore),
        fetcher: &Fetcher,
    ) -> Result<Self> {
        let secret = data
            .get(DataKind::Secret, secret)
            .map_err(|it| Problem::caused_by(Reason::SecretNotFound, &it))?;
        let is_app = GitHubApp::KEYS.iter().any(|key| secret.get(key).is_some());
        let token = (!is_app).then(|| secret.text("token")).transpose();
        let token = token.map_err(|it| Problem::caused_by(Reason::InvalidCredentials, &it))?;
        let is_kept =
            |key: &&str| ["ca.crt", "proxy"].contains(key) || GitHubApp::KEYS.contains(key);
        let kept = secret.entries().filter(|(key, _)| is_kept(key));
        let credentials = Credentials::from_secret(
            kept.chain(token.map(|it| ("bearerToken", it.trim().as_bytes()))),
        );
        Ok(Self {
            address: Address::of(kind, location, secret)?,
            credentials: credentials
                .map_err(|it| Problem::caused_by(Reason::InvalidCredentials, &it))?,
            fetcher: fetcher.clone(),
            known: HashMap::new(),
            limited_until: None,
            own_id: None,
        })
    }

    /// Puts `new` into `slot`, unless that has its equal, which knows the rate limit and the last answers.
    pub fn renew(slot: &mut Option<Self>, new: Self) -> &mut Self {
        slot.take_if(|old| *old != new);
        slot.get_or_insert(new)
    }

    /// The answer, whatever its status, unless that is a refusal for too many requests.
    pub(crate) async fn send(
        &mut self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Answer> {
        let limited = || {
            Problem::new(
                Reason::RateLimited,
                "the forge has asked for fewer requests",
            )
        };
        if self.limited_until.is_some_and(|it| it > Instant::now()) {
            return Err(limited());
        }
        let call = || {
            let mut call = Call::new(method, url.as_str(), self.credentials.clone())?;
            if self.address.kind == ForgeType::GitHub {
                call = call
                    .header("accept", "application/vnd.github+json")?
                    .header("x-github-api-version", "2022-11-28")?;
            }
            match (body, self.known.get(url)) {
                (Some(body), _) => call.body("application/json", body.to_string()),
                (None, Some((tag, _))) => call.header("if-none-match", tag),
                (None, None) => Ok(call),
            }
        };
        let answer = async { self.fetcher.call(call()?).await }.await;
        let answer = answer.map_err(|it| {
            let reason = match it.kind() {
                lockstep_fetch::Reason::Identity(step) => step.as_str().parse().ok(),
                _ => None,
            };
            Problem::caused_by(
                reason.unwrap_or(Reason::SourceUnreachable),
                &it.during("ask the forge"),
            )
        })?;
        self.limited_until = pause(&answer).map(|it| Instant::now() + it);
        if self.limited_until.is_some() {
            return Err(limited());
        }
        Ok(answer)
    }

    /// What is at `url`, unless nothing is.
    pub(crate) async fn get(&mut self, url: &Url) -> Result<Option<Value>> {
        let answer = self.send(Method::GET, url, None).await?;
        (answer.status != StatusCode::NOT_FOUND)
            .then(|| body_of(&answer))
            .transpose()
    }

    /// What `keep` leaves of each item of a list. Any page that is missing fails the whole.
    pub(crate) async fn list(
        &mut self,
        url: &Url,
        keep: impl Fn(Value) -> Value,
    ) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        for number in 1..=MOST_PAGES {
            let mut url = url.clone();
            let (size, number) = (PAGE_SIZE.to_string(), number.to_string());
            let size_name = if self.address.kind == ForgeType::Gitea {
                "limit"
            } else {
                "per_page"
            };
            url.query_pairs_mut()
                .extend_pairs([(size_name, size), ("page", number)]);
            let page = self
                .page(&url, |body| {
                    Some(
                        serde_json::from_value::<Vec<_>>(body)
                            .ok()?
                            .into_iter()
                            .map(&keep)
                            .collect(),
                    )
                })
                .await?;
            items.extend(page.items);
            if !page.has_next {
                return Ok(items);
            }
        }
        Err(Problem::new(
            Reason::TooManyItems,
            format!("the forge's list has more than {MOST_PAGES} pages"),
        ))
    }

    /// One field of what is at `url`.
    pub(crate) async fn field(&mut self, url: &Url, name: &str) -> Result<Value> {
        let mut page = self
            .page(url, |body| Some(vec![body.get(name)?.clone()]))
            .await?;
        Ok(page.items.pop().unwrap_or_default())
    }

    async fn page(
        &mut self,
        url: &Url,
        read: impl FnOnce(Value) -> Option<Vec<Value>>,
    ) -> Result<Page> {
        let answer = self.send(Method::GET, url, None).await?;
        if let (StatusCode::NOT_MODIFIED, Some((_, page))) = (answer.status, self.known.get(url)) {
            // A full page is the same when another has come to follow it.
            return Ok(Page {
                has_next: page.has_next || page.items.len() == PAGE_SIZE,
                items: page.items.clone(),
            });
        }
        let page = Page {
            items: read(body_of(&answer)?).ok_or_else(malformed)?,
            has_next: header(&answer, "link").is_some_and(|it| it.contains(r#"rel="next""#)),
        };
        if let Some(tag) = header(&answer, "etag") {
            if self.known.len() > 2 * MOST_PAGES {
                self.known.clear();
            }
            self.known
                .insert(url.clone(), (tag.to_owned(), page.clone()));
        }
        Ok(page)
    }
}

fn header<'a>(answer: &'a Answer, name: &str) -> Option<&'a str> {
    answer.headers.get(name)?.to_str().ok()
}

/// For how long the forge wants no requests, if it has refused this one for that.
fn pause(answer: &Answer) -> Option<Duration> {
    let number = |name| header(answer, name)?.parse::<i64>().ok();
    let (wait, is_used_up) = (
        number("retry-after"),
        number("x-ratelimit-remaining") == Some(0),
    );
    // GitHub's secondary limit may have no header.
    let says_so = || String::from_utf8_lossy(&answer.body).contains("rate limit");
    let is_limited = answer.status == StatusCode::TOO_MANY_REQUESTS
        || (answer.status == StatusCode::FORBIDDEN && (wait.is_some() || is_used_up || says_so()));
    let reset = number("x-ratelimit-reset")
        .filter(|_| is_used_up)
        .or(number("ratelimit-reset"));
    let seconds = wait.or(reset.map(|it| it.saturating_sub(Timestamp::now().as_second())));
    let pause = seconds.map_or(USUAL_PAUSE, |it| {
        Duration::from_secs(it.max(1).unsigned_abs())
    });
    is_limited.then_some(pause.min(LONGEST_PAUSE))
}

/// The body of an answer that says that all went well.
pub(crate) fn body_of(answer: &Answer) -> Result<Value> {
    let (reason, advice) = match answer.status {
        status if status.is_success() => {
            return serde_json::from_slice(&answer.body).map_err(|_| malformed());
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => (
            Reason::AuthenticationFailed,
            ": check the token and its rights",
        ),
        StatusCode::NOT_FOUND => (
            Reason::SourceNotFound,
            ": check the repository, and that the token may see it",
        ),
        _ => (Reason::SourceUnreachable, ""),
    };
    Err(Problem::new(
        reason,
        format!("the forge answered {}{advice}", answer.status),
    ))
}

pub(crate) fn malformed() -> Problem {
    Problem::new(
        Reason::InvalidContent,
        "the forge's answer is not as its API describes; check its type and address",
    )
}
