//! The dashboard as people reach it: under a path, behind a TLS proxy, and with a real OpenID provider.

use lockstep_testbed::{Browser, Daemon, Launch, OidcProvider, TlsProxy};
use serde_json::json;

pub const DESKTOP: u32 = 1280;
pub const PHONE: u32 = 360;

pub struct Portal {
    pub url: String,
    pub proxy: TlsProxy,
    pub provider: OidcProvider,
}

impl Portal {
    pub async fn start() -> Self {
        let proxy = TlsProxy::start();
        let url = format!("{}/ops/lockstep", proxy.url());
        let provider = OidcProvider::start(&url).await;
        Self {
            url,
            proxy,
            provider,
        }
    }

    /// Starts a daemon behind it.
    pub async fn serve(&self, launch: Launch) -> Daemon {
        let daemon = self.provider.configure(launch).start().await;
        self.proxy.route_to(daemon.url());
        daemon
    }

    /// A new browser of this width, in which `user` has asked for `page` and signed in.
    pub async fn visit(&self, user: &str, page: &str, width: u32) -> Browser {
        let mut browser = Browser::start().await;
        browser.resize(width, 800).await;
        self.open(&mut browser, page).await;
        browser.follow("Sign in with your account").await;
        browser
            .wait_until("document.activeElement.id === 'user'")
            .await;
        browser.write(user).await;
        browser.press("Enter").await;
        let is_back = format!(
            "location.href.startsWith({}) && document.readyState === 'complete'",
            json!(self.url)
        );
        browser.wait_until(&is_back).await;
        browser
    }

    pub async fn open(&self, browser: &mut Browser, page: &str) {
        browser.open(&format!("{}{page}", self.url)).await;
    }

    /// The status and the body of the answer to a request from the page that `browser` shows.
    pub async fn fetch(&self, browser: &mut Browser, method: &str, page: &str) -> (u64, String) {
        let body = if method == "POST" {
            ", body: new URLSearchParams()"
        } else {
            ""
        };
        let url = json!(format!("{}{page}", self.url));
        let call = format!(
            "fetch({url}, {{method: '{method}'{body}}}).then(async it => [it.status, await it.text()])"
        );
        serde_json::from_value(browser.eval(&call).await).expect("a status and a text")
    }
}

/// Checks that the page has each of `shown` and none of `hidden`, and that it fits its window. It is kept as the
/// picture `name`.
pub async fn expect_page(browser: &mut Browser, name: &str, shown: &[&str], hidden: &[&str]) {
    let (text, html) = (
        browser.text().await,
        browser.eval("document.body.innerHTML").await.to_string(),
    );
    let width = browser.eval("innerWidth").await;
    browser.screenshot(&format!("{name}-{width}")).await;
    for wanted in shown {
        assert!(text.contains(wanted), "{wanted} is not in:\n{text}");
    }
    for unwanted in hidden {
        assert!(!html.contains(unwanted), "{unwanted} is in:\n{html}");
    }
    let overflows = "document.documentElement.scrollWidth > document.documentElement.clientWidth";
    assert_eq!(browser.eval(overflows).await, false, "{name}");
}
