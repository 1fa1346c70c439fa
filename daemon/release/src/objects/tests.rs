//! What is built again, and what is shared.

use std::sync::Arc;

use lockstep_api::{Build, DataStore};
use lockstep_fetch::{Fetcher, Options, Snapshot, Tree};

use super::*;
use crate::{
    build_spec::{BuildSpec, ClusterVariables},
    error::BuildError,
};

fn builder() -> ObjectBuilder {
    let fetcher = Fetcher::new(Options::for_tenants("unused"));
    let options = BuildOptions {
        helm: Some(lockstep_testbed::tool("helm")),
        ..BuildOptions::default()
    };
    ObjectBuilder::new(fetcher, options)
}

fn config_map(name: &str, value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{key: '{value}'}}\n"
    )
}

async fn build(
    builder: &ObjectBuilder,
    spec: &BuildSpec,
    files: &[(&str, &str)],
) -> Result<Arc<BuiltObjects>, BuildError> {
    let snapshot = Snapshot::of_tree(Tree::from_files(files.iter().copied()).unwrap());
    builder
        .build(&Arc::new(snapshot), spec, &DataStore::default(), None)
        .await
}

fn spec(path: &str, cluster: ClusterVariables) -> BuildSpec {
    let build = Build {
        path: path.into(),
        ..Build::default()
    };
    BuildSpec::standalone("shop", build, "default", cluster)
}

fn cluster(name: &str) -> ClusterVariables {
    ClusterVariables {
        name: Some(name.into()),
        ..ClusterVariables::default()
    }
}

#[tokio::test]
async fn clusters_and_revisions_with_the_same_inputs_share_one_build() {
    let builder = builder();
    let web = ("shop/web.yaml", &*config_map("web", "1"));
    let first = build(&builder, &spec("shop", cluster("eu")), &[web])
        .await
        .unwrap();
    let files = [web, ("shop/README.md", "new"), ("blog/broken.yaml", "{")];
    let second = build(&builder, &spec("shop", cluster("us")), &files)
        .await
        .unwrap();
    assert!(Arc::ptr_eq(&first, &second));

    let restarted = build(&self::builder(), &spec("shop", cluster("eu")), &files)
        .await
        .unwrap();
    assert_eq!(restarted.input_digest, first.input_digest);
}

#[tokio::test]
async fn a_changed_file_changes_the_digest_and_keeps_the_other_objects() {
    let (builder, spec) = (builder(), spec(".", cluster("eu")));
    let same = ("a.yaml", &*config_map("a", "1"));
    let old = build(&builder, &spec, &[same, ("b.yaml", &config_map("b", "1"))])
        .await
        .unwrap();
    let new = build(&builder, &spec, &[same, ("b.yaml", &config_map("b", "2"))])
        .await
        .unwrap();
    assert_ne!(old.input_digest, new.input_digest);
    assert!(std::ptr::eq(old.members[0].key(), new.members[0].key()));
    assert_eq!(new.members[1].to_json()["data"]["key"], "2");
}

#[tokio::test]
async fn a_revision_that_follows_by_edits_builds_as_it_would_alone() {
    let (builder, spec, data) = (builder(), spec("shop", cluster("eu")), DataStore::default());
    let [a, b, c] = ["a", "b", "c"].map(|name| config_map(name, "1"));
    let (mut tree, mut kept) = (Tree::from_files([("none", "")]).unwrap(), None);
    for (first, second, outside) in [
        (&*a, &*b, "1"),
        (&a, &b, "2"),
        (&format!("{c}---\n{a}"), &b, "2"),
        ("", &b, "2"),
        (&b, &b, "2"),
        (&a, &c, "2"),
        (&c, &c, "2"),
    ] {
        let files = [
            ("shop/1.yaml", first),
            ("shop/2.yaml", second),
            ("x", outside),
        ];
        tree = Tree::from_files(files).unwrap().after(&tree);
        let snapshot = Arc::new(Snapshot::of_tree(tree.clone()));
        let edited = builder.build(&snapshot, &spec, &data, None).await;
        let alone = build(&self::builder(), &spec, &files).await;
        let [got, wanted] = [&edited, &alone].map(|built| {
            let built = built.as_ref().map_err(ToString::to_string);
            built.map(|it| (&it.input_digest, &it.members))
        });
        assert_eq!(got, wanted);
        kept = edited.ok().or(kept);
    }
}

#[tokio::test]
async fn two_objects_with_one_identity_are_refused() {
    let explicit = config_map("web, namespace: default", "2");
    let files = [("a.yaml", &*config_map("web", "1")), ("b.yaml", &*explicit)];
    let error = build(&self::builder(), &spec(".", cluster("eu")), &files)
        .await
        .unwrap_err();
    assert_eq!(error.problem().reason.as_str(), "DuplicateObject");
    let message = error.to_string();
    assert!(
        message.starts_with("b.yaml:1: ") && message.ends_with(" at a.yaml:1"),
        "{message}"
    );
}

#[tokio::test]
async fn only_the_variables_and_labels_that_matter_are_in_the_digest() {
    let builder = builder();
    let selected = "prod, annotations: {lockstep.dev/cluster-selector: 'env in (prod)'}";
    let (web, prod) = (
        config_map("web", "${vars.size:-small}"),
        config_map(selected, "${vars.zone}"),
    );
    let digest = async |env: &str, vars: &[(&str, &str)]| {
        let vars = vars
            .iter()
            .map(|&(key, value)| (key.into(), value.into()))
            .collect();
        let cluster = ClusterVariables {
            labels: [("env".into(), env.into())].into(),
            vars,
            ..cluster(env)
        };
        let built = build(
            &builder,
            &spec(".", cluster),
            &[("web.yaml", &web), ("prod.yaml", &prod)],
        )
        .await;
        built
            .map(|built| built.input_digest.clone())
            .map_err(|error| error.problem().reason.as_str())
    };
    let dev = digest("dev", &[]).await.unwrap();
    assert_eq!(
        digest("test", &[("zone", "a"), ("unused", "1")])
            .await
            .unwrap(),
        dev
    );
    assert_ne!(digest("dev", &[("size", "large")]).await.unwrap(), dev);
    assert_ne!(digest("prod", &[("zone", "a")]).await.unwrap(), dev);
    assert_eq!(digest("prod", &[]).await, Err("UnknownVariable"));
}

#[tokio::test]
async fn a_synced_set_keeps_its_own_variables() {
    let set = "apiVersion: lockstep.dev/v1alpha1\nkind: RootSyncSet\nmetadata: {name: a}\nspec: {build: {path: '${cluster.name}'}}";
    let built = build(&builder(), &spec(".", cluster("hub")), &[("set.yaml", set)])
        .await
        .unwrap();
    assert_eq!(
        built.members[0].to_json()["spec"]["build"]["path"],
        "${cluster.name}"
    );
}

#[tokio::test]
async fn a_charts_hooks_are_set_apart_in_their_order() {
    let hook = |name: &str, marks: &str| {
        config_map(
            &format!("{name}, annotations: {{helm.sh/hook: {marks}}}"),
            "",
        )
    };
    let objects = [
        config_map("member", ""),
        hook(
            "b",
            "'pre-install, post-upgrade', helm.sh/hook-delete-policy: 'hook-failed,hook-succeeded'",
        ),
        hook("a", "pre-delete"),
        hook("z", "pre-install, helm.sh/hook-weight: '-5'"),
        hook("smoke", "test-success"),
    ]
    .join("---\n");
    let builder = builder();
    let files = [
        ("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0"),
        ("templates/all.yaml", &objects),
    ];
    let built = build(&builder, &spec(".", cluster("eu")), &files)
        .await
        .unwrap();
    assert_eq!(built.members.len(), 1);
    let names: Vec<_> = built
        .hooks
        .iter()
        .map(|hook| &*hook.object.key().name)
        .collect();
    assert_eq!(names, ["z", "a", "b"]);
    assert_eq!(
        built.hooks[1].delete_policies,
        [HookDeletePolicy::BeforeHookCreation]
    );
    assert_eq!(
        built.hooks[2].events,
        [HookEvent::PreInstall, HookEvent::PostUpgrade]
    );
    assert_eq!(
        built.hooks[2].delete_policies,
        [
            HookDeletePolicy::HookFailed,
            HookDeletePolicy::HookSucceeded
        ]
    );

    let plain = build(&builder, &spec("templates", cluster("eu")), &files)
        .await
        .unwrap();
    assert_eq!((plain.members.len(), plain.hooks.len()), (2, 3));
}

#[tokio::test]
async fn clusters_that_differ_in_their_namespace_share_the_parsed_objects() {
    let (builder, web) = (builder(), ("web.yaml", &*config_map("web", "1")));
    let within =
        |namespace| BuildSpec::standalone("shop", Build::default(), namespace, cluster("eu"));
    let one = build(&builder, &within("one"), &[web]).await.unwrap();
    let two = build(&builder, &within("two"), &[web]).await.unwrap();
    assert!(std::ptr::eq(one.members[0].key(), two.members[0].key()));
    assert_eq!((&*one.namespace, &*two.namespace), ("one", "two"));
    assert_ne!(one.input_digest, two.input_digest);
}

#[tokio::test]
async fn each_cluster_gets_its_own_variables_in_a_values_file() {
    let builder = builder();
    let files = [
        ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("prod.yaml", "region: ${cluster.name}"),
        (
            "templates/map.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.region | b64enc | lower | trunc 3 }}",
        ),
    ];
    let settings = serde_json::json!({"helm": {"valuesFiles": ["prod.yaml"]}});
    let settings: Build = serde_json::from_value(settings).unwrap();
    let snapshot = Arc::new(Snapshot::of_tree(Tree::from_files(files).unwrap()));
    let build = async |cluster| {
        let spec = BuildSpec::standalone("shop", settings.clone(), "default", cluster);
        builder
            .build(&snapshot, &spec, &DataStore::default(), None)
            .await
    };

    let (unnamed, eu, us) = tokio::join!(
        build(ClusterVariables::default()),
        build(cluster("eu")),
        build(cluster("us")),
    );

    assert!(unnamed.unwrap_err().to_string().contains("cluster.name"));
    let (eu, us) = (eu.unwrap(), us.unwrap());
    assert_eq!(
        [&*eu.members[0].key().name, &*us.members[0].key().name],
        ["zxu", "dxm"]
    );
    assert_ne!(eu.input_digest, us.input_digest);
}

#[tokio::test]
async fn a_hook_is_what_it_was_to_the_tool_that_the_set_is_from() {
    let marked = |name: &str, mark: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{{mark}}}}}}}"
        )
    };
    let (argos, helms) = (
        marked(
            "a",
            "argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: '-1'",
        ),
        marked("b", "helm.sh/hook: post-install"),
    );
    let [before, after] = [SyncPhase::PreSync, SyncPhase::PostSync].map(HookEvent::Argo);
    for (tool, wanted) in [
        ("Flux", vec![]),
        ("ConfigSync", vec![]),
        ("ArgoCD", vec![before, after]),
    ] {
        let settings =
            serde_json::from_value(serde_json::json!({"imported": {"from": tool}})).unwrap();
        let spec = BuildSpec::standalone("shop", settings, "default", cluster("eu"));
        let built = build(&builder(), &spec, &[("a.yaml", &argos), ("b.yaml", &helms)])
            .await
            .unwrap();
        assert!(built.members.iter().all(|it| it.wave() == 0), "{tool}");
        for member in built.members.iter() {
            let again = member.rewritten(&member.to_json(), "again").unwrap();
            assert_eq!(again.wave(), 0, "{tool}");
        }
        let events: Vec<_> = built
            .hooks
            .iter()
            .flat_map(|it| it.events.clone())
            .collect();
        assert_eq!(
            (built.members.len(), events),
            (2 - wanted.len(), wanted),
            "{tool}"
        );
    }
}

#[tokio::test]
async fn a_misspelt_phase_fails_the_build_so_that_nothing_is_pruned() {
    let text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {argocd.argoproj.io/hook: Presync}}}";
    let built = build(&builder(), &spec("", cluster("eu")), &[("a.yaml", text)]).await;
    assert_eq!(
        built.unwrap_err().to_string(),
        "a.yaml:1: Argo CD has no hook \"Presync\""
    );
}
