//! Runs a program on a repository's data, within limits and apart from our own environment.

use std::{
    env, fs, io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::sleep,
};

/// The most of a program's log that is kept.
const LOG_BYTES: u64 = 64 << 10;
/// In this time, a program can fill a few tens of MiB.
const MEMORY_POLL: Duration = Duration::from_millis(20);

/// What one run of a program may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Its time from start to end.
    pub time: Duration,
    /// The bytes of its standard output.
    pub output: usize,
}

pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    pub(crate) output: Vec<u8>,
    pub(crate) log: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("was stopped at the time limit of {0:?}")]
    TimedOut(Duration),
    #[error("was stopped at the output limit of {0} bytes")]
    TooMuchOutput(usize),
    #[error("needs more than the limit of {} MiB of memory", .0 >> 20)]
    TooMuchMemory(u64),
}

/// A command that works and lives in `folder`, and inherits no variable but `PATH`.
pub(crate) fn isolated(program: &Path, folder: &Path) -> io::Result<Command> {
    // A relative path is meant from where we are, and not from `folder`.
    let is_bare_name = program.components().count() == 1;
    let mut command = Command::new(if is_bare_name {
        program.into()
    } else {
        std::path::absolute(program)?
    });
    command
        .env_clear()
        .envs(env::var_os("PATH").map(|path| ("PATH", path)));
    command
        .env("HOME", folder)
        .env("TMPDIR", folder)
        .current_dir(folder);
    Ok(command)
}

/// Runs `command` to its end. The program and all that it started end with this future. On Linux it
/// gets no more than `memory` bytes, from before it has its input.
pub(crate) async fn run(
    mut command: Command,
    input: &[u8],
    limits: Limits,
    memory: Option<u64>,
) -> Result<Finished, Failure> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let _group = pid.map(KillGroupOnDrop);
    if let Some((pid, bytes)) = pid.zip(memory) {
        limit_memory(pid, bytes);
    }
    let pipes = child
        .stdin
        .take()
        .zip(child.stdout.take())
        .zip(child.stderr.take());
    let ((mut stdin, stdout), mut stderr) = pipes.expect("all three were piped");

    let feed = async move {
        // A program may end without reading its input. Its exit status says whether that is bad.
        let _ = stdin.write_all(input).await;
        Ok(())
    };
    let output = async {
        let mut output = Vec::new();
        stdout
            .take(limits.output as u64 + 1)
            .read_to_end(&mut output)
            .await?;
        if output.len() > limits.output {
            Err(Failure::TooMuchOutput(limits.output))
        } else {
            Ok(output)
        }
    };
    let log = async {
        let mut log = Vec::new();
        (&mut stderr).take(LOG_BYTES).read_to_end(&mut log).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
        Ok(String::from_utf8_lossy(&log).trim().to_owned())
    };
    let whole = async {
        let ((), output, log) = tokio::try_join!(feed, output, log)?;
        Ok(Finished {
            status: child.wait().await?,
            output,
            log,
        })
    };
    tokio::select! {
        finished = whole => finished,
        () = sleep(limits.time) => Err(Failure::TimedOut(limits.time)),
        Some(limit) = outgrown(pid.zip(memory)) => Err(Failure::TooMuchMemory(limit)),
    }
}

/// Returns the limit once the program is past it. The kernel lets one mapping of any size pass if it
/// takes the place of reserved addresses, which is how Go's heap grows.
async fn outgrown(limited: Option<(Pid, u64)>) -> Option<u64> {
    let (pid, limit) = limited?;
    loop {
        sleep(MEMORY_POLL).await;
        let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_pid())).ok()?;
        let line = status.lines().find_map(|it| it.strip_prefix("VmData:"))?;
        let kibibytes: u64 = line.trim_end_matches("kB").trim().parse().ok()?;
        if kibibytes << 10 > limit {
            return Some(limit);
        }
    }
}

/// Waits for `runs` on a build's own thread.
pub(crate) fn block_on(
    runs: impl Future<Output = Result<Finished, Failure>>,
) -> Result<Finished, Failure> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(runs)
}

#[cfg(target_os = "linux")]
fn limit_memory(pid: Pid, bytes: u64) {
    use rustix::process::{Resource, Rlimit, prlimit};
    let (current, maximum) = (Some(bytes), Some(bytes));
    // It fails for a program that has ended, or whose limit is lower already.
    let _ = prlimit(Some(pid), Resource::Data, Rlimit { current, maximum });
}

#[cfg(not(target_os = "linux"))]
fn limit_memory(_: Pid, _: u64) {}

struct KillGroupOnDrop(Pid);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        // The usual answer is that the group is gone already.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
