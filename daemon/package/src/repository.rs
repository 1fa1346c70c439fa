//! A remote's refs and commits as they were when it was opened, and conditional pushes to it.

use std::{collections::BTreeMap, path::Path};

use lockstep_fetch::redact_url;
use serde_json::{Value, json};

use crate::{
    Error, PackageName, Result, Workspace,
    files::{Admission, File, Files},
    git::Git,
    name::TAGS,
};

/// Starts the line of a commit message in which Porch notes what the commit belongs to.
const ANNOTATION: &str = "kpt:";

/// Where packages are kept.
#[derive(Debug, Clone)]
pub struct Location {
    /// The repository's URL, or its folder.
    pub url: String,
    /// The branch that holds what is published; by default the remote's own default.
    pub branch: Option<String>,
}

/// What a remote had of one package, or of all, when it was opened.
#[derive(Debug)]
pub struct Repository {
    pub(crate) git: Git,
    url: String,
    /// The ref of the branch that holds what is published.
    pub(crate) main: String,
    /// The commit of each ref.
    pub(crate) refs: BTreeMap<String, String>,
}

/// `url` as it can be given to a program, and written into a Kptfile.
pub(crate) fn public_url(url: &str) -> Result<String> {
    let login = url
        .split_once("://")
        .and_then(|(_, rest)| rest.rsplit_once('@'));
    if login.is_some_and(|(login, _)| login.contains(':')) {
        let message = format!(
            "{} holds a password: leave that to a credential helper",
            redact_url(url)
        );
        return Err(Error::Invalid(message));
    }
    let folder = Path::new(url).canonicalize().ok();
    Ok(folder.map_or(url.to_owned(), |it| it.to_string_lossy().into_owned()))
}

impl Repository {
    /// Fetches the main branch, with the drafts, proposals and revisions of `package` or of all.
    pub fn open(location: &Location, package: Option<&PackageName>) -> Result<Self> {
        let (git, url) = (Git::init()?, public_url(&location.url)?);
        let heads = git.text(&["ls-remote", "--symref", "--", &url, "HEAD", "refs/heads/*"])?;
        let default = || {
            heads
                .lines()
                .find_map(|it| it.strip_prefix("ref: ")?.strip_suffix("\tHEAD"))
        };
        let main = match &location.branch {
            Some(branch) => format!("refs/heads/{branch}"),
            None => default().unwrap_or("refs/heads/main").to_owned(),
        };
        let has_main = heads.lines().any(|it| it.split('\t').nth(1) == Some(&main));
        if !has_main && !heads.is_empty() {
            return Err(Error::Invalid(format!(
                "the repository has no {main}: name its main branch with --branch"
            )));
        }
        if Workspace::of_branch(&main).is_some() {
            return Err(Error::Invalid(format!(
                "{main} is a workspace: name the main branch with --branch"
            )));
        }
        let below = package.map(|it| format!("{it}/")).unwrap_or_default();
        let patterns =
            ["refs/heads/drafts/", "refs/heads/proposed/", TAGS].map(|it| format!("{it}{below}*"));
        let wanted = patterns.iter().chain(has_main.then_some(&main));
        let wanted: Vec<_> = wanted.map(|it| format!("+{it}:{it}")).collect();
        if !heads.is_empty() {
            let fetch = ["fetch", "--quiet", "--no-tags", "--", &url].into_iter();
            git.text(
                &fetch
                    .chain(wanted.iter().map(String::as_str))
                    .collect::<Vec<_>>(),
            )?;
        }
        let listed = git.text(&[
            "for-each-ref",
            "--format=%(refname) %(objectname) %(*objectname)",
        ])?;
        let refs = listed.lines().filter_map(|line| {
            let mut words = line.split_whitespace().map(str::to_owned);
            words.next().zip(words.next_back())
        });
        let refs = refs.collect();
        Ok(Self {
            git,
            url,
            main,
            refs,
        })
    }

    pub(crate) fn commit_of(&self, reference: &str) -> Option<&str> {
        self.refs.get(reference).map(String::as_str)
    }

    /// The number and the commit of each published revision of `package`.
    pub(crate) fn published(&self, package: &PackageName) -> BTreeMap<u64, &str> {
        let tags = self
            .refs
            .iter()
            .filter_map(|(name, commit)| Some((PackageName::of_tag(name)?, &**commit)));
        let own = tags.filter(|((it, _), _)| it == package);
        own.map(|((_, number), commit)| (number, commit)).collect()
    }

    /// The workspace in which `commit` of `package` was made, if its message says.
    pub(crate) fn workspace_of(
        &self,
        commit: &str,
        package: &PackageName,
    ) -> Result<Option<String>> {
        let message = self.git.text(&["cat-file", "commit", commit])?;
        let notes = message
            .lines()
            .filter_map(|it| it.trim().strip_prefix(ANNOTATION));
        let mut notes = notes.filter_map(|it| serde_json::from_str::<Value>(it).ok());
        let own = notes.find(|it| it["package"] == json!(package));
        Ok(own.and_then(|it| Some(it["workspaceName"].as_str()?.to_owned())))
    }

    /// The id of the folder of `package` in `commit`, if that has one.
    pub(crate) fn tree(
        &self,
        commit: Option<&str>,
        package: &PackageName,
    ) -> Result<Option<String>> {
        let Some(commit) = commit else {
            return Ok(None);
        };
        let entry = self
            .git
            .text(&["ls-tree", commit, "--", &package.to_string()])?;
        match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [_, "tree", id, ..] => Ok(Some(id.to_owned())),
            _ => Err(Error::Refused(format!(
                "{package} is no folder in the repository"
            ))),
        }
    }

    /// The files of `package` in `commit`.
    pub(crate) fn files(&self, commit: Option<&str>, package: &PackageName) -> Result<Files> {
        let tree = self.tree(commit, package)?;
        tree.map_or(Ok(Files::new()), |it| self.files_in(&it))
    }

    pub(crate) fn files_in(&self, tree: &str) -> Result<Files> {
        let listing = self.git.run(&["ls-tree", "-r", "-l", "-z", tree], &[])?;
        let listing = String::from_utf8(listing)
            .map_err(|_| Error::Invalid("a file's name in the package is not UTF-8".into()))?;
        let (mut entries, mut ids, mut admission) =
            (Vec::new(), String::new(), Admission::default());
        for (about, path) in listing.split('\0').filter_map(|it| it.split_once('\t')) {
            let about: Vec<_> = about.split_whitespace().collect();
            let size = about[3]
                .parse::<usize>()
                .ok()
                .filter(|_| about[0].starts_with("100"));
            admission.admit(path, size.map(|it| it as u64))?;
            entries.push((path, size.unwrap_or_default(), about[0] == "100755"));
            ids.extend([about[2], "\n"]);
        }
        // Each comes between two line breaks.
        let contents = self.git.run(&["cat-file", "--batch="], ids.as_bytes())?;
        let mut start = 1;
        let files = entries.into_iter().map(|(path, size, is_executable)| {
            let content = contents[start..][..size].to_vec();
            start += size + 2;
            (
                path.to_owned(),
                File {
                    content,
                    is_executable,
                },
            )
        });
        Ok(files.collect())
    }

    /// Stores a tree that is as that of `parent`, but has `files` as the package, and returns a name for it.
    pub(crate) fn stage(
        &self,
        parent: Option<&str>,
        package: &PackageName,
        files: &Files,
    ) -> Result<String> {
        const STAGE: &str = "refs/stage";
        let from = parent.map(|it| format!("from {it}\n")).unwrap_or_default();
        let head = format!(
            "reset {STAGE}\ncommit {STAGE}\ncommitter <> 0 +0000\ndata 0\n{from}D {package}\n"
        );
        let mut stream = head.into_bytes();
        for (
            path,
            File {
                content,
                is_executable,
            },
        ) in files
        {
            let path = path
                .replace('\\', r"\\")
                .replace('"', r#"\""#)
                .replace('\n', r"\n");
            let mode = if *is_executable { 755 } else { 644 };
            stream.extend(
                format!(
                    "M {mode} inline \"{package}/{path}\"\ndata {}\n",
                    content.len()
                )
                .bytes(),
            );
            stream.extend(content);
        }
        self.git
            .run(&["fast-import", "--quiet", "--force"], &stream)?;
        Ok(format!("{STAGE}^{{tree}}"))
    }

    /// Makes a commit that is as its first parent, but has `files` as the package. It is not pushed yet.
    pub(crate) fn commit(
        &self,
        parents: &[&str],
        workspace: &Workspace,
        files: &Files,
        (subject, number): (&str, Option<u64>),
    ) -> Result<String> {
        let package = &workspace.package;
        let tree = self.stage(parents.first().copied(), package, files)?;
        let mut note = json!({"package": package, "workspaceName": workspace.name});
        if let Some(number) = number {
            note["revision"] = format!("v{number}").into();
        }
        let message = format!("{subject}\n\n{ANNOTATION}{note}");
        let mut arguments = vec!["commit-tree", &tree, "-m", &message];
        arguments.extend(parents.iter().flat_map(|it| ["-p", it]));
        let signs =
            self.git
                .text(&["config", "--type=bool", "--default=false", "commit.gpgSign"])?;
        arguments.extend((signs == "true").then_some("-S"));
        self.git.text(&arguments)
    }

    /// Moves each ref to its commit, or deletes it: all of them if none has moved since the opening, else none.
    pub(crate) fn push(&self, changes: &[(&str, Option<&str>)]) -> Result<()> {
        let known = |name: &str| self.commit_of(name).unwrap_or_default();
        let leases = changes
            .iter()
            .map(|(name, _)| format!("--force-with-lease={name}:{}", known(name)));
        let moves = changes
            .iter()
            .map(|(name, to)| format!("{}:{name}", to.unwrap_or_default()));
        let rest: Vec<_> = leases
            .chain(["--".into(), self.url.clone()])
            .chain(moves)
            .collect();
        let push = ["push", "--quiet", "--atomic", "--no-follow-tags"].into_iter();
        let Err(error) = self.git.text(
            &push
                .chain(rest.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        ) else {
            return Ok(());
        };
        // Each server has its own words for a race.
        let Ok(listed) = self.git.text(&["ls-remote", "--", &self.url]) else {
            return Err(error);
        };
        let now: BTreeMap<_, _> = listed
            .lines()
            .filter_map(|it| it.split_once('\t'))
            .map(|(id, name)| (name, id))
            .collect();
        let other = changes
            .iter()
            .find(|(name, _)| now.get(name).copied() != self.commit_of(name));
        Err(other.map_or(error, |(name, _)| Error::Moved((*name).to_owned())))
    }

    /// Gives a branch another name, which is free.
    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<()> {
        if self.commit_of(to).is_some() {
            return Err(Error::Refused(format!(
                "both {from} and {to} exist: delete one with git"
            )));
        }
        self.push(&[(to, self.commit_of(from)), (from, None)])
    }

    /// Whether the main branch has changed `package` since `commit` left it.
    pub(crate) fn is_outdated(&self, commit: &str, package: &PackageName) -> Result<bool> {
        let now = self.tree(self.commit_of(&self.main), package)?;
        Ok(now != self.tree(self.fork_point(commit).as_deref(), package)?)
    }

    /// The last commit of the main branch that `commit` has.
    pub(crate) fn fork_point(&self, commit: &str) -> Option<String> {
        self.git
            .text(&["merge-base", self.commit_of(&self.main)?, commit])
            .ok()
    }
}
