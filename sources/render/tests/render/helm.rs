//! Charts, rendered by the real Helm.

use lockstep_render::{Capabilities, Reason, Remote};
use lockstep_testbed::{Folder, Run};
use serde_json::{Value, json};

use crate::source::Source;

pub fn manifest(name: &str, more: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}")
}

/// A template of a ConfigMap whose `data.value` is `expression`.
pub fn template(expression: &str) -> String {
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-{{ .Chart.Name }}\ndata:\n  value: "
        .to_owned()
        + expression
}

fn chart_in(source: Source, folder: &str, name: &str, expression: &str) -> Source {
    source
        .with(&format!("{folder}/Chart.yaml"), manifest(name, ""))
        .with(
            &format!("{folder}/templates/map.yaml"),
            template(expression),
        )
}

pub fn chart(expression: &str) -> Source {
    let mut source = chart_in(Source::default(), "web", "web", expression).at("web");
    source.spec.helm.release_name = "shop".into();
    source.spec.helm.namespace = "prod".into();
    source
}

pub fn value(source: &Source) -> Value {
    source.objects()[0]["data"]["value"].take()
}

pub fn upstream(name: &str, version: &str) -> Remote {
    Remote::Chart {
        url: "oci://example.com/charts".into(),
        name: name.into(),
        version: Some(version.into()),
    }
}

fn cluster(mut source: Source, version: &str, api_versions: &[&str]) -> Source {
    let api_versions = api_versions.iter().map(ToString::to_string).collect();
    source.world.capabilities = Some(Capabilities {
        version: version.into(),
        api_versions,
    });
    source
}

#[test]
fn later_values_win_and_a_null_deletes_a_default() {
    let mut source = chart("{{ toJson .Values }}")
        .with("web/values.yaml", "a: {chart: 1, gone: 1, over: chart}")
        .with(
            "web/beside.yaml",
            "a: {beside: 1, gone: null, over: beside}",
        )
        .with("env/root.yaml", "a: {root: 1, over: root}");
    source.spec.helm.values_files = vec!["beside.yaml".into(), "env/root.yaml".into()];
    source.spec.helm.values = vec![json!({"a": {"over": "yes"}}).as_object().unwrap().clone()];
    assert_eq!(
        value(&source),
        json!({"a": {"chart": 1, "beside": 1, "root": 1, "over": "yes"}})
    );

    source.spec.helm.values_files.push("absent.yaml".into());
    assert_eq!(source.error(), "the path absent.yaml is not in the source");
}

#[test]
fn crds_come_first_and_objects_name_their_templates() {
    let crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.example.com}";
    let source = chart("first\n  value: {{ .Release.Namespace }}").with("web/crds/a.yaml", crd);
    let rendered = source.render();
    let origins: Vec<_> = rendered
        .manifests
        .iter()
        .map(|manifest| manifest.origin().to_string())
        .collect();
    assert_eq!(origins, ["web/crds/a.yaml", "web/templates/map.yaml"]);
    assert_eq!(rendered.manifests[1].to_json()["data"]["value"], "prod");
}

#[test]
fn dependencies_are_fetched_copied_or_taken_as_vendored() {
    let folder = Folder::create();
    folder.write("packed/Chart.yaml", manifest("packed", ""));
    folder.write(
        "packed/templates/map.yaml",
        template("{{ .Capabilities.KubeVersion.Minor }}"),
    );
    Run::tool("helm")
        .args(["package", "packed"])
        .current_dir(folder.path())
        .succeed_blocking();
    let dependencies = "dependencies:
- {name: cache, version: ^1, repository: 'oci://example.com/charts'}
- {name: cache, version: ^1, repository: 'oci://example.com/charts', alias: queue}
- {name: shared, version: 1.0.0, repository: 'file://../lib/shared'}
- {name: packed, version: 1.0.0, repository: 'https://example.com/unused'}";
    let source = chart_in(chart("1"), "lib/shared", "shared", "1")
        .with("web/Chart.yaml", manifest("web", dependencies))
        .with("web/Chart.lock", dependencies.replace("^1", "1.0.0"))
        .with(
            "web/charts/packed-1.0.0.tgz",
            std::fs::read(folder.join("packed-1.0.0.tgz")).unwrap(),
        )
        .with_remote(
            upstream("cache", "1.0.0"),
            chart_in(Source::default(), ".", "cache", "1"),
        );
    let source = cluster(source, "v1.29.3", &[]);
    assert_eq!(
        source.names(),
        [
            "shop-cache",
            "shop-packed",
            "shop-queue",
            "shop-shared",
            "shop-web"
        ]
    );
    assert_eq!(source.objects()[1]["data"]["value"], 29);
}

#[test]
fn a_vendored_subchart_must_have_the_declared_version() {
    let wanting = |range: &str| {
        let dependencies = format!("dependencies: [{{name: cache, version: '{range}'}}]");
        chart_in(chart("1"), "web/charts/cache", "cache", "1")
            .with("web/Chart.yaml", manifest("web", &dependencies))
    };
    assert_eq!(wanting("1.x").names(), ["shop-cache", "shop-web"]);
    assert_eq!(
        wanting("^2").error(),
        "web/Chart.yaml: the dependency cache must be ^2, and charts/ has 1.0.0: run `helm dependency update`"
    );
}

#[test]
fn of_an_object_that_is_printed_twice_the_copy_counts_that_helm_would_leave() {
    let crd = |label: &str| {
        format!(
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: a.example.com, labels: {{from: {label}}}}}"
        )
    };
    let mut source = chart("earlier").with("web/templates/next.yaml", template("later"));
    for name in ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"] {
        source = source
            .with(&format!("web/charts/{name}/Chart.yaml"), manifest(name, ""))
            .with(&format!("web/charts/{name}/crds/a.yaml"), crd(name));
    }
    let objects = source.objects();
    assert_eq!(objects.len(), 2);
    assert_eq!(objects[0]["metadata"]["labels"]["from"], "a");
    assert_eq!(objects[1]["data"]["value"], "later");
    assert_eq!(
        source.render().warnings[9],
        "web/templates/map.yaml: ConfigMap shop-web is taken from web/templates/next.yaml instead"
    );

    // Helm takes the undeclared subcharts first, and then the others as they are listed.
    let listed = "jihgfedcba"
        .chars()
        .map(|name| format!("{{name: {name}, version: '*'}}"));
    let listed = format!("dependencies: [{}]", listed.collect::<Vec<_>>().join(", "));
    let source = source.with("web/Chart.yaml", manifest("web", &listed));
    assert_eq!(source.objects()[0]["metadata"]["labels"]["from"], "j");
}

#[test]
fn an_upstream_chart_takes_its_values_from_the_source() {
    let remote = |expression| chart_in(Source::default(), ".", "cache", expression);
    let mut source = Source::default()
        .with("extra.yaml", crate::source::config_map("extra"))
        .with("values.yaml", "kind: memory")
        .with_remote(upstream("cache", "^1"), remote("{{ .Values.kind }}"));
    source.spec.helm.release_name = "shop".into();
    source.spec.helm.chart = Some(upstream("cache", "^1"));
    source.spec.helm.values_files = vec!["values.yaml".into()];
    let rendered = source.render();
    assert_eq!(rendered.manifests[0].to_json()["metadata"]["name"], "extra");
    assert_eq!(rendered.manifests[1].to_json()["data"]["value"], "memory");
    assert_eq!(rendered.warnings, [""; 0]);

    let upgraded = source.with_remote(upstream("cache", "^1"), remote("new"));
    assert!(!upgraded.is_built_by(&rendered));
    assert_ne!(upgraded.render().digest, rendered.digest);
}

#[test]
fn random_values_and_ignored_files_do_not_change_the_digest() {
    let source = chart("x{{ randAlphaNum 20 }}").with("web/.helmignore", "*.md");
    let (first, second) = (
        source.render(),
        source.with("web/README.md", "new").render(),
    );
    assert_ne!(first.manifests[0].to_json(), second.manifests[0].to_json());
    assert_eq!(first.digest, second.digest);
}

#[test]
fn only_the_capabilities_that_a_chart_asks_for_are_in_its_digest() {
    let source = chart(r#"{{ .Capabilities.APIVersions.Has "example.com/v1" }}"#);
    let offering = |api_versions| cluster(source.clone(), "v1.34.3", api_versions);
    assert_eq!(value(&offering(&["example.com/v1"])), true);
    let bare = offering(&[]).render();
    assert!(!offering(&["example.com/v1"]).is_built_by(&bare));
    assert_ne!(offering(&["example.com/v1"]).render().digest, bare.digest);
    assert_eq!(
        offering(&["other.example.com/v1"]).render().digest,
        bare.digest
    );

    let indifferent = cluster(chart("1"), "v1.30.0", &[]).render();
    assert!(cluster(chart("1"), "v1.34.3", &["example.com/v1"]).is_built_by(&indifferent));
}

#[test]
fn a_schema_is_enforced_unless_it_would_make_helm_read_elsewhere() {
    let with_schema = |schema: Value| chart("1").with("web/values.schema.json", schema.to_string());
    let error = with_schema(json!({"required": ["image"]})).error();
    assert!(
        error.starts_with("web: helm template: ") && error.contains("image"),
        "{error}"
    );

    let folder = Folder::create();
    let outside = folder.write("schema.json", r#"{"required": ["image"]}"#);
    let rendered = with_schema(json!({"$ref": format!("file://{}", outside.display())})).render();
    assert!(rendered.warnings[0].contains("not validated"));
}

#[test]
fn failures_name_their_cause() {
    let error = chart(r#"{{ required "give a domain" .Values.domain }}"#).error();
    assert!(
        error.contains("web/templates/map.yaml:6") && error.ends_with("give a domain"),
        "{error}"
    );

    let mut source = chart("1");
    source.spec.helm.release_name = "--version".into();
    assert!(
        source.error().contains("invalid release name"),
        "{}",
        source.error()
    );

    source.world.helm = "no-such-helm".into();
    assert_eq!(
        source.render_after(None).unwrap_err().reason(),
        Reason::HelmNotFound
    );

    let cycle = "dependencies: [{name: web, version: 1.0.0, repository: 'file://.'}]";
    assert!(
        chart("1")
            .with("web/Chart.yaml", manifest("web", cycle))
            .error()
            .ends_with("form a cycle")
    );
    assert!(
        chart("1")
            .at(".")
            .error()
            .starts_with("web: a chart needs a set of its own")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn helm_gets_more_memory_where_a_chart_needs_it_but_only_up_to_a_limit() {
    let holding = |mebibytes: usize| {
        chart(&format!(
            r#"{{{{ len (repeat {} "x") }}}}"#,
            mebibytes << 20
        ))
    };
    assert_eq!(value(&holding(200)), 200 << 20);
    // The kernel's limit alone lets many a single allocation pass.
    for mebibytes in [1000, 1200, 2000] {
        let error = holding(mebibytes).error();
        assert!(error.contains("limit of 640 MiB of memory"), "{error}");
    }
}
