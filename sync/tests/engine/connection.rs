//! Losing a cluster, and getting it back.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{Router, http::StatusCode, routing::get};
use lockstep_sync::{Cluster, ClusterOptions, Contact, ErrorClass, Reason};
use lockstep_testbed::{self as testbed, DEADLINE, HttpServer};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::harness::{Site, options};

async fn until(cluster: &Cluster, wanted: impl Fn(&Contact) -> bool) -> Contact {
    timeout(DEADLINE, cluster.contact().wait_for(wanted))
        .await
        .unwrap()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn watches_and_contact_recover_from_a_restart_of_the_server() {
    let site = Site::on(testbed::Cluster::start_bare().await).await;
    let mut set = site.open("shop").await;
    set.sync(&[site.config_map("canary", "1")]).await;
    until(
        &site.cluster,
        |contact| matches!(contact, Contact::Up { version } if version.starts_with("v1.")),
    )
    .await;

    site.server.stop();
    until(&site.cluster, |contact| {
        matches!(contact, Contact::Down { .. })
    })
    .await;
    let report = set
        .try_sync(&[site.config_maps(40), vec![site.config_map("canary", "1")]].concat())
        .await;
    assert_eq!(
        (report.errors.len(), report.error_class()),
        (1, Some(ErrorClass::Unreachable))
    );

    site.server.restart().await;
    until(&site.cluster, |contact| {
        matches!(contact, Contact::Up { .. })
    })
    .await;
    assert_eq!(set.flush(&site).await, ["canary"]);
}

#[tokio::test]
async fn wrong_credentials_are_told_apart_from_silence() {
    let site = Site::shared().await;
    let mut options = options(site.admin.kubeconfig(), &site.inventories).await;
    let lockstep_sync::Endpoint::Fixed(config) = &mut options.endpoint else {
        panic!("it is from a kubeconfig");
    };
    std::sync::Arc::make_mut(config).auth_info.token = Some("wrong".into());
    let contact = until(&Cluster::new(options), |contact| {
        *contact != Contact::Unknown
    })
    .await;
    assert!(
        matches!(&contact, Contact::Down { error } if error.reason() == Reason::Unauthorized),
        "{contact:?}"
    );
}

#[tokio::test]
async fn more_watches_than_one_connection_holds_do_not_starve_writes() {
    let mut site = Site::shared().await;
    let watches = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&watches);
    let observer = move |verb, code| {
        counter.fetch_add(
            usize::from((verb, code) == ("watch", Some(200))),
            Ordering::Relaxed,
        );
    };
    // Each namespace takes a watch of its own, whether or not it exists.
    let namespaces: Vec<_> = (0..120)
        .map(|index| format!("{}-{index}", site.namespace))
        .collect();
    let spread: Vec<_> = namespaces
        .iter()
        .map(|name| testbed::manifest::config_map(name, "a", "1"))
        .collect();
    site.cluster = Cluster::new(ClusterOptions {
        namespaces: [namespaces, vec![site.namespace.clone()]].concat(),
        observer: Some(Arc::new(observer)),
        ..options(site.admin.kubeconfig(), &site.inventories).await
    });
    let mut wide = site.open("wide").await;
    wide.target.plan(&crate::harness::release(&spread)).await;
    testbed::eventually("all watches to be open", async || {
        watches.load(Ordering::Relaxed) >= 120
    })
    .await;

    site.open("small").await.sync(&site.config_maps(1)).await;
}

#[tokio::test]
async fn watches_that_nobody_reads_hold_up_no_request() {
    let site = Site::shared().await;
    let endpoint = options(site.admin.kubeconfig(), "").await.endpoint;
    let client = lockstep_transport::kube_client(endpoint);
    let path = format!("/api/v1/namespaces/{}/configmaps", site.namespace);
    let get = |query| {
        axum::http::Request::get(format!("{path}{query}"))
            .body(Vec::new())
            .unwrap()
    };
    let mut unread = Vec::new();
    for _ in 0..16 {
        unread.push(client.request_stream(get("?watch=true")).await.unwrap());
    }
    let large = "x".repeat(900_000);
    for name in ["a", "b", "c"] {
        site.server.apply(&site.config_map(name, &large)).await;
    }
    let listed = timeout(DEADLINE, client.request_text(get(""))).await;
    assert!(listed.unwrap().unwrap().len() > 3 * large.len());
}

#[tokio::test]
async fn capabilities_list_versions_and_kinds() {
    let capabilities = Site::shared().await.cluster.capabilities().await.unwrap();
    for served in ["v1", "v1/Pod", "apps/v1", "apps/v1/Deployment"] {
        assert!(
            capabilities.api_versions.iter().any(|name| name == served),
            "{served}"
        );
    }
}

#[tokio::test]
async fn pings_find_a_frozen_server() {
    let site = Site::on(testbed::Cluster::start_bare().await).await;
    until(&site.cluster, |contact| {
        matches!(contact, Contact::Up { .. })
    })
    .await;
    site.server.freeze();
    until(&site.cluster, |contact| {
        matches!(contact, Contact::Down { .. })
    })
    .await;
    site.server.thaw();
    until(&site.cluster, |contact| {
        matches!(contact, Contact::Up { .. })
    })
    .await;
}

#[tokio::test]
async fn a_gateway_that_throttles_and_speaks_only_http_1_is_waited_for() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let times = Arc::clone(&asked);
    let version = get(async move || {
        let mut times = times.lock();
        times.push(Instant::now());
        let code = if times.len() == 1 {
            StatusCode::TOO_MANY_REQUESTS
        } else {
            StatusCode::OK
        };
        (code, [("retry-after", "1")], r#"{"gitVersion": "v1.34.0"}"#)
    });
    let gateway = HttpServer::start(Router::new().route("/prefix/version", version));
    let config = kube::Config::new(format!("{}/prefix", gateway.url()).parse().unwrap());

    let contact = until(&Cluster::new(ClusterOptions::new(config)), |contact| {
        *contact != Contact::Unknown
    })
    .await;

    assert_eq!(
        contact,
        Contact::Up {
            version: "v1.34.0".to_owned()
        }
    );
    let asked = asked.lock();
    assert!(asked[1] - asked[0] >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_server_that_takes_few_requests_at_a_time_gets_the_whole_release() {
    let mut site = Site::on(testbed::Cluster::start_bare().await).await;
    // Administrators are exempt from the server's flow control.
    let account = site.server.service_account("default", "slow").await;
    site.server.apply_yaml(NARROW_LANE).await;
    site.server
        .wait_until_allowed(account.user(), "patch", "configmaps", &site.namespace)
        .await;
    site.server
        .wait_for("FlowSchema", "", "narrow", |schema| {
            schema["status"]["conditions"][0]["reason"] == "Found"
        })
        .await;
    let refusals = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&refusals);
    let observer = move |_, code| {
        counter.fetch_add(usize::from(code == Some(429)), Ordering::Relaxed);
    };
    site.cluster = Cluster::new(ClusterOptions {
        observer: Some(Arc::new(observer)),
        ..options(account.kubeconfig(), &site.inventories).await
    });

    site.open("shop").await.sync(&site.config_maps(200)).await;

    assert_eq!(site.count("ConfigMap").await, 200);
    assert!(refusals.load(Ordering::Relaxed) > 0);
}

/// Lets the account `slow` do anything, but answers 429 when it does more than a few things at once.
const NARROW_LANE: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: slow}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: default, name: slow}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: narrow}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: narrow}
spec:
  priorityLevelConfiguration: {name: narrow}
  matchingPrecedence: 100
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: default, name: slow}}]
    resourceRules: [{verbs: [patch], apiGroups: [''], resources: [configmaps], namespaces: ['*']}]
";
