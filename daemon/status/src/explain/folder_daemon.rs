//! The flags by which a command finds a daemon that runs on a configuration folder.

/// A daemon that runs on a folder, as a command on its machine names it. A hub needs no flags.
#[derive(Debug, Clone)]
pub struct FolderDaemon {
    /// The folder's absolute path.
    pub config: String,
    /// Where the daemon answers.
    pub server: String,
    /// The absolute path of its token file, if it asks for one.
    pub token_file: Option<String>,
}

impl FolderDaemon {
    /// `command`, as [`super::command`] begins it, with those of the flags that its verb takes.
    pub fn addressed(&self, command: &str) -> String {
        let verb = command.split(' ').nth(1);
        let (edits, asks) = (verb != Some("history"), verb != Some("take-over"));
        let flags = [
            ("--config", edits.then_some(&self.config)),
            ("--server", asks.then_some(&self.server)),
            (
                "--api-token-file",
                self.token_file.as_ref().filter(|_| asks),
            ),
        ];
        let words = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag, value?]));
        let words = shlex::try_join(words.flatten()).unwrap_or_default();
        format!("{command} {words}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_verb_gets_the_flags_that_it_takes_and_a_path_stays_one_word() {
        let daemon = FolderDaemon {
            config: "/my fleet".into(),
            server: "127.0.0.1:8080".into(),
            token_file: Some("/token".into()),
        };
        let (folder, server) = (
            "--config '/my fleet'",
            "--server 127.0.0.1:8080 --api-token-file /token",
        );
        for (command, flags) in [
            ("lockstep sync shop", &*format!("{folder} {server}")),
            ("lockstep history shop", server),
            ("lockstep take-over shop", folder),
        ] {
            assert_eq!(daemon.addressed(command), format!("{command} {flags}"));
        }
    }
}
