//! Three versions of a package, and what they come to.

use super::*;

/// Files as `== PATH` and their lines, where `@Kind name` starts an object.
fn files(text: &str) -> Files {
    let expand = |line: &str| match line.strip_prefix('@').and_then(|it| it.split_once(' ')) {
        Some((kind, metadata)) => {
            format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: {metadata}}}\n")
        }
        None => format!("{line}\n"),
    };
    let files = text.split("== ").filter_map(|it| it.split_once('\n'));
    files
        .map(|(path, text)| {
            (
                path.to_owned(),
                File::plain(text.lines().map(expand).collect::<String>()),
            )
        })
        .collect()
}

fn merged(versions: [&str; 3], keep: Option<Side>) -> Result<Files> {
    Merge::new(&Git::init()?, keep).packages(versions.map(files).each_ref())
}

#[test]
fn the_changes_and_the_comments_of_both_sides_are_kept() {
    for (what, versions, expected) in [
        (
            "neighbouring fields",
            [
                "== a.yaml\n@Pod web\nsize: 3 # ours\nimage: one",
                "== a.yaml\n@Pod web\nsize: 1\nimage: one",
                "== a.yaml\n# theirs\n@Pod web\nsize: 1\nimage: two",
            ],
            "== a.yaml\n# theirs\n@Pod web\nsize: 3 # ours\nimage: two",
        ),
        (
            "items of a list",
            [
                "== a.yaml\n@Pod web\nenv:\n- {name: a, value: ours}\n- {name: b}\n- {name: mine}",
                "== a.yaml\n@Pod web\nenv:\n- {name: a}\n- {name: b}",
                "== a.yaml\n@Pod web\nenv:\n- {name: first}\n- {name: a}",
            ],
            "== a.yaml\n@Pod web\nenv:\n- name: first\n- {name: a, value: ours}\n- {name: mine}",
        ),
        (
            "an object that we have put into a namespace, and they into another file",
            [
                "== a.yaml\n@Pod web, namespace: shop\nimage: one",
                "== a.yaml\n@Pod web\nimage: one",
                "== b.yaml\n@Pod web\nimage: two",
            ],
            "== b.yaml\n@Pod web, namespace: shop\nimage: two",
        ),
        (
            "one that we have renamed",
            [
                "== a.yaml\n@Pod shop\nimage: one",
                "== a.yaml\n@Pod web\nimage: one",
                "== a.yaml\n@Pod web\nimage: two",
            ],
            "== a.yaml\n@Pod shop\nimage: two",
        ),
        (
            "objects that come and go",
            [
                "== a.yaml\n@Pod web\n---\n@Role mine\n== b.yaml\n@Secret old",
                "== a.yaml\n@Pod web\n== b.yaml\n@Secret old\n== c.yaml\n@Job unwanted",
                "== a.yaml\n@Pod web\n== c.yaml\n@Job unwanted\n== d.yaml\n@Service new",
            ],
            "== a.yaml\n@Pod web\n---\n@Role mine\n== d.yaml\n@Service new",
        ),
        (
            "an item and a port that we have changed, and a new list with a setter",
            [
                "== a.yaml\n@Pod web\nall:\n- name: shop # kpt-set: ${n}\n  image: one\nports: [{port: 81, to: 1}]",
                "== a.yaml\n@Pod web\nall:\n- name: web # kpt-set: ${n}\n  image: one\nports: [{port: 80, to: 1}]",
                "== a.yaml\n@Pod web\nall:\n- name: web # kpt-set: ${n}\n  image: two\n  args: # kpt-set: ${a}\n  - x\nports: [{port: 80, to: 2}]",
            ],
            "== a.yaml\n@Pod web\nall:\n- name: shop # kpt-set: ${n}\n  image: two\n  args: # kpt-set: ${a}\n  - x\nports: [{port: 81, to: 2}]",
        ),
        (
            "our comment in a file that they have renamed",
            [
                "== a.yaml\n@Pod web\n# Do not raise.\nsize: 3",
                "== a.yaml\n@Pod web\nsize: 1",
                "== b.yaml\n@Pod web\nsize: 1",
            ],
            "== b.yaml\n@Pod web\n# Do not raise.\nsize: 3",
        ),
        (
            "their comment, and a setter that they have removed, next to our change",
            [
                "== a.yaml\n@Pod web\nsize: 3\nimage: one # kpt-set: ${i}",
                "== a.yaml\n@Pod web\nsize: 1\nimage: one # kpt-set: ${i}",
                "== a.yaml\n@Pod web\n# Theirs.\nsize: 1\nimage: two",
            ],
            "== a.yaml\n@Pod web\n# Theirs.\nsize: 3\nimage: two",
        ),
        (
            "other files",
            [
                "== README.md\nours\n\n\nb",
                "== README.md\na\n\n\nb",
                "== README.md\na\n\n\ntheirs",
            ],
            "== README.md\nours\n\n\ntheirs",
        ),
    ] {
        let text = |files: Files| -> Vec<_> {
            files
                .into_iter()
                .map(|(path, it)| (path, String::from_utf8(it.content)))
                .collect()
        };
        assert_eq!(
            text(merged(versions, None).unwrap()),
            text(files(expected)),
            "{what}"
        );
    }
}

#[test]
fn each_conflict_is_named_unless_a_side_is_to_be_kept() {
    let versions = [
        "== a.yaml\n@Pod web\nenv: [{name: a, value: 2}]\n== b.yaml\n@Job run\nx: 2\n== notes\nours",
        "== a.yaml\n@Pod web\nenv: [{name: a, value: 1}]\n== b.yaml\n@Job run\nx: 1\n== notes\nbase",
        "== a.yaml\n@Pod web\nenv: [{name: a, value: 3}]\n== notes\ntheirs",
    ];
    let Err(Error::Conflicts(found)) = merged(versions, None) else {
        panic!("there are conflicts");
    };
    let expected = [
        "notes",
        "a.yaml: Pod web, env[name=a].value",
        "b.yaml: Job run (deleted in theirs)",
    ];
    assert_eq!(found, expected);
    for side in [Side::Ours, Side::Theirs] {
        assert_eq!(
            merged(versions, Some(side)).unwrap(),
            files(side.of(versions))
        );
    }
}

#[test]
fn what_cannot_be_carried_over_is_never_lost_or_misplaced_in_silence() {
    for (versions, expected) in [
        (
            [
                "== a.yaml\n@RoleBinding viewers\nrole: view\nto: [{name: dev}, {name: interns}]",
                "== a.yaml\n@RoleBinding viewers\nrole: view\nto: [{name: dev}]",
                "== a.yaml\n@RoleBinding admins\nrole: admin\nto: [{name: dev}]",
            ],
            "a.yaml: RoleBinding viewers (deleted in theirs)",
        ),
        (
            [
                "== a.yaml\n@Service web\nports: [{port: 81}]",
                "== a.yaml\n@Service web\nports: [{port: 80}]",
                "== a.yaml\n@Service web\nports: [{port: 82}]",
            ],
            "ports[port=80].port",
        ),
        (
            [
                "== a.yaml\n@Pod web\n# Ours.\nsize: 1",
                "== a.yaml\n@Pod web\nsize: 1",
                "== a.yaml\n@Pod web\n# Theirs.\nsize: 1",
            ],
            "a.yaml: the comment in line 4",
        ),
        (
            ["== notes\nours", "", "== notes/a.md\ntheirs"],
            "notes is a file on one side",
        ),
    ] {
        let error = merged(versions, None).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn an_object_that_a_file_has_once_for_each_cluster_is_not_doubled() {
    let pods = |eu, us| format!("== a.yaml\n@Pod web\nfor: eu\n{eu}\n---\n@Pod web\nfor: us\n{us}");
    let ours = pods("size: 3", "size: 1");
    let base = pods("size: 1", "size: 1");
    let theirs = pods("size: 1\nnew: a", "size: 2");
    let expected = files(&pods("size: 3\nnew: a", "size: 2"));
    assert_eq!(merged([&ours, &base, &theirs], None).unwrap(), expected);
}
