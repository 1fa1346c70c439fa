//! A daemon's own clock, which a test can set. It needs glibc.

use std::{fs, os::unix::fs::symlink, process::Command, sync::LazyLock};

use crate::{Folder, Launch};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/clock.rs");
const LIBRARY: &str = "libclock.so";
const LINK: &str = "offset";

/// Cargo builds no library that nothing links to.
static BUILT: LazyLock<Folder> = LazyLock::new(|| {
    let folder = Folder::create();
    let mut rustc = Command::new("rustc");
    rustc.args([SOURCE, "--edition=2024", "--crate-type=cdylib", "-o"]);
    let status = rustc.arg(folder.join(LIBRARY)).status().expect("run rustc");
    assert!(status.success(), "{SOURCE} does not compile");
    folder
});

/// The time of day as some daemons see it. Their monotonic clock stays as it is.
#[derive(Debug)]
pub struct Clock {
    folder: Folder,
    hours_ahead: i64,
}

impl Clock {
    /// One that is right until it jumps.
    pub fn start() -> Self {
        Self {
            folder: Folder::create(),
            hours_ahead: 0,
        }
    }

    /// Has the daemon of `launch` go by it.
    pub fn govern(&self, launch: Launch) -> Launch {
        launch
            .env("LD_PRELOAD", BUILT.join(LIBRARY))
            .env("CLOCK_OFFSET_LINK", self.folder.join(LINK))
    }

    /// Sets it ahead, or back.
    pub fn jump(&mut self, hours: i64) {
        self.hours_ahead += hours;
        let draft = self.folder.join("draft");
        symlink((self.hours_ahead * 3600).to_string(), &draft)
            .and_then(|()| fs::rename(&draft, self.folder.join(LINK)))
            .expect("set the clock");
    }
}
