//! What is there and cannot be read is an error, because skipping it would prune its objects.

use std::{io, sync::Arc};

use bytes::Bytes;
use lockstep_render::{Entry, Input, Spec, Tree, TreePath, render};

use crate::{
    helm::chart,
    source::{Source, World, config_map},
};

const OBJECT: &str = r#"{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}"#;
const KPTFILE: &str = "{apiVersion: kpt.dev/v1, kind: Kptfile, metadata: {name: app}}";

fn beside_a_manifest(name: &str, content: &str) -> Source {
    Source::default()
        .with("a.yaml", config_map("a"))
        .with(name, content)
}

#[test]
fn a_file_that_hides_objects_fails_the_build_until_it_is_ignored() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n";
    for (name, content, cause) in [
        (
            "b.json",
            format!("// exported\n{OBJECT}\n"),
            "remove this comment",
        ),
        (
            "b.json",
            format!("/* exported */ {OBJECT}"),
            "remove this comment",
        ),
        (
            "b.json",
            format!("// from: prod\n  {OBJECT}"),
            "remove this comment",
        ),
        ("b.json", format!("{OBJECT:?}"), "a single value"),
        ("b.json", format!("[[{OBJECT}]]"), "nested in"),
        (
            "b.json",
            format!(r#"{{"settings": {OBJECT}}}"#),
            "nested in",
        ),
        (
            "b.yaml",
            format!("count: 1\nitems: [{OBJECT}]"),
            "nested in",
        ),
        (
            "b.yaml",
            "apiVersion:v1\nkind:ConfigMap\n".into(),
            "a single value",
        ),
        (
            "b.yaml",
            "$ANSIBLE_VAULT;1.1;AES256\n6231\n".into(),
            "a single value",
        ),
        ("b.yaml", "../base/b.yaml".into(), "a single value"),
        ("b.yaml", pointer.into(), "Git LFS"),
        (
            "prod/Kustomization.yaml",
            "resources: [../base]".into(),
            "name it kustomization.yaml",
        ),
        (
            "helmfile.yaml",
            "releases: [{name: web}]".into(),
            "a helmfile",
        ),
        (
            "b.CUE",
            "kind: \"ConfigMap\"".into(),
            "CUE is not evaluated",
        ),
        ("b.yaml.gpg", "?".into(), "not decoded"),
        ("web-1.0.0.tgz", "?".into(), "an archive"),
        ("b.yaml.j2", config_map("{{ name }}"), "only .yaml"),
        ("b.jsonc", format!("// exported\n{OBJECT}"), "only .yaml"),
    ] {
        let plain = beside_a_manifest(name, &content);
        for source in [plain.clone().with("Kptfile", KPTFILE), plain] {
            let error = source.error();
            assert!(error.starts_with(name) && error.contains(cause), "{error}");
            assert_eq!(source.with(".lockstepignore", name).names(), ["a"]);
        }
    }
}

#[test]
fn files_of_other_tools_are_still_skipped() {
    let values = format!("replicas: 2\nextraObjects: [{OBJECT}]");
    for (name, content) in [
        ("values.yaml", &*values),
        ("package.json", r#"{"//": "a note", "name": "docs"}"#),
        ("patch.yaml", "- {op: remove, path: /spec}"),
        ("renovate.json5", "{extends: []}"),
        ("a.yaml.j2", OBJECT),
        ("b.yaml.disabled", OBJECT),
        ("README.md", OBJECT),
    ] {
        assert_eq!(beside_a_manifest(name, content).names(), ["a"], "{name}");
    }
}

#[test]
fn a_skipped_file_is_checked_again_when_it_changes_and_is_not_in_the_digest() {
    let source = beside_a_manifest("b.json5", "{}");
    let rendered = source.render();
    assert_eq!(
        rendered.digest,
        beside_a_manifest("README.md", "").render().digest
    );
    assert!(
        !source
            .clone()
            .with("b.json5", OBJECT)
            .is_built_by(&rendered)
    );
    assert!(!source.with("main.cue", "{}").is_built_by(&rendered));
}

#[test]
fn a_package_may_have_a_kustomization_for_its_users() {
    let package = Source::default()
        .with("pkg/Kptfile", KPTFILE)
        .with("pkg/a.yaml", config_map("a"));
    assert_eq!(
        package
            .with("pkg/sub/kustomization.yaml", "resources: []")
            .names(),
        ["a"]
    );
}

#[test]
fn a_path_that_names_one_file_must_name_a_manifest() {
    let source = Source::default().with("main.libsonnet", "{web: import 'web.libsonnet'}");
    let error = source.at("main.libsonnet").error();
    assert!(
        error.ends_with("it is not a Kubernetes manifest"),
        "{error}"
    );
}

#[test]
fn a_template_must_render_objects() {
    let with_template = |text| chart("1").with("web/templates/more.yaml", text);
    let error = with_template("name: login").error();
    assert!(
        error.starts_with("web/templates/more.yaml (rendered):1: this is no Kubernetes object"),
        "{error}"
    );
    assert_eq!(with_template("{}").names(), ["shop-web"]);
}

/// A tree that has nothing but a broken link of this name.
struct BrokenLink(&'static str);

impl Tree for BrokenLink {
    fn entry(&self, path: &TreePath) -> Option<Entry> {
        path.is_root().then_some(Entry::Folder)
    }

    fn list(&self, _: &TreePath) -> Vec<(&str, Entry)> {
        vec![(self.0, Entry::Unusable("the link leads nowhere".into()))]
    }

    fn size(&self, _: &TreePath) -> usize {
        0
    }

    fn read(&self, _: &TreePath) -> io::Result<Bytes> {
        Err(io::ErrorKind::NotFound.into())
    }
}

#[test]
fn a_broken_link_may_be_a_folder_with_a_dot_in_its_name() {
    let builds = |name| {
        let tree: Arc<dyn Tree> = Arc::new(BrokenLink(name));
        let (spec, host) = (&Spec::default(), &World::default());
        render(
            &Input {
                tree: &tree,
                spec,
                host,
            },
            None,
        )
        .is_ok()
    };
    assert_eq!(
        ["base", "v1.2", "example.com", "README.md", ".envrc"].map(builds),
        [false, false, false, true, true]
    );
}
