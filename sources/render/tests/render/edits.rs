//! A build after edits is the whole build, or there is none.

use lockstep_render::Rendered;

use crate::source::{Source, config_map};

fn outcome(built: &Rendered) -> impl PartialEq + std::fmt::Debug {
    let manifests = built.manifests.iter();
    let manifests: Vec<_> = manifests.map(|it| (it.text(), it.origin())).collect();
    (manifests, &built.warnings, built.digest)
}

#[test]
fn edits_of_plain_files_give_what_a_whole_build_does() {
    const PATHS: [&str; 5] = ["a.yaml", "a/b.yaml", "a-c.yaml", "d/e/f.yml", "README.md"];
    let mut random = fastrand::Rng::with_seed(1);
    // There are so few that files often have the same content, or swap theirs.
    let contents = [
        String::new(),
        config_map("one"),
        config_map("two"),
        format!("# Both\n{}---\n{}", config_map("one"), config_map("two")),
    ];
    let mut files = PATHS.map(|_| &*contents[1]);
    let source = |files: [&str; 5]| {
        let base = Source::default().with("notes.yaml", "no: manifest");
        (PATHS.iter().zip(files)).fold(base, |all, (path, text)| all.with(path, text))
    };
    let mut built = source(files).render();
    for _ in 0..200 {
        let mut replaced = Vec::new();
        for file in &mut files {
            if random.u8(..3) == 0 {
                replaced.push(std::mem::replace(file, random.choice(&contents).unwrap()));
            }
        }
        built = source(files).edit(&built, &replaced).unwrap();
        let whole = source(files).render();
        assert_eq!(outcome(&built), outcome(&whole));
        assert!(source(files).is_built_by(&built));
    }
}

#[test]
fn an_edit_that_reaches_beyond_its_file_takes_a_whole_build() {
    let (web, other) = (&*config_map("web"), &*config_map("other"));
    let plain = || Source::default().with("web.yaml", web);
    let mut labelled = Source::default();
    let labels = &mut labelled.spec.common_metadata.labels;
    labels.insert("team".into(), "shop".into());
    let listed = || plain().with("app/kustomization.yaml", "resources: [db.yaml]");
    for (source, path, old, new) in [
        (plain(), ".lockstepignore", "nothing", "web.yaml"),
        (plain(), "db.yaml.j2", "a: 1", other),
        (plain(), "db.yaml", other, "{"),
        (plain(), "db.yaml", other, "no: manifest"),
        (plain(), "db.yaml", "no: manifest", other),
        (listed(), "app/db.yaml", other, ""),
        (labelled, "web.yaml", "", web),
    ] {
        let before = source.clone().with(path, old).render();
        let after = source.with(path, new).edit(&before, &[old]);
        assert!(after.is_none(), "{path}: {new}");
    }
}
