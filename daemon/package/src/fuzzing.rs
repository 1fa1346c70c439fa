//! The fuzzer's way to a package's files, which otherwise only a repository can feed.

use lockstep_render::yaml::Node;
use serde_json::Value;

use crate::{
    PackageName, Result,
    files::{File, Files},
    kptfile::{self, KPTFILE, Lock},
    merge,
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

/// The objects that ours, the base and theirs of one file come to. There are none where a version
/// is not all objects, or where they conflict.
pub fn merge_objects(versions: [&[u8]; 3]) -> Option<Vec<Value>> {
    let nodes = merge::objects_of_file(versions.map(File::plain).each_ref())?;
    Some(nodes.iter().map(Node::to_json).collect())
}
