//! Runs the servers in `scripts`, which are npm packages.

use crate::Run;

/// The script `name`. It can reach only loopback, and only the packages that `make tools` has installed.
pub(crate) fn script(name: &str) -> Run {
    let here = env!("CARGO_MANIFEST_DIR");
    Run::tool("deno")
        .args([
            "run",
            "--cached-only",
            "--frozen",
            "--allow-env",
            "--allow-net=127.0.0.1",
        ])
        .arg(format!("{here}/scripts/{name}"))
        .env("DENO_DIR", format!("{here}/../../.tools/deno"))
        .env("DENO_NO_UPDATE_CHECK", "1")
}
