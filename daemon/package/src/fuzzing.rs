//! The fuzzer's way to a package's Kptfile, which otherwise only a repository can feed.

use crate::{
    PackageName, Result,
    files::{File, Files},
    kptfile::{self, KPTFILE, Lock},
};

/// Clones a package with this Kptfile from where that says it is from. Tells whether the clone's
/// Kptfile names the same origin.
pub fn clone_keeps_origin(kptfile: &[u8], name: &PackageName) -> Result<bool> {
    let files = Files::from([(KPTFILE.to_owned(), File::plain(kptfile))]);
    let Some(lock) = Lock::of(&files)? else {
        return Ok(true);
    };
    let lock = lock.redirected(&files)?;
    let clone = kptfile::adopt(files, name, &lock)?;
    Ok(Lock::of(&clone).is_ok_and(|found| found == Some(lock)))
}
