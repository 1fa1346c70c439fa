//! Real folders, edited as people and the kubelet edit them.

use std::{fs, os::unix::fs::symlink, time::Duration};

use lockstep_api::SourceLocation;
use lockstep_testbed::Folder;

use super::*;
use crate::{Rules, connection};

const CLUSTER: &str = "\
apiVersion: lockstep.dev/v1alpha1
kind: TargetCluster
metadata: {name: eu}
spec:
  kubeconfig: {path: eu.yaml}
";

fn set(name: &str, more: &str) -> String {
    format!(
        "\
apiVersion: lockstep.dev/v1alpha1
kind: RootSyncSet
metadata: {{name: {name}}}
spec:
  source: {{type: Directory, directory: {{path: apps}}}}
  clusters: {{selector: {{}}}}
{more}"
    )
}

fn kubeconfig(port: u16) -> String {
    format!(
        "\
current-context: eu
contexts: [{{name: eu, context: {{cluster: eu, user: eu}}}}]
clusters: [{{name: eu, cluster: {{server: 'https://127.0.0.1:{port}'}}}}]
users: [{{name: eu, user: {{tokenFile: token}}}}]
"
    )
}

fn folder(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::create();
    for (name, text) in files {
        folder.write(name, text);
    }
    folder
}

fn problems(files: &[(&str, &str)]) -> String {
    let folder = folder(files);
    let problems = ConfigFolder::load(folder.path()).unwrap_err();
    problems
        .to_string()
        .replace(&format!("{}/", folder.path().display()), "")
}

async fn until(watch: &ConfigWatch, wanted: impl Fn(&Specs) -> bool) -> Arc<Specs> {
    let mut specs = watch.specs();
    let found = tokio::time::timeout(
        Duration::from_mins(2),
        specs.wait_for(|specs| wanted(specs)),
    );
    Arc::clone(&found.await.unwrap().unwrap())
}

fn key(name: &str) -> NamespacedName {
    NamespacedName::new("default", name)
}

#[test]
fn every_problem_names_file_line_and_field() {
    let found = problems(&[
        ("a.yaml", &set("a", "  apply:\n    timeuot: 1m\n")),
        (
            "b.yaml",
            &format!(
                "{CLUSTER}---\n{}",
                set("b", "  apply:\n    timeout: soon\n")
            ),
        ),
        ("c.yml", CLUSTER),
        (
            "d.yaml",
            "apiVersion: lockstep.dev/v1alpha1\nkind: RootSyncSets\n",
        ),
    ]);
    let lines: Vec<_> = found.lines().collect();
    assert!(
        lines[0].starts_with("a.yaml:8: spec.apply.timeuot: unknown field"),
        "{found}"
    );
    assert_eq!(
        lines[1..],
        [
            r#"b.yaml:14: spec.apply.timeout: must be a duration such as 30s, 5m or 1h30m, not "soon""#,
            "c.yml:1: TargetCluster default/eu is already defined at b.yaml:1",
            "d.yaml:2: kind: must be RootSyncSet, TargetCluster, SetGenerator, Secret or ConfigMap",
        ]
    );
}

#[test]
fn a_problem_in_a_secret_does_not_quote_it() {
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: git}\n";
    for (body, problem) in [
        (
            "stringData: {pin: 4711}",
            "stringData.pin: must be a string; put it in quotes",
        ),
        ("data: {password: hunter2}", "data.password: must be base64"),
        ("stringData: hunter2", "stringData: must be a map"),
    ] {
        assert_eq!(
            problems(&[("s.yaml", &format!("{head}{body}"))]),
            format!("s.yaml:4: {problem}")
        );
    }
}

#[test]
fn string_data_wins_over_data() {
    let text = "apiVersion: v1\nkind: Secret\nmetadata: {name: git}\n\
                data: {a: b25l, b: b25l}\nstringData: {b: two}";
    let loaded = ConfigFolder::load(folder(&[("s.yaml", text)]).path()).unwrap();
    let secret = loaded.specs().data.secret("default", "git").unwrap();
    assert_eq!((secret.text("a"), secret.text("b")), (Ok("one"), Ok("two")));
}

#[test]
fn a_context_that_the_kubeconfig_lacks_is_named() {
    let check = |context: &str| {
        let cluster = CLUSTER.replace("eu.yaml", &format!("eu.yaml, context: {context}"));
        let folder = folder(&[("a.yaml", &cluster), ("eu.yaml", &kubeconfig(1))]);
        let loaded = ConfigFolder::load(folder.path()).unwrap();
        let found = connection(&loaded.specs().clusters[&key("eu")], loaded.specs()).unwrap();
        found.check().map_err(|error| error.to_string())
    };
    assert_eq!(check("eu"), Ok(()));
    assert_eq!(
        check("us").unwrap_err(),
        r#"the kubeconfig has no context "us""#
    );
}

#[test]
fn a_tilde_is_the_home_folder() {
    let cluster = CLUSTER.replace("eu.yaml", "~/lockstep-has-no-such-file");
    let loaded = ConfigFolder::load(folder(&[("a.yaml", &cluster)]).path()).unwrap();

    let home = std::env::home_dir().unwrap();
    let files: Vec<_> = loaded.specs().kubeconfig_files.keys().collect();
    assert_eq!(files, [&home.join("lockstep-has-no-such-file")]);
}

#[tokio::test]
async fn paths_start_from_their_file_and_what_they_name_is_no_configuration() {
    let folder = folder(&[
        ("eu/cluster.yaml", CLUSTER),
        ("eu/eu.yaml", &kubeconfig(1)),
        ("shop.yaml", &set("shop", "")),
        ("apps/web.yaml", "apiVersion: apps/v1\nkind: Deployment\n"),
    ]);
    let specs = ConfigFolder::load(folder.path()).unwrap().specs;
    let source = &specs.sets[&key("shop")].spec.source.location;
    assert!(
        matches!(source, SourceLocation::Directory(it) if it.path == folder.path().join("apps"))
    );
    let config = config_of(&connection(&specs.clusters[&key("eu")], &specs).unwrap()).await;
    assert_eq!(
        config.auth_info.token_file.map(PathBuf::from),
        Some(folder.path().join("eu/token"))
    );
}

#[tokio::test]
async fn a_broken_edit_keeps_the_last_good_configuration() {
    let folder = folder(&[
        ("shop.yaml", &set("shop", "")),
        ("blog.yaml", &set("blog", "")),
    ]);
    let watch = ConfigFolder::load(folder.path())
        .unwrap()
        .watch(Rules::default(), |_| true);
    let first = until(&watch, |_| true).await;

    folder.write("shop.yaml", set("shop", "  paused: maybe"));
    let broken = until(&watch, |specs| !specs.problems.is_empty()).await;
    assert!(
        broken.problems[0].contains("shop.yaml:7: spec.paused"),
        "{:?}",
        broken.problems
    );
    assert_eq!(broken.sets, first.sets);

    folder.write("shop.yaml", set("shop", "  paused: true"));
    let mended = until(&watch, |specs| specs.problems.is_empty()).await;
    assert_eq!(mended.sets[&key("shop")].metadata.generation, 2);
    assert!(Arc::ptr_eq(
        &mended.sets[&key("blog")],
        &first.sets[&key("blog")]
    ));
}

#[tokio::test]
async fn only_a_deliberate_removal_deletes_a_set() {
    let folder = folder(&[("shop.yaml", &set("shop", "")), ("cluster.yaml", CLUSTER)]);
    let watch = ConfigFolder::load(folder.path())
        .unwrap()
        .watch(Rules::default(), |_| true);
    let reports = |text: &'static str| move |s: &Specs| s.problems.iter().any(|p| p.contains(text));
    let deleting = |specs: &Specs| specs.sets[&key("shop")].is_deleting();

    folder.write("shop.yaml", "");
    assert!(!deleting(
        &*until(&watch, reports("shop.yaml: is empty")).await
    ));

    fs::remove_file(folder.path().join("cluster.yaml")).unwrap();
    fs::remove_file(folder.path().join("shop.yaml")).unwrap();
    assert!(!deleting(
        &*until(&watch, reports("holds no manifest")).await
    ));

    folder.write("cluster.yaml", CLUSTER);
    assert!(until(&watch, deleting).await.problems.is_empty());

    folder.write("shop.yaml", set("shop", ""));
    until(&watch, |specs| !deleting(specs)).await;
}

#[tokio::test]
async fn a_mounted_config_map_is_followed_through_its_link() {
    let folder = folder(&[
        ("..1/shop.yaml", &set("shop", "")),
        ("..2/shop.yaml", &set("shop", "  paused: true")),
    ]);
    let at = |name| folder.path().join(name);
    symlink("..1", at("..data")).unwrap();
    symlink("..data/shop.yaml", at("shop.yaml")).unwrap();
    let watch = ConfigFolder::load(folder.path())
        .unwrap()
        .watch(Rules::default(), |_| true);

    symlink("..2", at("..data_tmp")).unwrap();
    fs::rename(at("..data_tmp"), at("..data")).unwrap();
    until(&watch, |specs| specs.sets[&key("shop")].spec.paused).await;
}

#[tokio::test]
async fn a_rotated_kubeconfig_outside_the_folder_is_a_new_connection() {
    let folder = folder(&[
        (
            "config/cluster.yaml",
            &CLUSTER.replace("eu.yaml", "../eu.yaml"),
        ),
        ("eu.yaml", &kubeconfig(1)),
    ]);
    let watch = ConfigFolder::load(folder.path().join("config"))
        .unwrap()
        .watch(Rules::default(), |_| true);
    let current = |specs: &Specs| connection(&specs.clusters[&key("eu")], specs).unwrap();
    let before = current(&*until(&watch, |_| true).await);

    fs::rename(
        folder.write("next", kubeconfig(2)),
        folder.path().join("eu.yaml"),
    )
    .unwrap();
    let after = current(&*until(&watch, |specs| current(specs) != before).await);
    assert_eq!(config_of(&after).await.cluster_url.port_u16(), Some(2));
}

async fn config_of(connection: &crate::Connection) -> kube::Config {
    match connection
        .endpoint(&lockstep_identity::Identities::default())
        .await
        .unwrap()
    {
        lockstep_transport::Endpoint::Fixed(config) => kube::Config::clone(&config),
        issued @ lockstep_transport::Endpoint::Issued(_) => panic!("{issued} has no kubeconfig"),
    }
}
