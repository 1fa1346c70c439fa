//! Flux's objects on a cluster. Its controllers are not to be had, so the test writes what they would.

use lockstep_testbed::{Cluster, Folder, Repository, condition, manifest};
use serde_json::{Value, json};

use super::{SETS, assert_has, expect, spec_in, take_over};
use crate::harness::{launch_on, lockstep};

const FLUX: &str = "flux-system";
const KIND: &str = "Kustomization.kustomize.toolkit.fluxcd.io";
const DOMAIN: &str = "private.example.com";

fn kustomization(name: &str, post_build: &Value) -> Value {
    json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": FLUX},
        "spec": {"path": name, "prune": true, "sourceRef": {"kind": "GitRepository", "name": FLUX}, "postBuild": post_build},
    })
}

fn root() -> Value {
    kustomization(
        "root",
        &json!({"substituteFrom": [{"kind": "Secret", "name": "private"}]}),
    )
}

fn child(domain: &str) -> Value {
    kustomization(
        "shop",
        &json!({"substitute": {"HOST": format!("shop.{domain}")}}),
    )
}

/// `object` as the Kustomization `parent` applies it.
fn applied_by(parent: &str, object: Value) -> Value {
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": parent, "kustomize.toolkit.fluxcd.io/namespace": FLUX});
    manifest::merged(object, &json!({"metadata": {"labels": labels}}))
}

fn running(kustomization: Value, inventory: &[&str]) -> Value {
    let entries: Vec<_> = inventory
        .iter()
        .map(|id| json!({"id": id, "v": "v1"}))
        .collect();
    let more = json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}, "status": {"inventory": {"entries": entries}}});
    manifest::merged(kustomization, &more)
}

async fn cluster_with_flux(repository: &Repository) -> Cluster {
    let cluster = Cluster::start_bare().await;
    cluster
        .apply(&manifest::schemaless_crd(
            "kustomize.toolkit.fluxcd.io",
            "v1",
            "Kustomization",
        ))
        .await;
    cluster
        .apply(&manifest::schemaless_crd(
            "source.toolkit.fluxcd.io",
            "v1",
            "GitRepository",
        ))
        .await;
    cluster.wait_for_definitions().await;
    let source = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "GitRepository",
        "metadata": {"name": FLUX, "namespace": FLUX},
        "spec": {"url": repository.url(), "ref": {"branch": "main"}, "interval": "1s"},
    });
    let objects = [
        manifest::namespace(FLUX),
        manifest::secret(FLUX, "private", "DOMAIN", DOMAIN),
        source,
        running(
            root(),
            &["flux-system_shop_kustomize.toolkit.fluxcd.io_Kustomization"],
        ),
        running(
            applied_by("root", child(DOMAIN)),
            &["default_app__ConfigMap", "default_extra__ConfigMap"],
        ),
        applied_by(
            "shop",
            manifest::config_map("default", "app", &format!("shop.{DOMAIN}")),
        ),
    ];
    for object in &objects {
        cluster.apply_as("kustomize-controller", object).await;
    }
    cluster
}

#[tokio::test]
async fn a_tree_is_taken_over_from_the_top_and_a_later_edit_to_it_is_reported() {
    let (repository, config) = (Repository::start(), Folder::create());
    repository.write("root/shop.yaml", child("${DOMAIN}").to_string());
    let revision = repository
        .write(
            "shop/app.yaml",
            manifest::config_map("default", "app", "${HOST}").to_string(),
        )
        .commit("Begin");
    let cluster = cluster_with_flux(&repository).await;
    let uid = async || {
        cluster.get("ConfigMap", "default", "app").await.unwrap()["metadata"]["uid"].take()
    };
    let (before, import) = (uid().await, || {
        lockstep()
            .args(["import", "--kubeconfig"])
            .arg(cluster.kubeconfig())
    });

    let printed = expect(0, import()).await;
    assert!(!printed.stdout.contains(DOMAIN) && !printed.stderr.contains(DOMAIN));
    assert_has(
        &printed.stderr,
        &["Secret flux-system/private: the sets need it as lockstep-system/private"],
    );
    expect(0, import().arg("--out").arg(config.path())).await;
    assert_eq!(
        spec_in(&config, "shop")["build"]["vars"],
        json!({"HOST": "shop.${vars.DOMAIN}"})
    );
    config.write(
        "private.yaml",
        manifest::secret(SETS, "private", "DOMAIN", DOMAIN).to_string(),
    );

    let refusal = expect(1, take_over("shop", &config)).await.stderr;
    assert_has(
        &refusal,
        &[
            "is kept by Kustomization flux-system/root",
            "has configmap/extra in default, and the set does not",
        ],
    );
    expect(0, take_over("root", &config)).await;
    assert!(cluster.get(KIND, FLUX, "shop").await.is_some());

    // As if a take-over had been cut off once Flux had let go.
    cluster
        .patch(
            KIND,
            FLUX,
            "shop",
            &json!({"metadata": {"finalizers": null}}),
        )
        .await;
    cluster.delete(KIND, FLUX, "shop").await;
    expect(0, take_over("shop", &config)).await;
    let daemon = launch_on(&config).start().await;
    daemon
        .wait_until_ready(&format!("{SETS}/shop"), &revision)
        .await;
    assert_eq!(uid().await, before);

    let edited = repository
        .write("root/shop.yaml", child("example.org").to_string())
        .commit("Edit");
    let status = daemon
        .wait_until_ready(&format!("{SETS}/root"), &edited)
        .await;
    let outdated = condition(&status, "ImportOutdated")["message"].to_string();
    assert_has(
        &outdated,
        &["Kustomization/flux-system/shop at root/shop.yaml:1 was changed"],
    );
    assert!(cluster.list(KIND, FLUX).await.is_empty());

    let again = lockstep()
        .args(["import", "-f", "-", "--root"])
        .arg(repository.work_path())
        .arg("--kubeconfig")
        .arg(cluster.kubeconfig());
    let source = cluster
        .list("GitRepository.source.toolkit.fluxcd.io", FLUX)
        .await
        .remove(0);
    expect(
        0,
        again
            .arg("--out")
            .arg(config.path())
            .stdin(manifest::print([&root(), &source])),
    )
    .await;
    cluster
        .wait_for("ConfigMap", "default", "app", |it| {
            it["data"]["value"] == "shop.example.org"
        })
        .await;
    daemon
        .wait_for_status(&format!("{SETS}/root"), |it| {
            condition(it, "ImportOutdated")["status"] == "False"
        })
        .await;
}

#[tokio::test]
async fn what_flux_still_waits_for_or_applies_from_elsewhere_is_not_taken_over() {
    let (repository, config) = (Repository::start(), Folder::create());
    repository
        .write("root/shop.yaml", child("${DOMAIN}").to_string())
        .commit("Begin");
    let cluster = cluster_with_flux(&repository).await;
    let waits = json!({"spec": {"dependsOn": [{"name": "root"}]}});
    cluster
        .apply(&manifest::merged(
            kustomization("later", &json!({})),
            &waits,
        ))
        .await;
    let import = lockstep()
        .args(["import", "--kubeconfig"])
        .arg(cluster.kubeconfig());
    expect(0, import.arg("--out").arg(config.path())).await;
    config.write(
        "private.yaml",
        manifest::secret(SETS, "private", "DOMAIN", DOMAIN).to_string(),
    );

    let refusal = expect(1, take_over("root", &config)).await.stderr;
    assert_has(
        &refusal,
        &["is waited for by Kustomization flux-system/later"],
    );
    cluster.delete(KIND, FLUX, "later").await;
    cluster
        .patch(KIND, FLUX, "root", &applied_by("fleet", json!({})))
        .await;
    let refusal = expect(1, take_over("root", &config)).await.stderr;
    assert_has(&refusal, &["has the mark of the Kustomization fleet"]);
    assert!(cluster.get(KIND, FLUX, "root").await.is_some());
}

#[tokio::test]
async fn what_flux_has_decrypted_or_filled_in_is_not_printed() {
    let repository = Repository::start();
    let encrypted = json!({"data": {"value": "ENC[AES256_GCM,data:AA==,type:str]"}, "sops": {"mac": "ENC[]", "age": [{}]}});
    let settings = manifest::config_map(FLUX, "settings", "hunter22");
    repository
        .write(
            "root/settings.yaml",
            manifest::merged(settings.clone(), &encrypted).to_string(),
        )
        .commit("Begin");
    let cluster = cluster_with_flux(&repository).await;
    let filled = json!({"spec": {
        "images": [{"name": "web", "newName": format!("{DOMAIN}/web")}],
        "postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]},
    }});
    cluster.apply(&applied_by("root", settings)).await;
    cluster.patch(KIND, FLUX, "shop", &filled).await;

    let import = lockstep()
        .args(["import", "--kubeconfig"])
        .arg(cluster.kubeconfig());
    let printed = expect(0, import).await.stdout;
    assert_has(&printed, &["${vars.DOMAIN}/web"]);
    assert!(
        !printed.contains(DOMAIN) && !printed.contains("hunter22"),
        "{printed}"
    );
}

#[tokio::test]
async fn without_the_source_nothing_that_flux_may_have_decrypted_is_printed() {
    let repository = Repository::start();
    let cluster = cluster_with_flux(&repository).await;
    let decrypts =
        json!({"spec": {"decryption": {"provider": "sops", "secretRef": {"name": "age"}}}});
    let variables = json!({"substitute": {"WORD": "hunter22"}, "substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]});
    cluster
        .apply(&applied_by(
            "root",
            manifest::config_map(FLUX, "settings", "hunter22"),
        ))
        .await;
    cluster.patch(KIND, FLUX, "root", &decrypts).await;
    cluster
        .patch(
            KIND,
            FLUX,
            "shop",
            &json!({"spec": {"postBuild": variables}}),
        )
        .await;

    let import = lockstep()
        .args(["import", "--kubeconfig"])
        .arg(cluster.kubeconfig());
    let printed = expect(1, import).await;
    assert_has(
        &printed.stderr,
        &[
            "build.vars is left out",
            "ConfigMap flux-system/settings: the sets need it",
        ],
    );
    assert!(!printed.stdout.contains("hunter22") && !printed.stderr.contains("hunter22"));
}
