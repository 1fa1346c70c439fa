//! Registries, buckets and Azure DevOps.

use lockstep_testbed::{Clouds, Fault, Folder, GitServer, Registry, Run, eventually};
use serde_json::{Value, json};

use super::{Federation, PROVIDERS, assert_no_token, deployer, says};
use crate::{
    harness::{Fleet, lockstep},
    hub::HOME,
};

const REGISTRIES: [&str; 3] = [
    "123456789012.dkr.ecr.eu-west-1.amazonaws.com",
    "europe-docker.pkg.dev",
    "shop.azurecr.io",
];
const BUCKETS: [&str; 3] = ["s3://shop/apps", "gs://shop/apps", "az://shop/shop/apps"];

fn artifact(host: &str, repository: &str, identity: &Value) -> Value {
    json!({"source": {"type": "OCI", "git": null, "oci": {"url": format!("oci://{host}/{repository}")}, "identity": identity}})
}

/// Publishes a ConfigMap for each cloud, in a repository, and both have its name.
async fn publish(federation: &Federation, registry: &Registry, value: &str) {
    for name in PROVIDERS.map(str::to_lowercase) {
        let manifest = federation.hub.fleet.config_map(&name, value);
        registry
            .push(&name, "latest", &[("app.yaml", &manifest)])
            .await;
    }
}

#[tokio::test]
async fn each_cloud_is_pulled_from_as_the_service_account_through_renewals_and_an_outage() {
    let (federation, registry) = tokio::join!(Federation::with_spokes(1), Registry::start());
    let (Federation { hub, clouds }, git) = (&federation, GitServer::start());
    clouds.host_registry(&registry);
    clouds.host_git(&git);
    clouds.permit("team");
    // The shortest that Google's impersonation is taken with.
    clouds.set_lifetime(30);
    federation.add_tenant("team", "team").await;
    publish(&federation, &registry, "1").await;
    let repository = git.create("org/project/_git/shop");
    repository
        .write("app.yaml", hub.fleet.config_map("devops", "1"))
        .commit("Begin");
    for (provider, host) in PROVIDERS.into_iter().zip(REGISTRIES) {
        let name = provider.to_lowercase();
        hub.apply_set("team", &name, &artifact(host, &name, &deployer(provider)))
            .await;
    }
    let source = json!({"git": {"url": "https://dev.azure.com/org/project/_git/shop.git"}, "identity": deployer("Azure")});
    hub.apply_set("team", "devops", &json!({"source": source}))
        .await;
    let daemon = federation.start().await;
    for name in ["aws", "gcp", "azure", "devops"] {
        hub.fleet.wait_for_value(0, name, "1").await;
    }

    let exchanges = || {
        ["sts.eu-west-1", "sts.googleapis", "login.microsoftonline"]
            .map(|it| clouds.requests_to(it))
    };
    let (before, downloads) = (exchanges(), repository.downloads());
    eventually("new tokens", async || {
        exchanges()
            .iter()
            .zip(before)
            .all(|(now, then)| *now > then)
    })
    .await;
    eventually("polls to share a token", async || {
        repository.polls() > exchanges()[2] + 5
    })
    .await;
    assert_eq!(repository.downloads(), downloads);

    clouds.http().set_fault(Some(Fault::Unavailable));
    federation.trouble("team", "aws", "SourceUnreachable").await;
    let (spoke, edit) = (
        &hub.fleet.spokes[0].cluster,
        json!({"data": {"value": "edited"}}),
    );
    spoke
        .patch("ConfigMap", &hub.fleet.namespace, "aws", &edit)
        .await;
    hub.fleet.wait_for_value(0, "aws", "1").await;
    clouds.http().set_fault(None);
    publish(&federation, &registry, "2").await;
    for name in ["aws", "gcp", "azure"] {
        hub.fleet.wait_for_value(0, name, "2").await;
    }
    assert_no_token(&daemon.process().log());
}

#[tokio::test]
async fn each_refusal_has_its_reason_and_a_tenant_gets_no_other_identity() {
    let (federation, registry) = tokio::join!(Federation::with_spokes(1), Registry::start());
    let Federation { hub, clouds } = &federation;
    clouds.host_registry(&registry);
    publish(&federation, &registry, "1").await;
    federation.add_tenant("team", "team").await;
    federation.add_tenant("thief", "team").await;
    let own = artifact(REGISTRIES[0], "aws", &json!({"provider": "AWS"}));
    hub.apply_set(HOME, "own", &own).await;
    let daemon = federation.start().await;
    hub.fleet.wait_for_value(0, "aws", "1").await;

    // The same request as the daemon's own, whose poller must not be shared.
    hub.apply_set("thief", "own", &own).await;
    says(
        &federation
            .trouble("thief", "own", "IdentityNotAllowed")
            .await,
        &["identity.serviceAccountName"],
    );
    let diff = hub.command(&["diff", "thief/own", "--hub"]);
    says(
        &clouds.lead(diff).output().await.stderr,
        &["identity.serviceAccountName"],
    );
    let mut elsewhere = artifact(&registry.image("x"), "y", &deployer("GCP"));
    elsewhere["source"]["oci"]["insecure"] = true.into();
    registry.http().require_password("some", "body");
    hub.apply_set("team", "elsewhere", &elsewhere).await;
    says(
        &federation
            .trouble("team", "elsewhere", "IdentityNotAllowed")
            .await,
        &["is no registry of GCP"],
    );
    assert!(
        registry
            .http()
            .requests()
            .iter()
            .all(|it| !it.headers.contains_key("authorization"))
    );
    let absent = json!({"provider": "AWS", "serviceAccountName": "absent"});
    hub.apply_set("team", "absent", &artifact(REGISTRIES[0], "aws", &absent))
        .await;
    says(
        &federation
            .trouble("team", "absent", "IdentityInvalid")
            .await,
        &["ServiceAccount team/absent", "not found"],
    );

    let denials = [
        ("AccessDenied", "grant ecr:GetAuthorizationToken"),
        ("AuthenticationFailed", "right to pull"),
        ("AuthenticationFailed", "right to pull"),
    ];
    for ((provider, host), (reason, grant)) in PROVIDERS.into_iter().zip(REGISTRIES).zip(denials) {
        let name = provider.to_lowercase();
        for namespace in ["thief", "team"] {
            hub.apply_set(
                namespace,
                &name,
                &artifact(host, &name, &deployer(provider)),
            )
            .await;
        }
        let refused = federation
            .trouble("thief", &name, "TokenExchangeRefused")
            .await;
        says(
            &refused,
            &[
                &format!("the {provider} identity of ServiceAccount thief/deployer"),
                "system:serviceaccount:thief:deployer",
            ],
        );
        says(
            &federation.trouble("team", &name, reason).await,
            &["ServiceAccount team/deployer", grant],
        );
    }

    // A pool by name, and no service account of Google's.
    clouds.permit("team");
    let pool = "projects/1/locations/global/workloadIdentityPools/hub/providers/hub";
    federation
        .annotate(
            "team",
            &json!({"lockstep.dev/gcp-workload-identity-provider": pool}),
        )
        .await;
    hub.fleet.wait_for_value(0, "gcp", "1").await;
    assert_no_token(&daemon.process().log());
    drop(daemon);
    let _daemon = federation.start().await;
    says(
        &federation.trouble("team", "aws", "IdentityInvalid").await,
        &["lacks the annotation eks.amazonaws.com/role-arn"],
    );
    publish(&federation, &registry, "2").await;
    hub.fleet.wait_for_value(0, "gcp", "2").await;
}

#[tokio::test]
async fn the_command_line_reads_each_clouds_buckets_and_registry_as_the_machine() {
    let (clouds, registry) = tokio::join!(Clouds::start_with_aws(), Registry::start());
    clouds.host_registry(&registry);
    clouds.create_s3_bucket().await;
    let manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-registry}\n";
    registry
        .push("shop", "latest", &[("app.yaml", manifest)])
        .await;
    for ((provider, bucket), host) in PROVIDERS.into_iter().zip(BUCKETS).zip(REGISTRIES) {
        for (source, name) in [
            (bucket, "from-bucket"),
            (&format!("oci://{host}/shop"), "from-registry"),
        ] {
            let build = || clouds.lead(lockstep()).args(["build", source]);
            says(
                &build().args(["--identity", provider]).succeed().await,
                &[name],
            );
            assert_eq!(build().output().await.stdout, "", "{source} needs a login");
        }
    }
}

#[tokio::test]
async fn a_chart_and_a_followed_image_take_an_identity_too() {
    let (fleet, registry, clouds) = (
        Fleet::shared(1).await,
        Registry::start().await,
        Clouds::start(),
    );
    clouds.host_registry(&registry);
    let chart = Folder::create();
    chart.write("Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n");
    chart.write("templates/db.yaml", fleet.config_map("db", "from-chart"));
    for line in [
        "package .".to_owned(),
        format!(
            "push --plain-http db-1.0.0.tgz oci://{}/charts",
            registry.back_door()
        ),
    ] {
        Run::tool("helm")
            .current_dir(chart.path())
            .args(line.split(' '))
            .succeed()
            .await;
    }
    let digest = registry.push_image("web", "1.0.0", &[&[("a", "1")]]).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    let follow = json!({"semver": "1.x", "identity": deployer("Azure")});
    fleet.write_set("shop", &json!({"build": {
        "helm": {"chart": {"url": "oci://europe-docker.pkg.dev/charts", "name": "db", "identity": deployer("GCP")}},
        "images": [{"name": "shop.azurecr.io/web", "follow": follow}],
    }}));

    let daemon = clouds.lead_daemon(fleet.launch()).start().await;

    let status = daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(status["source"]["images"][0]["digest"], digest);
    fleet.wait_for_value(0, "db", "from-chart").await;
}
