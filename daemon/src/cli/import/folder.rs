//! Writes the result of an import as a configuration folder.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write as _},
    os::unix::fs::PermissionsExt as _,
    path::Path,
};

use lockstep_api::RootSyncSetSpec;
use lockstep_import::{Import, Rewrite};
use lockstep_specs::ConfigFolder;

use crate::cli::{Error, output};

/// The file with the notes that belong to no object.
const NOTES: &str = "NOTES.txt";

/// Tells whether every file is up to date now.
pub(super) fn write(import: &Import, folder: &Path) -> Result<bool, Error> {
    let (mut is_whole, mut files) = (true, BTreeSet::new());
    for object in &import.objects {
        let path = folder.join(object.file_name());
        let existing =
            match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                read => Some(read.map_err(|it| {
                    Error::from(it).context(format_args!("read {}", path.display()))
                })?),
            };
        match object.rewrite(existing.as_deref()) {
            Rewrite::Keep => {}
            Rewrite::Write(text) => replace(&path, &text)?,
            Rewrite::Conflict(text) => {
                let beside = path.with_extension("yaml.new");
                replace(&beside, &text)?;
                output::error(format_args!(
                    "{} is not as an import of this object left it: merge {} into it",
                    path.display(),
                    beside.display()
                ));
                is_whole = false;
            }
        }
        files.insert(path);
    }
    let (notes, path) = (import.header(), folder.join(NOTES));
    if fs::read_to_string(&path).unwrap_or_default() != notes {
        replace(&path, &notes)?;
    }
    // Deleting a set may delete its objects, so that is left to a person.
    if let Ok(loaded) = ConfigFolder::load(folder) {
        let imported = loaded
            .specs()
            .sets
            .iter()
            .filter(|(_, it)| it.imported_from().next().is_some());
        let places = imported.filter_map(|(key, _)| loaded.place_of::<RootSyncSetSpec>(key));
        for place in places.filter(|it| !files.contains(&it.path)) {
            output::warning(format_args!(
                "{} is no part of this import: delete it if its object is gone from the source",
                place.path.display()
            ));
        }
    }
    Ok(is_whole)
}

/// A daemon that runs from the folder sees the old file or the new, never a part.
fn replace(path: &Path, text: &str) -> Result<(), Error> {
    let write = || {
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut builder = tempfile::Builder::new();
        builder.permissions(fs::Permissions::from_mode(0o666));
        let mut draft = builder.tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.persist(path).map_err(io::Error::from)
    };
    write().map_err(|it| Error::from(it).context(format_args!("write {}", path.display())))?;
    output::print_line(path.display())
}
