//! Has the linker pack the program's relocations where the C library can read them so. Unpacked they
//! are 2.7 MiB, all of which the loader reads, and which then count as the daemon's memory.

use std::{env, process::Command};

/// The first glibc that knows `DT_RELR`. An older one refuses to start such a program.
const FIRST_GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("HOST") == env::var("TARGET") && glibc().is_some_and(|it| it >= FIRST_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let answer = Command::new("getconf")
        .arg("GNU_LIBC_VERSION")
        .output()
        .ok()?;
    let version = str::from_utf8(&answer.stdout)
        .ok()?
        .trim()
        .strip_prefix("glibc ")?;
    let mut numbers = version.split('.').map(str::parse);
    numbers.next()?.ok().zip(numbers.next()?.ok())
}
