//! `lockstep import -f`: each tool's defaults, and what has no equivalent.

use lockstep_testbed::{Folder, Output};
use serde_json::{Value, json};

use super::{assert_has, expect, spec_in};
use crate::harness::lockstep;

/// Imports `text` as `all.yaml` into `config`, which must then be valid.
async fn import_into(config: &Folder, code: i32, text: &str) -> Output {
    let files = Folder::create();
    files.write("all.yaml", text);
    let import = || {
        lockstep()
            .current_dir(files.path())
            .args(["import", "-f", "all.yaml"])
    };
    let output = expect(code, import().arg("--out").arg(config.path())).await;
    expect(0, lockstep().arg("validate").arg(config.path())).await;
    assert_eq!(
        import().output().await.stdout,
        import().output().await.stdout
    );
    output
}

async fn import(code: i32, text: &str) -> (Folder, String) {
    let config = Folder::create();
    let notes = import_into(&config, code, text).await.stderr;
    (config, notes)
}

#[track_caller]
fn assert_fields(spec: &Value, wanted: &Value) {
    for (pointer, value) in wanted.as_object().into_iter().flatten() {
        assert_eq!(
            spec.pointer(pointer).unwrap_or(&Value::Null),
            value,
            "{pointer} of {spec:#}"
        );
    }
}

const RELEASE: &str = "apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: shop}
spec: {url: 'https://user:hunter22@charts.example.com', interval: 5m}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: shop}
spec:
  chart: {spec: {chart: web, version: '>=1.0.0', sourceRef: {kind: HelmRepository, name: charts}}}
  values: {log: '${cluster.name}', removed: null}
";

#[tokio::test]
async fn a_helm_release_keeps_fluxs_defaults() {
    let (config, notes) = import(0, RELEASE).await;
    assert_fields(
        &spec_in(&config, "web"),
        &json!({
            "/shadow": true,
            "/source/helm": {"url": "https://charts.example.com", "name": "web", "version": ">=1.0.0"},
            "/source/upgradePolicy": "Ignore",
            "/build/helm": {"releaseName": "web", "values": {"log": "$${cluster.name}", "removed": null}},
            "/apply": {"namespace": "shop", "drift": "Disabled", "updateChartCRDs": false},
            "/deletionPolicy": "Delete",
        }),
    );
    assert_has(
        &notes,
        &["all.yaml:4: HelmRepository charts: spec.url: its login is left out"],
    );

    let more = "  targetNamespace: prod
  upgrade: {remediation: {retries: 3}, crds: CreateReplace}
  valuesFrom: [{kind: Secret, name: login, valuesKey: word, targetPath: db.word, optional: true}]
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata: {name: chat, namespace: shop}
spec: {type: slack, secretRef: {name: chat}}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata: {name: all, namespace: shop}
spec: {providerRef: {name: chat}, eventSeverity: error, eventSources: [{kind: HelmRelease, name: '*'}]}
";
    let (config, _) = import(0, &format!("{RELEASE}{more}")).await;
    assert_fields(
        &spec_in(&config, "web"),
        &json!({
            "/build/helm/releaseName": "prod-web",
            "/build/helm/valuesFrom": [{"secretRef": {"name": "login", "key": "word"}, "targetPath": "db.word", "optional": true}],
            "/apply": {"namespace": "prod", "drift": "Disabled"},
            "/rollout": {"onFailure": "Rollback"},
            "/notify": [{"type": "Slack", "secretRef": {"name": "chat"}, "events": ["Failed"]}],
        }),
    );
}

#[tokio::test]
async fn a_field_without_an_equivalent_is_named_with_its_line_in_the_output_and_on_stderr() {
    let (config, notes) = import(
        1,
        &format!("{RELEASE}  install:\n    disableHooks: true\n  newField: 1\n  timeout: soon\n"),
    )
    .await;
    let named = [
        "all.yaml:13: HelmRelease web: spec.install.disableHooks",
        "all.yaml:14: HelmRelease web: spec.newField",
        "spec.apply.timeout",
    ];
    assert_has(&notes, &named);
    assert_has(
        &std::fs::read_to_string(config.join("sets/web.yaml")).unwrap(),
        &named,
    );
}

#[tokio::test]
async fn a_second_import_keeps_what_commands_wrote_and_never_overwrites_a_persons_edit() {
    let (config, _) = import(0, RELEASE).await;
    let edit = |from, to| {
        let text = std::fs::read_to_string(config.join("sets/web.yaml")).unwrap();
        config.write("sets/web.yaml", text.replace(from, to));
    };
    edit("shadow: true", "paused: true");
    import_into(&config, 0, &RELEASE.replace(">=1.0.0", "2.0.0")).await;
    assert_fields(
        &spec_in(&config, "web"),
        &json!({"/shadow": null, "/paused": true, "/source/helm/version": "2.0.0"}),
    );

    edit("drift: Disabled", "drift: Repair");
    import_into(&config, 0, &RELEASE.replace(">=1.0.0", "2.0.0")).await;
    let output = import_into(&config, 1, &RELEASE.replace(">=1.0.0", "3.0.0")).await;
    assert_has(&output.stderr, &["merge", "web.yaml.new"]);
    assert_fields(
        &spec_in(&config, "web"),
        &json!({"/apply/drift": "Repair", "/source/helm/version": "2.0.0"}),
    );
}

#[tokio::test]
async fn a_checkout_gives_the_whole_tree_with_the_order_that_it_implies() {
    let (root, config) = (Folder::create(), Folder::create());
    let kustomization = |name, more| {
        format!(
            "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: {name}, namespace: flux-system}}, spec: {{{more}}}}}"
        )
    };
    root.write(
        "clusters/prod/base.yaml",
        kustomization(
            "base",
            "wait: true, path: base, sourceRef: {kind: GitRepository, name: flux-system}",
        ),
    );
    root.write("clusters/prod/apps.yaml", kustomization("apps", "dependsOn: [{name: base}], path: prod, sourceRef: {kind: ExternalArtifact, name: apps}"));
    root.write(
        "clusters/prod/artifacts.yaml",
        "apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: all, namespace: flux-system}
spec:
  sources: [{alias: all, kind: GitRepository, name: flux-system}]
  artifacts: [{name: apps, copy: [{from: '@all/apps/**', to: '@artifact/'}]}]
",
    );
    root.write("base/web.yaml", RELEASE);
    root.write(
        "apps/prod/web.yaml",
        RELEASE.replace("namespace: shop", "namespace: other"),
    );
    let import = lockstep().current_dir(root.path()).args([
        "import",
        "-f",
        "clusters/prod",
        "--root",
        ".",
        "--out",
    ]);
    expect(0, import.arg(config.path())).await;

    let after_base = json!([{"name": "shop-web"}, {"name": "base"}]);
    assert_fields(
        &spec_in(&config, "apps"),
        &json!({"/build/path": "apps/prod", "/dependsOn": after_base, "/clusters/names": ["prod"], "/prune/enabled": false}),
    );
    assert_fields(
        &spec_in(&config, "other-web"),
        &json!({"/dependsOn/2/name": "base", "/dependsOn/1/name": "apps"}),
    );
    assert_fields(&spec_in(&config, "shop-web"), &json!({"/dependsOn": null}));
    assert_fields(
        &spec_in(&config, "flux-system"),
        &json!({"/build/path": "clusters/prod"}),
    );
}

const ARGO: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: eu, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster, env: prod}}
stringData: {name: eu-1, server: 'https://eu.example.com', config: '{"bearerToken": "hunter22"}'}
---
apiVersion: v1
kind: Secret
metadata: {name: git, namespace: argocd, labels: {argocd.argoproj.io/secret-type: repo-creds}}
stringData: {url: 'https://example.com/', username: ci, password: hunter22}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: shop, namespace: argocd}
spec:
  syncWindows:
    - {kind: deny, schedule: '0 22 * * *', duration: 8h, applications: ['web*']}
    - {kind: allow, schedule: '0 9 * * *', duration: 1h, namespaces: [other]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  project: shop
  destination: {name: eu-1, namespace: shop}
  sources:
    - repoURL: registry.example.com/charts
      chart: web
      targetRevision: 1.x
      helm: {valueFiles: [$values/prod/web.yaml], values: 'a: 1', parameters: [{name: b.c, value: '2'}]}
    - {repoURL: 'https://example.com/shop.git', targetRevision: stable, ref: values}
    - {repoURL: 'https://example.com/shop.git', path: extras}
  ignoreDifferences: [{group: apps, kind: Deployment, managedFieldsManagers: [scaler]}]
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: agents, namespace: argocd}
spec:
  goTemplate: true
  generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]
  template:
    metadata: {name: '{{.name}}-agents'}
    spec:
      source:
        repoURL: https://example.com/shop.git
        path: 'agents/{{index .metadata.labels "env"}}'
        kustomize: {images: ['agent=example.com/agent:{{.name}}']}
      destination: {server: '{{.server}}', namespace: agents}
      syncPolicy: {automated: {prune: true, selfHeal: true}}
"#;

#[tokio::test]
async fn applications_keep_argo_cds_defaults_and_its_secrets_are_only_referred_to() {
    let (config, notes) = import(0, ARGO).await;
    assert_fields(
        &spec_in(&config, "web"),
        &json!({
            "/source/git/revision": "stable",
            "/source/secretRef/name": "git",
            "/build/helm": {
                "releaseName": "web",
                "chart": {"url": "oci://registry.example.com/charts", "name": "web", "version": "1.x"},
                "valuesFiles": ["/prod/web.yaml"],
                "values": {"a": 1, "b": {"c": 2}},
            },
            "/clusters/names": ["eu-1"],
            "/apply/drift": "Report",
            "/apply/ignore": [{"group": "apps", "kind": "Deployment", "managers": ["scaler"]}],
            "/prune/enabled": false,
            "/rollout": {"waves": [{"name": "manual", "approval": "Manual"}], "windows": [{"type": "Deny", "schedule": "0 22 * * *", "duration": "8h"}]},
        }),
    );
    assert_fields(
        &spec_in(&config, "web-2"),
        &json!({"/build/path": "extras", "/build/ignore": ["/extras/*/"]}),
    );
    assert_fields(
        &spec_in(&config, "agents"),
        &json!({
            "/clusters": {"selector": {"matchLabels": {"env": "prod"}}},
            "/build/path": "agents/${cluster.labels.env}",
            "/build/images": [{"name": "agent", "newName": "example.com/agent", "newTag": "${cluster.name}"}],
            "/prune": null,
            "/deletionPolicy": "Delete",
        }),
    );
    let printed = lockstep()
        .args(["import", "-f", "-"])
        .stdin(ARGO)
        .succeed()
        .await;
    assert!(!printed.contains("hunter22") && !notes.contains("hunter22"));

    let secret = ARGO
        .split("---")
        .next()
        .unwrap()
        .replace("argocd,", "lockstep-system,");
    config.write("secret.yaml", secret);
    let warnings = expect(0, lockstep().arg("validate").arg(config.path()))
        .await
        .stderr;
    assert!(!warnings.contains("TargetCluster"), "{warnings}");
}

#[tokio::test]
async fn a_repo_sync_stays_in_its_namespace_and_a_hierarchy_is_named() {
    let text = "apiVersion: configsync.gke.io/v1beta1
kind: RepoSync
metadata: {name: repo-sync, namespace: shop}
spec: {git: {repo: 'https://example.com/shop.git', dir: /deploy, auth: none, period: 30s}}
";
    let (config, _) = import(0, text).await;
    assert_fields(
        &spec_in(&config, "repo-sync"),
        &json!({
            "/source/git/branch": "master",
            "/source/interval": "30s",
            "/build/path": "deploy",
            "/apply": {"scope": "Namespace", "namespace": "shop", "serviceAccountName": "ns-reconciler"},
        }),
    );
    let (_, notes) = import(1, &text.replace("RepoSync", "RootSync")).await;
    assert_has(&notes, &["spec.sourceFormat: Lockstep has no hierarchy"]);
}

#[tokio::test]
async fn clusters_with_like_names_stay_apart_and_argo_cds_variables_are_replaced_or_named() {
    let cluster = |name: &str, host: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {host}, namespace: argocd, labels: {{argocd.argoproj.io/secret-type: cluster}}}}, stringData: {{name: {name}, server: 'https://{host}'}}}}\n---\n"
        )
    };
    let application = "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  destination: {server: 'https://b', namespace: shop}
  syncPolicy: {syncOptions: [PruneLast=true, PrunePropagationPolicy=orphan]}
  source:
    repoURL: https://charts.example.com
    chart: web
    helm: {parameters: [{name: a, value: 'pa$$word'}, {name: b, value: '${ARGOCD_APP_NAME}-$ARGOCD_APP_NAMESPACE'}, {name: c, value: $ARGOCD_ENV_C}]}
";
    let (config, notes) = import(
        1,
        &[
            &cluster("Prod_EU", "a"),
            &cluster("prod-eu", "b"),
            application,
        ]
        .concat(),
    )
    .await;
    assert_fields(
        &spec_in(&config, "web"),
        &json!({"/clusters/names": ["prod-eu-2"], "/prune/last": true, "/build/helm/values": {"a": "pa$word", "b": "web-shop"}}),
    );
    assert_has(
        &notes,
        &[
            "Lockstep has no such variable",
            "no equivalent of PrunePropagationPolicy=orphan",
        ],
    );
}

#[tokio::test]
async fn fluxs_cloud_logins_buckets_and_keyless_signatures_carry_over() {
    let with_source = |kind: &str, spec: &str| {
        format!(
            "apiVersion: source.toolkit.fluxcd.io/v1\nkind: {kind}\nmetadata: {{name: it, namespace: shop}}\nspec: {spec}\n---\n\
             apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: web, namespace: shop}}\n\
             spec: {{prune: true, sourceRef: {{kind: {kind}, name: it}}}}\n"
        )
    };
    let signers = "[{issuer: '^https://id$', subject: 'team/shop'}]";
    let artifact = format!(
        "{{url: 'oci://gcr.io/shop', provider: gcp, serviceAccountName: puller, verify: {{provider: cosign, matchOIDCIdentity: {signers}}}}}"
    );
    let (config, _) = import(0, &with_source("OCIRepository", &artifact)).await;
    assert_fields(
        &spec_in(&config, "web"),
        &json!({
            "/source/identity": {"provider": "GCP", "serviceAccountName": "puller"},
            "/source/verify": {"identities": [{"issuer": "^https://id$", "subject": ".*(?:team/shop).*"}]},
        }),
    );

    for (spec, bucket, note) in [
        (
            "{bucketName: shop, endpoint: 'minio:9000', insecure: true, secretRef: {name: keys}}",
            json!({"url": "s3://shop", "endpoint": "http://minio:9000"}),
            "",
        ),
        (
            "{bucketName: shop, endpoint: s3.amazonaws.com, region: eu-west-1, provider: aws}",
            json!({"url": "s3://shop", "region": "eu-west-1"}),
            "name a ServiceAccount in source.identity",
        ),
        (
            "{bucketName: shop, endpoint: 'https://team.blob.core.windows.net', provider: azure, prefix: apps/}",
            json!({"url": "az://team/shop", "endpoint": "https://team.blob.core.windows.net"}),
            "the whole bucket is read",
        ),
    ] {
        let (config, notes) = import(0, &with_source("Bucket", spec)).await;
        assert_fields(&spec_in(&config, "web"), &json!({"/source/bucket": bucket}));
        assert_has(&notes, &[note]);
    }
}
