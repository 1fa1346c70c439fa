//! What can happen to the daemon's disk.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{FileExt, PermissionsExt},
    path::Path,
};

use fastrand::Rng;

use crate::{Daemon, Launch, Run};

/// What the daemon's errors say while its disk is [full](set_full).
pub(super) const NO_ROOM: &str = "write to the cache: File too large";

/// Without this, a write beyond the limit would end the daemon rather than fail.
pub(super) fn fillable(launch: Launch) -> Launch {
    launch.through(&["/bin/sh", "-c", r#"trap '' XFSZ; exec "$0" "$@""#])
}

/// Has writes to files stop short and then fail, those to the log included. A limit on the size of
/// files stands in for a full file system, which only root could mount.
pub(super) async fn set_full(daemon: &Daemon, full: bool) {
    let limit = if full { "64" } else { "unlimited" };
    let arguments = [
        format!("--pid={}", daemon.process().id()),
        format!("--fsize={limit}:"),
    ];
    Run::program("prlimit").args(arguments).succeed().await;
}

/// Damages some of the files in the cache, and returns how many.
pub(super) fn corrupt(daemon: &Daemon, rng: &mut Rng) -> usize {
    let mut files = daemon.cached_files();
    rng.shuffle(&mut files);
    files.truncate(rng.usize(..=files.len()).max(1));
    // The daemon is at work, so a file may be gone by now.
    files
        .iter()
        .filter(|path| damage(path, rng).is_ok())
        .count()
}

fn damage(path: &Path, rng: &mut Rng) -> io::Result<()> {
    let content = fs::read(path)?;
    match rng.u8(..4) {
        0 => fs::remove_file(path),
        // As a crash leaves it. Shortening the very file would pull it from under a memory map.
        1 => fs::remove_file(path)
            .and_then(|()| fs::write(path, &content[..rng.usize(..=content.len() / 2)])),
        _ => {
            let mut noise = vec![0; rng.usize(1..=64)];
            rng.fill(&mut noise);
            let offset = rng.usize(..=content.len().saturating_sub(noise.len()));
            fs::set_permissions(path, Permissions::from_mode(0o600))?;
            File::options()
                .write(true)
                .open(path)?
                .write_all_at(&noise, offset as u64)
        }
    }
}
