//! What `lookup` may read, and who renders for whom.

use std::{fs, os::unix::fs::PermissionsExt as _};

use lockstep_testbed::{Cluster, Folder, manifest, tool};
use serde_json::{Value, json};

use super::{LOGIN, REVISION, map};
use crate::harness::{Fleet, lockstep};

fn copy_of(namespace: &str) -> String {
    let secret = format!("(lookup `v1` `Secret` `{namespace}` `given`)");
    let value = format!("dig `data` `value` `` {secret} | b64dec");
    map(
        "copy",
        &format!("{{{{ {value} | required `give the Secret` }}}}"),
    )
}

fn says(target: &Value, text: &str) -> bool {
    target["message"]
        .as_str()
        .is_some_and(|it| it.contains(text))
}

#[tokio::test]
async fn each_cluster_keeps_a_password_of_its_own_under_one_release() {
    let fleet = Fleet::shared(2).await;
    let first = fleet.commit_chart(&[LOGIN, &map("app", "1")]);
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    let installed = daemon.wait_until_ready("shop", &first).await;
    let passwords = [fleet.password(0).await, fleet.password(1).await];
    assert_ne!(passwords[0], passwords[1]);

    daemon.restart().await;
    let restarted = daemon.wait_until_ready("shop", &first).await;
    assert_eq!(
        restarted["source"]["release"],
        installed["source"]["release"]
    );

    let second = fleet.commit_chart(&[LOGIN, &map("app", "2")]);
    daemon.wait_until_ready("shop", &second).await;
    assert_eq!(
        [fleet.password(0).await, fleet.password(1).await],
        passwords
    );
}

#[tokio::test]
async fn a_chart_that_needs_a_secret_waits_for_it_and_never_shows_it() {
    let fleet = Fleet::shared(1).await;
    let copy = copy_of(&fleet.namespace);
    let first = fleet.commit_chart(&[&copy]);
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;
    let target = daemon
        .wait_for_target("shop", "spoke-0", |it| says(it, "give the Secret"))
        .await;
    assert_eq!(target["reason"], "HelmFailed");

    let given = manifest::secret(&fleet.namespace, "given", "value", "open-sesame");
    fleet.spokes[0].cluster.apply(&given).await;
    daemon.wait_until_ready("shop", &first).await;
    assert_eq!(fleet.config_maps(0).await, ["copy=open-sesame"]);

    fleet.commit_chart(&[&copy.replace("required `give the Secret`", "printf `bad: %s` | fail")]);
    daemon
        .wait_for_target("shop", "spoke-0", |it| says(it, "bad: ***"))
        .await;
    daemon.terminate().await;
    fleet.commit_chart(&[&copy.replace("name: copy", "name: other")]);
    let diff = fleet.command("diff other -f .", 1).await.stdout;
    assert!(
        diff.contains("***") && !diff.contains("open-sesame"),
        "{diff}"
    );
}

#[tokio::test]
async fn a_refused_lookup_keeps_the_last_release() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let elsewhere = cluster.create_namespace("bank").await;
    cluster
        .apply(&manifest::secret(
            &elsewhere,
            "given",
            "value",
            "open-sesame",
        ))
        .await;
    let tenant = cluster.service_account(namespace, "tenant").await;
    let binding = format!(
        "create rolebinding tenant --clusterrole=cluster-admin --user={}",
        tenant.user()
    );
    let kubectl = cluster.kubectl().args(binding.split(' '));
    kubectl.args(["-n", namespace]).succeed().await;
    cluster
        .wait_until_allowed(tenant.user(), "get", "secrets", namespace)
        .await;
    let first = fleet.commit_chart(&[LOGIN]);
    fleet.write_set("shop", &json!({"apply": {"serviceAccountName": "tenant"}}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    let password = fleet.password(0).await;

    // One that the chart makes only where the first finds nothing is not held against it.
    let unless = |body: &str| {
        format!(
            "{{{{ if not (lookup `v1` `Secret` .Release.Namespace `login`) }}}}\n{body}{{{{ end }}}}"
        )
    };
    let second = fleet.commit_chart(&[LOGIN, &unless(&copy_of(&elsewhere))]);
    daemon.wait_until_ready("shop", &second).await;

    fleet.commit_chart(&[LOGIN, &copy_of(&elsewhere)]);
    let target = daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Failed")
        .await;
    assert_eq!(target["reason"], "Forbidden");
    assert!(
        says(&target, tenant.user()) && says(&target, &elsewhere),
        "{target}"
    );

    fleet.write_set("shop", &json!({"apply": {"scope": "Namespace"}}));
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["reason"] == "OutOfScope")
        .await;
    assert_eq!(
        (fleet.password(0).await, fleet.config_maps(0).await),
        (password, Vec::new())
    );
}

#[tokio::test]
async fn a_frozen_cluster_draws_no_password_and_holds_up_no_other() {
    let fleet = Fleet::on(vec![Cluster::shared(0).await, Cluster::start_bare().await]).await;
    let first = fleet.commit_chart(&[LOGIN, &map("app", "1")]);
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    let password = fleet.password(1).await;

    fleet.spokes[1].cluster.freeze();
    let second = fleet.commit_chart(&[LOGIN, &map("app", "2")]);
    fleet.wait_for_value(0, "app", "2").await;
    fleet.spokes[1].cluster.thaw();
    daemon.wait_until_ready("shop", &second).await;
    assert_eq!(fleet.password(1).await, password);
}

#[tokio::test]
async fn clusters_share_a_rendering_unless_the_chart_looks_up_or_draws() {
    let (fleet, folder) = (Fleet::shared(3).await, Folder::create());
    let (runs, helm) = (folder.write("runs", ""), tool("helm"));
    let (runs_path, helm) = (runs.display(), helm.display());
    let script = format!("#!/bin/sh\necho \"$1\" >> '{runs_path}'\nexec '{helm}' \"$@\"\n");
    let counting = folder.write("helm", script);
    fs::set_permissions(&counting, fs::Permissions::from_mode(0o755)).unwrap();
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.launch().arg("--helm").arg(counting).start().await;

    for (expression, expected) in [
        ("plain", 1),
        // The draft, and one for all that are at this revision.
        (REVISION, 2),
        ("{{ randAlphaNum 8 }}", 4),
    ] {
        folder.write("runs", "");
        let revision = fleet.commit_chart(&[&map("app", expression)]);
        daemon.wait_until_ready("shop", &revision).await;
        let count = fs::read_to_string(&runs)
            .unwrap()
            .matches("template")
            .count();
        assert_eq!(count, expected, "{expression}");
    }
    assert_ne!(fleet.config_maps(0).await, fleet.config_maps(1).await);
}

#[tokio::test]
async fn a_diff_looks_up_as_an_apply_does_and_a_build_says_that_it_cannot() {
    let fleet = Fleet::shared(1).await;
    fleet.commit_chart(&[LOGIN, &map("app", REVISION)]);
    fleet.command("apply shop -f .", 0).await;
    assert_eq!(fleet.command("diff shop -f .", 0).await.stdout, "");
    fleet.command("apply shop -f .", 0).await;
    assert_eq!(fleet.config_maps(0).await, ["app=1 install"]);

    fleet.commit_chart(&[LOGIN, &map("app", REVISION), &map("more", "1")]);
    let diff = fleet.command("diff shop -f .", 1).await.stdout;
    assert!(
        diff.contains("2 upgrade") && !diff.contains("login"),
        "{diff}"
    );

    let built = fleet.at_desk(lockstep(), "build .").output().await;
    assert!(
        built.stderr.contains("`lookup` found nothing"),
        "{}",
        built.stderr
    );
}

#[tokio::test]
async fn a_variable_in_a_chart_that_needs_its_cluster_makes_a_release() {
    let fleet = Fleet::shared(1).await;
    let needed = "{{ (lookup `v1` `Namespace` `` `default`).kind | required `no cluster` }}";
    let none = "{{ lookup `v1` `Secret` `` `login` | len }}";
    fleet.commit_chart(&[&map("app", &format!("{needed} {none} ${{vars.color}}"))]);
    for color in ["red", "blue"] {
        fleet
            .command(&format!("apply shop -f . --var color={color}"), 0)
            .await;
        assert_eq!(
            fleet.config_maps(0).await,
            [format!("app=Namespace 0 {color}")]
        );
    }
}

#[tokio::test]
async fn a_chart_finds_its_password_where_a_kustomization_has_put_it() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let repository = &fleet.repository;
    let chart = "apiVersion: v2
name: shop
version: 1.0.0
";
    repository.write("base/charts/shop/Chart.yaml", chart);
    let write_login = |guard: &str| {
        let name = "{name: {{ dig `metadata` `name` `login` $old }} }";
        let login = LOGIN.replace("{name: login}", name);
        let guard =
            format!("{{{{ if and {guard} (not $old) }}}}{{{{ fail `no login` }}}}{{{{ end }}}}");
        repository.write("base/charts/shop/templates/login.yaml", login + &guard);
    };
    let release = async |number: u32, code| {
        let rest = format!("commonAnnotations: {{release: '{number}'}}");
        let one = format!(
            "resources: [../base]
namePrefix: one-
{rest}"
        );
        repository.write("one/kustomization.yaml", one);
        let output = fleet.command("apply shop -f .", code).await;
        let secret = cluster.get("Secret", namespace, "one-login").await;
        (secret.unwrap()["data"]["word"].take(), output.stderr)
    };
    repository.write("kustomization.yaml", "resources: [one]");
    repository.write("base/kustomization.yaml", "helmCharts: [{name: shop}]");
    write_login(".Release.IsUpgrade");
    let (password, _) = release(1, 0).await;
    assert_eq!(release(2, 0).await.0, password);

    // The draft fails now, so only a rendering for the cluster shows where the Secret goes.
    let strangers = manifest::secret(namespace, "login", "word", "of another release");
    cluster.apply(&strangers).await;
    let placed = format!("helmCharts: [{{name: shop, namespace: {namespace}}}]");
    repository.write("base/kustomization.yaml", placed);
    write_login("true");
    assert_eq!(release(3, 0).await.0, password);

    repository.write(
        "two/kustomization.yaml",
        "resources: [../base]
namePrefix: two-",
    );
    repository.write("kustomization.yaml", "resources: [one, two]");
    let (kept, refusal) = release(4, 2).await;
    let advice = format!("could mean secret/one-login in {namespace} or secret/two-login in");
    assert!(refusal.contains(&advice), "{refusal}");
    assert_eq!(kept, password);
}

#[tokio::test]
async fn a_renamed_secret_that_is_printed_only_while_it_is_missing_stays_in_use() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let chart = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
    let repository = fleet.repository.write("charts/shop/Chart.yaml", chart);
    let templates = format!(
        "{{{{ if not (lookup `v1` `Secret` .Release.Namespace `login`) }}}}\n---\n{}\n{{{{ end }}}}\n---\n{}",
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: x{{ randAlphaNum 16 }} }}",
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}, imagePullSecrets: [{name: login}]}",
    );
    repository.write("charts/shop/templates/all.yaml", templates);
    let mut passwords = Vec::new();
    for release in [1, 2] {
        let kustomization = json!({
            "helmCharts": [{"name": "shop", "namespace": namespace}],
            "namePrefix": "one-",
            "commonAnnotations": {"release": release.to_string()},
        });
        repository.write("kustomization.yaml", kustomization.to_string());
        fleet.command("apply shop -f .", 0).await;
        let user = cluster.get("ServiceAccount", namespace, "one-web").await;
        assert_eq!(user.unwrap()["imagePullSecrets"][0]["name"], "one-login");
        let secret = cluster.get("Secret", namespace, "one-login").await;
        passwords.push(secret.unwrap()["data"]["word"].take());
    }
    assert_eq!(passwords[0], passwords[1]);
}
