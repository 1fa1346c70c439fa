//! A folder with no kustomization is built or refused like one: ignore files, kpt packages with
//! their setters, and what SOPS adds to a file.
//!
//! The input is a path and that file, and each line `-- PATH` starts another.

use lockstep_render::{Conventions, Spec};

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "files",
    check,
    seed_files: &[include_str!("../../seeds/files.txt")],
    words: super::kustomize::WORDS,
};

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    // Jsonnet is evaluated by a process of its own, and by a parser that is not ours.
    if text.contains("jsonnet") {
        return;
    }
    for conventions in [Conventions::Lockstep, Conventions::Flux] {
        let spec = Spec {
            conventions,
            source_ignore: true,
            ..Spec::default()
        };
        super::kustomize::builds_soundly(&text, &spec);
    }
}
