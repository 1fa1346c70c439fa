//! What a chart is told that its cluster offers.

use lockstep_testbed::{Cluster, manifest, unique};
use serde_json::json;

use super::map;
use crate::harness::Fleet;

#[tokio::test]
async fn an_object_that_waits_for_a_kind_follows_it_without_a_commit() {
    let fleet = Fleet::on(vec![Cluster::start_bare().await]).await;
    let (cluster, group) = (
        &fleet.spokes[0].cluster,
        format!("{}.example.com", unique("kinds")),
    );
    // Its group is known before the kind is.
    cluster.apply(&manifest::crd(&group, "Gadget")).await;
    let widget = format!(
        "{{{{ if .Capabilities.APIVersions.Has \"{group}/v1/Widget\" }}}}\n{}{{{{ end }}}}",
        map("watcher", "1")
    );
    let first = fleet.commit_chart(&[&widget, &map("app", "1")]);
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    assert_eq!(fleet.config_maps(0).await, ["app=1"]);

    cluster.apply(&manifest::crd(&group, "Widget")).await;
    fleet.wait_for_value(0, "watcher", "1").await;
}
