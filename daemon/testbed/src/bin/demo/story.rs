//! What the demo shows. Every result that it prints is read from a cluster or from the daemon.

use std::{path::PathBuf, time::Instant};

use lockstep_testbed::{
    Cluster, Run, condition, eventually,
    manifest::{config_map, image},
    tool,
};
use serde_json::Value;

use crate::stage::{FAULTY, SHOP, Spoke, Stage, lockstep};

pub async fn tell(stage: &Stage) {
    open(stage).await;

    heading("A new image passes its check in staging, and is promoted to production");
    roll_out(stage, "1.1.0").await;

    hand_edit(&stage.spokes[1]).await;
    bad_image(stage).await;

    heading("The fix goes all the way");
    roll_out(stage, "1.3.0").await;
    show_lockstep(stage, &["history", "staging"]).await;

    generate(stage).await;
    invite(stage);
}

async fn generate(stage: &Stage) {
    heading("A generator makes a set of each folder, and a new folder needs only a commit");
    let add = |name| {
        let settings = config_map(SHOP, name, "1");
        stage
            .repository
            .write(format!("tools/{name}/settings.json"), settings.to_string())
            .commit(name);
        println!("Committed the folder tools/{name}.");
    };
    add("backup");
    let generator = include_str!("generator.yaml").replace("REPOSITORY", &stage.repository.url());
    println!("\n{generator}");
    show(
        "kubectl",
        stage.hub.kubectl().stdin(generator),
        &["apply", "-f", "-"],
    )
    .await;
    add("search");
    for set in ["tool-backup", "tool-search"] {
        stage
            .daemon
            .wait_for_status(set, |it| condition(it, "Ready")["status"] == "True")
            .await;
    }
    println!();
    show_lockstep(stage, &["status"]).await;
}

async fn open(stage: &Stage) {
    heading("Two sets on the hub put a repository and its newest image on every spoke");
    stage.ship("1.0.0").await;
    let kubectl = || stage.hub.kubectl();
    println!("\n{}", stage.sets());
    show(
        "kubectl",
        kubectl().stdin(stage.sets()),
        &["apply", "-f", "-"],
    )
    .await;
    let wait = [
        "wait",
        "rootsyncset/production",
        "--for=condition=Ready",
        "--timeout=3m",
    ];
    show("kubectl", kubectl(), &wait).await;
    show(
        "kubectl",
        kubectl(),
        &["get", "rootsyncsets,targetclusters"],
    )
    .await;
}

async fn roll_out(stage: &Stage, version: &str) {
    stage.ship(version).await;
    let since = Instant::now();
    for Spoke { name, cluster, .. } in &stage.spokes {
        let web = cluster
            .wait_for("Deployment", SHOP, "web", |web| tag(web) == version)
            .await;
        println!(
            "{:>6.1} s  {name} has {}",
            since.elapsed().as_secs_f32(),
            tag(&web)
        );
    }
    let is_ready = |status: &Value| condition(status, "Ready")["status"] == "True";
    stage.daemon.wait_for_status("production", is_ready).await;
    println!();
}

async fn hand_edit(Spoke { name, cluster, .. }: &Spoke) {
    heading(&format!("A hand edit on {name} is undone"));
    let edit = [
        "-n",
        SHOP,
        "set",
        "image",
        "deployment/web",
        "web=example.com/shop:hotfix",
    ];
    show("kubectl", cluster.kubectl(), &edit).await;
    let since = Instant::now();
    let web = cluster
        .wait_for("Deployment", SHOP, "web", |web| {
            !image(web).ends_with("hotfix")
        })
        .await;
    println!(
        "Back to {} within {} ms.\n",
        tag(&web),
        since.elapsed().as_millis()
    );
}

async fn bad_image(stage: &Stage) {
    heading("An image that is healthy but raises the error rate is rolled back on the canary");
    let canary = &stage.spokes[0].cluster;
    let is_bad = |workload: &Value| tag(workload) == FAULTY;
    stage.ship(FAULTY).await;
    // A ReplicaSet outlives its rollback, so it is the record of what a cluster was ever given.
    let was_given_it =
        async |cluster: &Cluster| cluster.list("ReplicaSet", SHOP).await.iter().any(is_bad);
    eventually("the canary to get the image", async || {
        was_given_it(canary).await
    })
    .await;
    canary
        .wait_for("Deployment", SHOP, "web", |web| {
            !is_bad(web) && web["status"]["replicas"] == 2
        })
        .await;

    for Spoke { name, cluster, .. } in &stage.spokes {
        let web = cluster.wait_for("Deployment", SHOP, "web", |_| true).await;
        let fate = if was_given_it(cluster).await {
            "tried it"
        } else {
            "never got it"
        };
        println!("  {name} {fate}, and runs {}", tag(&web));
    }
    println!();
    show_lockstep(stage, &["status", "staging"]).await;
}

fn invite(stage: &Stage) {
    heading("Your turn");
    let folder = |program: PathBuf| program.with_file_name("").display().to_string();
    println!(
        "\
The dashboard is at {dashboard}. In another terminal:

    export PATH=\"{binary}:{tools}:$PATH\" CLUSTERS=\"{kubeconfigs}\"
    export KUBECONFIG=\"$CLUSTERS/hub\"

Push a change of your own, and watch it arrive:

    git clone {repository} shop && cd shop
    $EDITOR shop/shop.yaml && git commit -am 'Change the shop' && git push
    lockstep status staging --watch

Or an image:

    crane mutate {image}:1.3.0 --label mine=yes --tag {image}:1.4.0

Look at a spoke (canary, eu or us), or tamper with it:

    kubectl --kubeconfig \"$CLUSTERS/eu\" -n {SHOP} get all

No container runs: a pod is marked ready, unless its image contains `crash`.
The error rate is made up from the tag that a cluster runs.
Ctrl-C stops everything.",
        dashboard = stage.daemon.url(),
        binary = folder(lockstep()),
        tools = folder(tool("kubectl")),
        kubeconfigs = stage.kubeconfigs.path().display(),
        image = stage.registry.image("web"),
        repository = stage.repository.url(),
    );
}

fn heading(text: &str) {
    println!("\n== {text}\n");
}

/// Runs a command, and prints it and its output as a terminal would.
async fn show(name: &str, program: Run, arguments: &[&str]) {
    println!("$ {name} {}", arguments.join(" "));
    println!("{}", program.args(arguments).succeed().await);
}

async fn show_lockstep(stage: &Stage, arguments: &[&str]) {
    let program = Run::program(lockstep()).env("KUBECONFIG", stage.hub.kubeconfig());
    show("lockstep", program, arguments).await;
}

/// The tag of a workload's image, which also has a digest.
fn tag(workload: &Value) -> &str {
    let (named, _) = image(workload).split_once('@').unwrap_or_default();
    named.rsplit(':').next().unwrap_or_default()
}
