//! Writing to the terminal or a pipe, which may close at any time.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstyle::AnsiColor;

use super::Error;

/// Writes a result to stdout as it is. Colours are dropped where they are not wanted.
///
/// A reader that has gone, as `head` does, is no error: the command finishes its work and ends
/// with its own exit code.
pub fn print(text: impl Display) -> Result<(), Error> {
    try_print(text).map(drop)
}

/// Like [`print`], and says whether anyone still reads, for a command that would go on for ever.
pub fn try_print(text: impl Display) -> Result<bool, Error> {
    write(anstream::stdout().lock(), &text.to_string())
}

/// Like [`print`] for YAML or JSON, which has no colours to drop.
pub fn print_data(text: &str) -> Result<(), Error> {
    write(io::stdout().lock(), text).map(drop)
}

fn write(mut stdout: impl Write, text: &str) -> Result<bool, Error> {
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::failed(cause).context("write to stdout")),
    }
}

/// Writes a result and a line break to stdout.
pub fn print_line(text: impl Display) -> Result<(), Error> {
    print(format_args!("{text}\n"))
}

/// Writes a line of progress to stderr.
pub fn note(text: impl Display) {
    // There is nowhere left to report that stderr is broken.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Writes a warning to stderr.
pub fn warning(text: impl Display) {
    let yellow = AnsiColor::Yellow.on_default().bold();
    note(format_args!("{yellow}warning:{yellow:#} {text}"));
}

/// Writes an error to stderr, for a command that has several to report.
pub fn error(text: impl Display) {
    let red = AnsiColor::Red.on_default().bold();
    note(format_args!("{red}error:{red:#} {text}"));
}
