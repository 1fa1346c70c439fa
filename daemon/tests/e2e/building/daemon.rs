//! `spec.build` in a running daemon.

use lockstep_testbed::{Folder, Registry, Repository, Run, manifest};
use serde_json::{Value, json};

use super::{CHART, config_map, encrypt, start_runner};
use crate::harness::Fleet;

fn write_secret(fleet: &Fleet, name: &str, key: &str, value: &str) {
    let secret = manifest::secret("default", name, key, value);
    fleet
        .config
        .write(format!("secret-{name}.yaml"), manifest::print([&secret]));
}

fn mentions(status: &Value, text: &str) -> bool {
    status.to_string().contains(text)
}

#[tokio::test]
async fn each_cluster_gets_its_own_variables_and_objects_and_no_secret_is_shown() {
    let fleet = Fleet::shared(2).await;
    let prod =
        json!({"metadata": {"labels": {"env": "prod"}}, "spec": {"vars": {"size": "large"}}});
    fleet.write_cluster(&fleet.spokes[1], &prod);
    let (key, encrypted) = encrypt(&config_map("login", "from-sops")).await;
    write_secret(&fleet, "keys", "shop.agekey", &key);
    write_secret(&fleet, "vars", "token", "s3cret token");
    let only_prod = "prod\n  annotations: {lockstep.dev/cluster-selector: env=prod}";
    let revision = fleet
        .repository
        .write("login.yaml", encrypted)
        .write("prod.yaml", config_map(only_prod, "${vars.token}"))
        .write(
            "web.yaml",
            config_map("web", "${cluster.name}/${vars.size}/${HOME}"),
        )
        .commit("Begin");
    let build = json!({
        "vars": {"size": "small"},
        "varsFrom": [{"secretRef": {"name": "vars"}}],
        "decryption": {"secretRef": {"name": "keys"}},
    });
    fleet.write_set("shop", &json!({"build": build}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["login=from-sops", "web=spoke-0/small/${HOME}"]
    );
    assert_eq!(
        fleet.config_maps(1).await,
        [
            "login=from-sops",
            "prod=s3cret token",
            "web=spoke-1/large/${HOME}"
        ]
    );

    let labelled = "web\n  labels: {token: '${vars.token}'}";
    fleet
        .repository
        .write("web.yaml", config_map(labelled, "x"))
        .commit("Use it where it is invalid");
    daemon
        .wait_for_status("shop", |status| mentions(status, "Invalid value"))
        .await;
    let (_, shown) = daemon.get("/api/v1/sets/default/shop").await;
    assert!(shown.contains("***") && !(shown + &daemon.process().log()).contains("s3cret"));
}

#[tokio::test]
async fn a_chart_with_random_values_is_applied_once() {
    let fleet = Fleet::shared(1).await;
    let spoke = &fleet.spokes[0];
    let asks = r#"{{ .Values.greeting }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}"#;
    let test = "test\n  annotations: {helm.sh/hook: test}";
    let first = fleet
        .repository
        .write("chart/Chart.yaml", CHART)
        .write(
            "chart/templates/random.yaml",
            config_map("random", "x{{ randAlphaNum 20 }}"),
        )
        .write(
            "chart/templates/asks.yaml",
            config_map("{{ .Release.Name }}", asks),
        )
        .write("chart/templates/test.yaml", config_map(test, "x"))
        .commit("Begin");
    write_secret(&fleet, "values", "values.yaml", "greeting: hello");
    let helm = json!({"valuesFrom": [{"secretRef": {"name": "values"}}]});
    fleet.write_set("shop", &json!({"build": {"path": "chart", "helm": helm}}));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    let applied = fleet.config_maps(0).await;
    assert_eq!(applied[1..], ["shop=hello true"]);

    let audit = spoke.cluster.audit();
    let second = fleet
        .repository
        .write("README.md", "Elsewhere")
        .commit("Touch nothing that is read");
    daemon.wait_until_ready("shop", &second).await;
    daemon.restart_with_empty_cache().await;
    daemon.wait_until_ready("shop", &second).await;
    let writes = audit.requests().by_user(spoke.account.user()).writes();
    assert_eq!(writes.len(), 0, "{writes:?}");
    assert_eq!(fleet.config_maps(0).await, applied);
}

#[tokio::test]
async fn an_upstream_chart_follows_its_range_with_values_from_git() {
    let (fleet, registry, folder) = (
        Fleet::shared(1).await,
        Registry::start().await,
        Folder::create(),
    );
    folder.write("web/Chart.yaml", CHART);
    folder.write(
        "web/templates/map.yaml",
        config_map(
            "web",
            "{{ .Chart.Version }} {{ .Values.size }} {{ .Values.place }}",
        ),
    );
    let publish = async |version: &str| {
        let helm = || Run::tool("helm").current_dir(folder.path());
        helm()
            .args(["package", "web", "--version", version])
            .succeed()
            .await;
        let push = [
            "push",
            "--plain-http",
            &format!("web-{version}.tgz"),
            &registry.url("charts"),
        ];
        helm().args(push).succeed().await;
    };
    publish("1.0.0").await;
    let revision = fleet
        .repository
        .write("values.yaml", "size: large")
        .commit("Begin");
    let helm = json!({
        "chart": {"url": registry.url("charts"), "name": "web", "version": "^1", "insecure": true},
        "valuesFiles": ["values.yaml"],
        "values": {"place": "${cluster.name}"},
    });
    fleet.write_set("shop", &json!({"build": {"helm": helm}}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(fleet.config_maps(0).await, ["web=1.0.0 large spoke-0"]);
    publish("1.1.0").await;
    fleet.wait_for_value(0, "web", "1.1.0 large spoke-0").await;
}

#[tokio::test]
async fn a_function_runs_in_the_runner_and_never_in_the_daemon() {
    let (fleet, folder) = (Fleet::shared(1).await, Folder::create());
    let kptfile = "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: shop}
pipeline: {mutators: [{image: 'example.com/shout:v1'}]}";
    let revision = fleet
        .repository
        .write("Kptfile", kptfile)
        .write("web.yaml", config_map("web", "quiet"))
        .commit("Begin");
    fleet.write_set("shop", &json!({}));
    let alone = fleet.start().await;
    alone
        .wait_for_status("shop", |status| {
            mentions(status, "no --function-runner was given")
        })
        .await;
    alone.terminate().await;

    let (runner, address) = start_runner(&folder, &[]).await;
    let daemon = fleet
        .launch()
        .arg("--function-runner")
        .arg(address)
        .start()
        .await;
    daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(fleet.config_maps(0).await, ["web=LOUD"]);
    runner.terminate();
    assert!(runner.exited().await.success());
}

#[tokio::test]
async fn a_remote_base_is_followed_even_out_of_a_failure_unless_it_is_forbidden() {
    let (fleet, base) = (Fleet::shared(1).await, Repository::start());
    base.write("base/kustomization.yaml", "resources: [web.yaml]")
        .commit("Forget the manifest");
    let kustomization = format!("namePrefix: shop-\nresources: ['{}//base']", base.url());
    fleet
        .repository
        .write("kustomization.yaml", kustomization)
        .commit("Begin");
    fleet.write_set("shop", &json!({}));
    let strict = fleet.launch().arg("--no-remote-bases").start().await;
    strict
        .wait_for_status("shop", |status| {
            mentions(status, "--no-remote-bases forbids")
        })
        .await;
    strict.terminate().await;
    assert_eq!(base.polls(), 0);

    let daemon = fleet.start().await;
    daemon
        .wait_for_status("shop", |status| {
            mentions(status, "web.yaml is not in the source")
        })
        .await;
    for value in ["first", "second"] {
        base.write("base/web.yaml", config_map("web", value))
            .commit("Change the base");
        fleet.wait_for_value(0, "shop-web", value).await;
    }

    let local = format!("resources: ['{}//base']", base.file_url());
    fleet
        .repository
        .write("kustomization.yaml", local)
        .commit("Read the daemon's disk");
    daemon
        .wait_for_status("shop", |status| {
            mentions(status, "a repository may not read")
        })
        .await;
}

#[tokio::test]
async fn the_specs_patches_and_components_are_no_manifests() {
    let fleet = Fleet::shared(1).await;
    let component =
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [more.yaml]";
    let revision = fleet
        .repository
        .write("web.yaml", config_map("web", "plain"))
        .write("patch.yaml", config_map("web", "patched-${cluster.name}"))
        .write("extra/kustomization.yaml", component)
        .write("extra/more.yaml", config_map("more", "x"))
        .commit("Begin");
    let build = json!({"patches": [{"path": "patch.yaml"}], "components": ["extra"]});
    fleet.write_set("shop", &json!({"build": build}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["more=x", "web=patched-spoke-0"]
    );
}

#[tokio::test]
async fn a_large_set_waits_for_room_among_the_builds_and_a_small_one_never_does() {
    let fleet = Fleet::shared(1).await;
    for (set, maps) in [("first", 3), ("second", 3), ("small", 1)] {
        for number in 0..maps {
            let manifest = fleet.config_map(&format!("{set}-{number}"), &"x".repeat(400_000));
            let path = format!("{set}/{number}.yaml");
            fleet.repository.write(path, manifest);
        }
    }
    let revision = fleet.repository.commit("Begin");
    let add = |name| fleet.write_set(name, &json!({"build": {"path": name}}));
    add("first");
    let daemon = fleet.launch().arg("--build-memory=3").start().await;
    daemon.wait_until_ready("first", &revision).await;

    add("small");
    daemon.wait_until_ready("small", &revision).await;
    add("second");
    let is_refused = |status: &Value| mentions(status, "raise --build-memory");
    daemon.wait_for_status("second", is_refused).await;

    fleet.config.remove("set-first.yaml");
    fleet.config.remove("set-small.yaml");
    daemon.wait_until_ready("second", &revision).await;
}
