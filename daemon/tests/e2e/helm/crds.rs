//! A chart's `crds` folder.

use lockstep_testbed::{manifest, unique};
use serde_json::{Value, json};

use super::map;
use crate::harness::{Fleet, hook};

const CRD: &str = "CustomResourceDefinition.apiextensions.k8s.io";

/// Writes the CRD of Widgets, and returns their group.
fn write_crd(fleet: &Fleet) -> String {
    let group = format!("{}.example.com", unique("crds"));
    let crd = manifest::print([&manifest::crd(&group, "Widget")]);
    fleet.repository.write("crds/widget.yaml", crd);
    group
}

async fn crd(fleet: &Fleet, group: &str) -> Option<Value> {
    let cluster = &fleet.spokes[0].cluster;
    cluster.get(CRD, "", &format!("widgets.{group}")).await
}

#[tokio::test]
async fn two_sets_share_a_charts_crd_and_it_outlives_either() {
    let fleet = Fleet::shared(1).await;
    let group = write_crd(&fleet);
    let first = fleet.commit_chart(&[&map("\"{{ .Release.Name }}\"", "1")]);
    for set in ["one", "two"] {
        fleet.write_set(set, &json!({"deletionPolicy": "Delete"}));
    }
    let daemon = fleet.start().await;
    let mut counts = Vec::new();
    for set in ["one", "two"] {
        let status = daemon.wait_until_ready(set, &first).await;
        counts.push((status["targets"][0]["objects"].as_u64().unwrap(), set));
    }
    counts.sort_unstable();
    let [(1, _), (2, owner)] = counts[..] else {
        panic!("{counts:?}");
    };
    let before = crd(&fleet, &group).await.unwrap();

    fleet.config.remove(format!("set-{owner}.yaml"));
    let has_it = |target: &Value| target["objects"] == 2;
    daemon.wait_for_target(counts[0].1, "spoke-0", has_it).await;
    let after = crd(&fleet, &group).await.unwrap();
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
}

#[tokio::test]
async fn a_hook_before_the_install_can_be_of_a_kind_from_crds() {
    let fleet = Fleet::shared(1).await;
    let group = write_crd(&fleet);
    let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "early"}});
    fleet.commit_chart(&[&manifest::print([&hook(widget, "pre-install")])]);
    let applied = fleet.command("apply shop -f .", 0).await.stdout;
    assert!(
        applied.contains(&format!("widgets.{group} created")),
        "{applied}"
    );
    assert!(
        fleet
            .uid(&format!("Widget.{group}"), "early")
            .await
            .is_some()
    );
}

#[tokio::test]
async fn crds_can_be_skipped() {
    let fleet = Fleet::shared(1).await;
    let group = write_crd(&fleet);
    let first = fleet.commit_chart(&[&map("app", "1")]);
    fleet.write_set("shop", &json!({"build": {"helm": {"skipCRDs": true}}}));
    fleet.start().await.wait_until_ready("shop", &first).await;
    assert_eq!(crd(&fleet, &group).await, None);
}
