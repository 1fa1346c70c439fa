//! What kind of folder this is, and the search for the files of one that holds manifests.

use crate::{
    ContentId, Conventions, Entry, Error, Reason, Result, TreePath,
    context::Context,
    ignore_rules::{self, IgnoreRules},
    jsonnet,
    source_ignore::{self, SourceIgnore},
    tree::Files,
    unreadable,
};

/// The tool that a folder is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Kustomization,
    Chart,
    Package,
    Plain,
}

/// The files that show a folder's format, in order of precedence.
const MARKER_FILES: [(&str, Format); 5] = [
    ("kustomization.yaml", Format::Kustomization),
    ("kustomization.yml", Format::Kustomization),
    ("Kustomization", Format::Kustomization),
    ("Chart.yaml", Format::Chart),
    ("Kptfile", Format::Package),
];
const PACKAGE_IGNORE: &str = ".krmignore";
const DOCUMENTS_AND_SCRIPTS: [&str; 11] = [
    "adoc", "html", "jpg", "md", "pdf", "png", "py", "rst", "sh", "svg", "txt",
];

impl Format {
    pub(crate) fn of(files: &Files, folder: &TreePath) -> Result<Self> {
        for (name, format) in MARKER_FILES {
            if files.is_file(&folder.join(name)?)? {
                return Ok(format);
            }
        }
        Ok(Self::Plain)
    }
}

/// One result of [`search`].
pub(crate) enum Found {
    /// A YAML, JSON or Jsonnet file.
    File(TreePath, ContentId),
    /// A subfolder that is written for a tool. It was not entered.
    Folder(TreePath, Format),
}

/// The files of manifests in and below `folder`, in the order of their names.
pub(crate) fn search(context: &Context, folder: &TreePath) -> Result<Vec<Found>> {
    Search {
        context,
        in_package: false,
        found: Vec::new(),
    }
    .start(folder)
}

/// Like [`search`] in a kpt package, which stops only at subpackages and also has `.krmignore`.
pub(crate) fn search_package(context: &Context, folder: &TreePath) -> Result<Vec<Found>> {
    Search {
        context,
        in_package: true,
        found: Vec::new(),
    }
    .start(folder)
}

struct Search<'a> {
    context: &'a Context<'a>,
    in_package: bool,
    found: Vec<Found>,
}

/// What is passed over in one folder.
struct Ignored {
    own: IgnoreRules,
    flux: SourceIgnore,
}

impl Search<'_> {
    fn start(mut self, folder: &TreePath) -> Result<Vec<Found>> {
        let above = Ignored {
            own: IgnoreRules::above(&self.context.source, folder)?,
            flux: SourceIgnore::above(self.context, folder)?,
        };
        self.enter(folder, &above)?;
        Ok(self.found)
    }

    fn enter(&mut self, folder: &TreePath, above: &Ignored) -> Result<()> {
        let files = &self.context.source;
        let mut own = above.own.with(files, folder, ignore_rules::FILE_NAME)?;
        if self.in_package {
            own = own.with(files, folder, PACKAGE_IGNORE)?;
        }
        let flux = above.flux.with(self.context, folder)?;
        self.walk(folder, &Ignored { own, flux })
    }

    fn walk(&mut self, folder: &TreePath, ignored: &Ignored) -> Result<()> {
        let Context {
            source: files,
            spec,
            ..
        } = self.context;
        let is_flux = spec.conventions == Conventions::Flux;
        let filter = if is_flux {
            is_read_by_flux
        } else {
            may_hold_manifests
        };
        for (path, entry) in files.list(folder, filter)? {
            let may_be_folder = !matches!(entry, Entry::File(_));
            if spec.exclude.contains(&path) || ignored.own.matches(&path, may_be_folder) {
                continue;
            }
            let is_ignored = ignored.flux.matches(&path, may_be_folder);
            match entry {
                // For most folders, one look saves asking for each of those files.
                Entry::Folder if files.list(&path, is_marker_or_ignore_file)?.is_empty() => {
                    self.walk(&path, ignored)?;
                }
                Entry::Folder => match self.format(&path)? {
                    format if is_ignored || format == Format::Plain => {
                        self.enter(&path, ignored)?;
                    }
                    _ if spec.conventions == Conventions::ArgoCd => self.enter(&path, ignored)?,
                    Format::Chart | Format::Package if is_flux => self.enter(&path, ignored)?,
                    format => self.found.push(Found::Folder(path, format)),
                },
                _ if is_ignored => {}
                Entry::File(id) if self.reads(path.name()) => {
                    self.found.push(Found::File(path, id));
                }
                Entry::File(_) => unreadable::check_file(files, &path)?,
                Entry::Unusable(why) => return Err(Error::new(Reason::InvalidPath, why)),
            }
        }
        Ok(())
    }

    fn reads(&self, name: &str) -> bool {
        is_manifest_name(name) || (!self.in_package && jsonnet::is_program(name))
    }

    fn format(&self, folder: &TreePath) -> Result<Format> {
        let files = &self.context.source;
        if !self.in_package {
            return Format::of(files, folder);
        }
        Ok(if files.is_file(&folder.join("Kptfile")?)? {
            Format::Package
        } else {
            Format::Plain
        })
    }
}

fn is_marker_or_ignore_file(name: &str, _: &Entry) -> bool {
    [
        ignore_rules::FILE_NAME,
        source_ignore::FILE_NAME,
        PACKAGE_IGNORE,
    ]
    .contains(&name)
        || MARKER_FILES.iter().any(|(marker, _)| *marker == name)
}

fn may_hold_manifests(name: &str, entry: &Entry) -> bool {
    // macOS and Emacs leave such files beside the real ones.
    if name.starts_with("._") || name.starts_with(".#") {
        return false;
    }
    match entry {
        Entry::File(_) => is_manifest_name(name) || unreadable::is_other_format(name),
        Entry::Folder => !name.starts_with('.'),
        // A broken link may have been a folder of manifests, also with a name such as `v1.2`.
        Entry::Unusable(_) => {
            is_manifest_name(name)
                || !(name.starts_with('.') || has_extension(name, &DOCUMENTS_AND_SCRIPTS))
        }
    }
}

fn is_read_by_flux(name: &str, entry: &Entry) -> bool {
    match entry {
        Entry::Folder => name != ".git",
        _ => matches!(name.rsplit_once('.'), Some((_, "yaml" | "yml"))),
    }
}

fn is_manifest_name(name: &str) -> bool {
    has_extension(name, &["yaml", "yml", "json"])
}

fn has_extension(name: &str, known: &[&str]) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    known
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}
