//! Headless Chromium, driven over the pipe that it offers for the `DevTools` protocol.

use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::Arc,
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::timeout};

use crate::{DEADLINE, Folder, wait::Patience, watchdog::Watchdog};

const NAMES: &[&str] = &[
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
];
const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-dev-shm-usage",
    "--no-first-run",
    // It reaches nothing but the servers of the test.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--ignore-certificate-errors",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// A browser with one tab and an empty profile. It is killed when dropped.
#[derive(Debug)]
pub struct Browser {
    child: Child,
    input: ChildStdin,
    replies: mpsc::Receiver<Value>,
    events: Arc<Mutex<Vec<Value>>>,
    session: Option<Value>,
    _watchdog: Watchdog,
    folder: Folder,
}

/// `LOCKSTEP_BROWSER`, or what `make tools` unpacked, or a Chromium on `PATH`.
fn program() -> PathBuf {
    let unpacked = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/browser/chromium");
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = NAMES
        .iter()
        .flat_map(|name| env::split_paths(&path).map(move |it| it.join(name)));
    let found = || {
        [unpacked]
            .into_iter()
            .chain(installed)
            .find(|program| program.is_file())
    };
    let program = env::var_os("LOCKSTEP_BROWSER")
        .map(PathBuf::from)
        .or_else(found);
    program.expect("there is no Chromium: run `make tools`, or set LOCKSTEP_BROWSER")
}

impl Browser {
    /// Starts it with a window of 1280 by 800.
    pub async fn start() -> Self {
        let folder = Folder::create();
        let mut command = Command::new("/bin/sh");
        command
            // Chromium speaks the protocol on descriptors 3 and 4.
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#, "browser"])
            .arg(program())
            .args(FLAGS)
            .args(
                rustix::process::geteuid()
                    .is_root()
                    .then_some("--no-sandbox"),
            )
            .arg(format!(
                "--user-data-dir={}",
                folder.join("profile").display()
            ))
            .env("HOME", folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.join("log")).expect("create a log file"));
        let (mut child, watchdog) = Watchdog::guard(&mut command);
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .expect("both are piped");
        let ((sender, replies), events) = (mpsc::channel(1), Arc::<Mutex<_>>::default());
        let log = events.clone();
        thread::spawn(move || listen(output, &sender, &log));

        let mut browser = Self {
            child,
            input,
            replies,
            events,
            session: None,
            _watchdog: watchdog,
            folder,
        };
        let tab = browser
            .call("Target.createTarget", json!({"url": "about:blank"}))
            .await;
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session =
            Some(browser.call("Target.attachToTarget", attach).await["sessionId"].take());
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({})).await;
        }
        browser
            .call(
                "Emulation.setFocusEmulationEnabled",
                json!({"enabled": true}),
            )
            .await;
        browser.resize(1280, 800).await;
        browser
    }

    /// Goes to `url`, and waits until it has loaded.
    pub async fn open(&mut self, url: &str) {
        self.eval("window.isLeft = true").await;
        self.call("Page.navigate", json!({"url": url})).await;
        self.wait_until("!window.isLeft && document.readyState === 'complete'")
            .await;
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    pub async fn eval(&mut self, expression: &str) -> Value {
        let value = self.try_eval(expression).await;
        value.unwrap_or_else(|error| panic!("{expression}: {error}"))
    }

    /// Waits until a JavaScript expression is truthy.
    pub async fn wait_until(&mut self, expression: &str) {
        let mut patience = Patience::new(expression);
        // It fails, too, while one page gives way to the next.
        while self.try_eval(&format!("!!({expression})")).await != Ok(json!(true)) {
            let page = self.try_eval("document.body.innerText").await;
            patience.pause(&format!("{page:?}")).await;
        }
    }

    /// Waits until the page has loaded and shows `text`.
    pub async fn wait_for_text(&mut self, text: &str) {
        let shows = format!("document.body.innerText.includes({})", json!(text));
        self.wait_until(&format!("document.readyState === 'complete' && {shows}"))
            .await;
    }

    /// Waits for a link or a button with this `label`, clicks it, and waits for the next page.
    pub async fn follow(&mut self, label: &str) {
        let find = format!(
            "[...document.querySelectorAll('a, button')].find(it => it.innerText === {})",
            json!(label)
        );
        self.wait_until(&format!("document.readyState === 'complete' && {find}"))
            .await;
        self.eval(&format!("window.isLeft = true; {find}.click()"))
            .await;
        self.wait_until("!window.isLeft && document.readyState === 'complete'")
            .await;
    }

    /// The text that the page shows.
    pub async fn text(&mut self) -> String {
        let text = self.eval("document.body.innerText").await;
        text.as_str().unwrap_or_default().to_owned()
    }

    /// Presses a key, named as in `KeyboardEvent.key`.
    pub async fn press(&mut self, key: &str) {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            _ if key.chars().count() == 1 => (key, 0),
            _ => ("", 0),
        };
        for r#type in ["keyDown", "keyUp"] {
            let event =
                json!({"type": r#type, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Types into the field that has the focus.
    pub async fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text})).await;
    }

    /// Changes the size of the window.
    pub async fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size).await;
    }

    /// Has the system prefer `light` or `dark`.
    pub async fn prefer(&mut self, scheme: &str) {
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", media).await;
    }

    /// Saves the whole page as `NAME.png` in the folder that `LOCKSTEP_SCREENSHOTS` names, if any.
    pub async fn screenshot(&mut self, name: &str) {
        let Some(folder) = env::var_os("LOCKSTEP_SCREENSHOTS") else {
            return;
        };
        let image = self
            .call(
                "Page.captureScreenshot",
                json!({"captureBeyondViewport": true}),
            )
            .await;
        let image = BASE64_STANDARD.decode(image["data"].as_str().unwrap_or_default());
        let path = Path::new(&folder).join(format!("{name}.png"));
        fs::write(path, image.expect("an image comes as base64")).expect("save a screenshot");
    }

    /// The URL of every request so far.
    pub fn requests(&self) -> Vec<String> {
        let events = self.events.lock();
        let sent = events
            .iter()
            .filter(|event| event["method"] == "Network.requestWillBeSent");
        sent.filter_map(|event| event["params"]["request"]["url"].as_str())
            .map(str::to_owned)
            .collect()
    }

    /// Every uncaught exception, failed request and breach of a page's policy so far.
    pub fn errors(&self) -> Vec<String> {
        let is_error = |event: &&Value| {
            event["method"] == "Runtime.exceptionThrown"
                || event["params"]["entry"]["level"] == "error"
        };
        self.events
            .lock()
            .iter()
            .filter(is_error)
            .map(Value::to_string)
            .collect()
    }

    async fn try_eval(&mut self, expression: &str) -> Result<Value, Value> {
        let parameters =
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.try_call("Runtime.evaluate", parameters).await?;
        match reply["exceptionDetails"].take() {
            Value::Null => Ok(reply["result"]["value"].take()),
            exception => Err(exception),
        }
    }

    async fn call(&mut self, method: &str, parameters: Value) -> Value {
        let reply = self.try_call(method, parameters).await;
        reply.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    async fn try_call(&mut self, method: &str, parameters: Value) -> Result<Value, Value> {
        // One call is under way at a time, so its reply needs no id of its own.
        let mut call = json!({"id": 1, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        let sent = self.input.write_all(format!("{call}\0").as_bytes());
        let (Ok(()), Ok(Some(mut reply))) = (sent, timeout(DEADLINE, self.replies.recv()).await)
        else {
            let log = fs::read_to_string(self.folder.join("log")).unwrap_or_default();
            panic!("the browser did not answer {method}:\n{log}");
        };
        match reply["error"].take() {
            Value::Null => Ok(reply["result"].take()),
            error => Err(error),
        }
    }
}

fn listen(output: ChildStdout, replies: &mpsc::Sender<Value>, events: &Mutex<Vec<Value>>) {
    let messages = BufReader::new(output).split(0).map_while(Result::ok);
    for message in messages.filter_map(|bytes| serde_json::from_slice::<Value>(&bytes).ok()) {
        if message.get("id").is_none() {
            events.lock().push(message);
        } else if replies.blocking_send(message).is_err() {
            break;
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
