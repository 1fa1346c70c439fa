//! The process in which a build has one Jsonnet file evaluated. It is no command for people.

use std::io::{self, Read as _, Write as _};

use super::Exit;

pub fn run() -> Exit {
    match evaluate() {
        Ok(()) => Exit::Done,
        Err(error) => {
            eprintln!("{error}");
            Exit::Failed
        }
    }
}

fn evaluate() -> io::Result<()> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let json = lockstep_jsonnet::evaluate(&serde_json::from_slice(&request)?);
    io::stdout().write_all(json.map_err(io::Error::other)?.as_bytes())
}
