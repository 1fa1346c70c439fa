//! The `git` program, in a bare repository of its own, with the user's login and signing.

use std::{
    fs,
    io::{Seek as _, Write as _},
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::{Error, Result};

/// These would lead git to the user's own checkout, as in a hook.
const CHECKOUT_VARIABLES: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

#[derive(Debug)]
pub(crate) struct Git(TempDir);

impl Git {
    pub(crate) fn init() -> Result<Self> {
        let git = Self(
            TempDir::with_prefix("lockstep-package-").map_err(Error::at(std::env::temp_dir()))?,
        );
        git.text(&["init", "--bare", "--template="])?;
        Ok(git)
    }

    /// What a command prints, without the line break at its end.
    pub(crate) fn text(&self, arguments: &[&str]) -> Result<String> {
        let output = self.run(arguments, &[])?;
        Ok(String::from_utf8_lossy(&output).trim_end().to_owned())
    }

    pub(crate) fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(Error::Git {
            command: arguments[0].to_owned(),
            message: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        })
    }

    fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut command = Command::new("git");
        for name in CHECKOUT_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_DIR", self.0.path());
        let mut run = || {
            let mut stdin = tempfile::tempfile_in(&self.0)?;
            stdin.write_all(input)?;
            stdin.rewind()?;
            command
                .args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"])
                .args(arguments)
                .stdin(stdin)
                .output()
        };
        run().map_err(Error::at("git"))
    }

    /// Merges three texts line by line. Without a `preference`, such as `--ours`, a conflict gives nothing.
    pub(crate) fn merge_lines(
        &self,
        [ours, base, theirs]: [&[u8]; 3],
        preference: Option<&str>,
    ) -> Result<Option<Vec<u8>>> {
        let mut paths = Vec::new();
        for (name, content) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let path = self.0.path().join(name);
            fs::write(&path, content).map_err(Error::at(&path))?;
            paths.push(path.to_string_lossy().into_owned());
        }
        let arguments = ["merge-file", "--stdout"].into_iter().chain(preference);
        let arguments: Vec<_> = arguments.chain(paths.iter().map(String::as_str)).collect();
        let output = self.output(&arguments, &[])?;
        Ok(output.status.success().then_some(output.stdout))
    }
}
