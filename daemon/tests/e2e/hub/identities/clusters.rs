//! Clusters that are reached without a kubeconfig.

use kube::config::Kubeconfig;
use lockstep_identity::{Account, Reason};
use lockstep_testbed::{
    Authority, Clouds, Cluster, ClusterOptions, Fault, Folder, HttpServer, eventually, manifest,
};
use lockstep_transport::{ClientEnvironment, client_config};
use serde_json::{Value, json};

use super::{Federation, PROVIDERS, assert_no_token, deployer, says};
use crate::hub::CLUSTER;

const NAMES: [&str; 3] = [
    "arn:aws:eks:eu-west-1:123456789012:cluster/prod",
    "projects/shop/locations/eu/clusters/prod",
    "/subscriptions/0a-1/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/prod",
];

async fn start_spoke(flag: String) -> Cluster {
    let options = ClusterOptions {
        controllers: false,
        api_server_flags: vec![
            flag,
            "--authentication-token-webhook-cache-ttl=0s".to_owned(),
        ],
        ..ClusterOptions::default()
    };
    Cluster::start_with(options).await
}

/// A TargetCluster of the tenant `team`, and a set that gives it a ConfigMap. All have this name.
async fn deploy_to(federation: &Federation, name: &str, spec: &Value) {
    let Federation { hub, .. } = federation;
    let manifest = manifest::print([&manifest::config_map("default", name, "1")]);
    hub.fleet
        .repository
        .write(format!("{name}/app.yaml"), manifest)
        .commit(name);
    let cluster = manifest::lockstep(CLUSTER, "team", name, spec);
    hub.cluster
        .apply(&manifest::merged(
            cluster,
            &json!({"metadata": {"labels": {"name": name}}}),
        ))
        .await;
    let set = json!({"build": {"path": name}, "clusters": {"selector": {"matchLabels": {"name": name}}}, "apply": {"namespace": "default"}});
    hub.apply_set("team", name, &set).await;
}

/// Edits that ConfigMap, and waits until it has been repaired.
async fn disturb(spoke: &Cluster, name: &str) {
    let is_right = |it: &Value| it["data"]["value"] == "1";
    spoke.wait_for("ConfigMap", "default", name, is_right).await;
    spoke
        .patch(
            "ConfigMap",
            "default",
            name,
            &json!({"data": {"value": "edited"}}),
        )
        .await;
    spoke.wait_for("ConfigMap", "default", name, is_right).await;
}

#[tokio::test]
async fn a_cluster_of_each_cloud_is_found_by_its_name_once_the_cloud_answers_and_allows_it() {
    let federation = Federation::with_spokes(0).await;
    let Federation { hub, clouds } = &federation;
    let spoke = start_spoke(format!(
        "--authentication-token-webhook-config-file={}",
        clouds.token_webhook().display()
    ))
    .await;
    clouds.manage(&spoke);
    federation.add_tenant("team", "team").await;
    for (provider, name) in PROVIDERS.into_iter().zip(NAMES) {
        let spec = json!({"cloud": {"name": name, "identity": deployer(provider)}});
        deploy_to(&federation, &provider.to_lowercase(), &spec).await;
    }
    clouds.http().set_fault(Some(Fault::Unavailable));
    let daemon = federation.start().await;
    says(
        &hub.reason(CLUSTER, "team", "aws", "Unreachable").await,
        &["sts.eu-west-1.amazonaws.com answered 503"],
    );

    clouds.http().set_fault(None);
    for (name, grant) in [
        ("aws", "eks:DescribeCluster"),
        ("gcp", "container.clusters.get"),
        ("azure", "Cluster User"),
    ] {
        says(
            &hub.reason(CLUSTER, "team", name, "Unauthorized").await,
            &["ServiceAccount team/deployer", grant],
        );
    }
    clouds.permit("team");
    for name in ["aws", "gcp", "azure"] {
        disturb(&spoke, name).await;
    }
    assert_no_token(&daemon.process().log());
}

#[tokio::test]
async fn a_cluster_that_trusts_the_hub_gets_a_token_that_is_of_no_use_elsewhere() {
    let (federation, folder) = (Federation::with_spokes(0).await, Folder::create());
    let hub = &federation.hub;
    federation.add_tenant("team", "team").await;
    let role = "--clusterrole=system:service-account-issuer-discovery";
    let publish = hub.cluster.kubectl().args([
        "create",
        "clusterrolebinding",
        "keys",
        role,
        "--group=system:unauthenticated",
    ]);
    publish.succeed().await;
    // The audience holds the address, which is known only once the server has started.
    let trust = |audience: &str| {
        let issuer = json!({
            "url": Clouds::GKE_ISSUER,
            "discoveryURL": format!("{}/.well-known/openid-configuration", hub.cluster.url()),
            "certificateAuthority": hub.cluster.authority(),
            "audiences": [audience],
        });
        let claims = json!({"username": {"claim": "sub", "prefix": "hub:"}});
        let file = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthenticationConfiguration", "jwt": [{"issuer": issuer, "claimMappings": claims}]});
        folder.write("authentication.json", file.to_string())
    };
    let spoke = start_spoke(format!(
        "--authentication-config={}",
        trust("none").display()
    ))
    .await;
    trust(&format!("lockstep:{}", spoke.url()));
    spoke.restart().await;
    let user = "--user=hub:system:serviceaccount:team:deployer";
    spoke
        .kubectl()
        .args([
            "create",
            "clusterrolebinding",
            "team",
            "--clusterrole=cluster-admin",
            user,
        ])
        .succeed()
        .await;
    let server = |address: String, authority: &str| json!({"server": {"address": address, "certificateAuthority": authority, "serviceAccountName": "deployer"}});
    let authority = Authority::generate();
    let lure = HttpServer::start_tls(axum::Router::new(), &authority);
    deploy_to(&federation, "edge", &server(spoke.url(), spoke.authority())).await;
    deploy_to(
        &federation,
        "lure",
        &server(lure.url(), &authority.certificate()),
    )
    .await;
    deploy_to(
        &federation,
        "hub",
        &server(hub.cluster.url(), hub.cluster.authority()),
    )
    .await;
    let _daemon = federation.start().await;

    disturb(&spoke, "edge").await;
    hub.reason(CLUSTER, "team", "hub", "Unauthorized").await;
    let stolen = eventually("a request", async || lure.requests().pop())
        .await
        .headers["authorization"]
        .clone();
    for cluster in [&spoke, &hub.cluster] {
        let token = stolen.to_str().unwrap().trim_start_matches("Bearer ");
        let replay = cluster
            .kubectl()
            .args(["--token", token, "get", "--raw", "/api"])
            .output()
            .await;
        says(&replay.stderr, &["logged in"]);
    }
}

#[tokio::test]
async fn a_hub_that_refuses_the_token_says_what_to_grant() {
    let cluster = Cluster::shared(0).await;
    let namespace = cluster.create_namespace("team").await;
    let daemon = cluster.service_account(&namespace, "daemon").await;
    let kubeconfig = Kubeconfig::read_from(daemon.kubeconfig()).unwrap();
    let config = client_config(&kubeconfig, None, &ClientEnvironment::default()).unwrap();
    let identities = lockstep_specs::hub::Hub::new(config).identities(None);
    let account = Account {
        namespace,
        name: "daemon".to_owned(),
    };

    let refusal = identities
        .cluster_token(&account, &cluster.url().parse().unwrap(), false)
        .await
        .unwrap_err();

    assert_eq!(refusal.reason(), Reason::TokenRequestFailed);
    says(
        &refusal.to_string(),
        &[&account.to_string(), "rbac.identityNamespaces"],
    );
}
