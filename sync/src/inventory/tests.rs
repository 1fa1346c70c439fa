//! Inventories too large for one Secret, on a real API server.

use kube::config::{KubeConfigOptions, Kubeconfig};
use lockstep_testbed::{Cluster, unique};

use super::*;
use crate::{Reason, client::Client};

struct Fixture {
    server: Cluster,
    client: Client,
    namespace: String,
}

impl Fixture {
    async fn with(members: usize) -> (Self, Inventory) {
        let server = Cluster::shared(0).await;
        let kubeconfig = Kubeconfig::read_from(server.kubeconfig()).unwrap();
        let config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let fixture = Self {
            server,
            client: Client::new(config.unwrap().into(), None, None),
            namespace: unique("inventories"),
        };
        let mut inventory = fixture.load().await.unwrap();
        fill(&mut inventory, members, "first");
        inventory.save(&fixture.client).await.unwrap();
        (fixture, inventory)
    }

    async fn load(&self) -> Result<Inventory> {
        Inventory::load(&self.client, &SetId::new("team", "shop"), &self.namespace).await
    }

    async fn secrets(&self) -> Vec<String> {
        let secrets = self.server.list("Secret", &self.namespace).await;
        secrets
            .iter()
            .map(|secret| secret["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

fn key(index: usize) -> ObjectKey {
    ObjectKey::new(("", "ConfigMap"), Some("shop"), &format!("item-{index}"))
}

fn fill(inventory: &mut Inventory, members: usize, salt: &str) {
    for index in 0..members {
        let hash = |part: &str| ShortDigest::of_json(&(salt, part, index));
        let (uid, digest, fingerprint) = (
            Some(hash("uid").to_string()),
            Some(hash("digest")),
            Some(hash("live")),
        );
        inventory.put(
            &key(index),
            Entry {
                version: "v1".to_owned(),
                uid,
                digest,
                fingerprint,
                ..Entry::default()
            },
        );
    }
}

#[tokio::test]
async fn a_small_change_to_twenty_thousand_entries_writes_only_the_head() {
    let (fixture, mut inventory) = Fixture::with(20_000).await;
    let secrets = fixture.secrets().await;
    assert_eq!(secrets.len(), 15);

    fill(&mut inventory, 1, "second");
    inventory.remove(&key(19_999));
    inventory.save(&fixture.client).await.unwrap();

    assert_eq!(fixture.secrets().await, secrets);
    let mut loaded = fixture.load().await.unwrap();
    assert!(loaded.entries == inventory.entries && loaded.journal == inventory.journal);
    loaded.delete(&fixture.client).await.unwrap();
    assert_eq!(fixture.secrets().await, [""; 0]);
}

#[tokio::test]
async fn of_two_writers_one_wins_whole_and_the_others_chunks_are_swept() {
    let (fixture, mut winner) = Fixture::with(600).await;
    let mut loser = fixture.load().await.unwrap();
    fill(&mut winner, 600, "winner");
    fill(&mut loser, 600, "loser");
    winner.save(&fixture.client).await.unwrap();
    assert_eq!(
        loser.save(&fixture.client).await.unwrap_err().reason(),
        Reason::InventoryConflict
    );
    assert!(fixture.load().await.unwrap().entries == winner.entries);

    (1..600).for_each(|index| winner.remove(&key(index)));
    winner.save(&fixture.client).await.unwrap();
    assert_eq!(fixture.secrets().await, ["lockstep.team.shop"]);
    assert_eq!(fixture.load().await.unwrap().entries, winner.entries);
}

#[tokio::test]
async fn an_inventory_that_lacks_a_chunk_is_suspect() {
    let (fixture, _) = Fixture::with(600).await;
    let chunk = fixture.secrets().await.remove(1);
    fixture
        .server
        .delete("Secret", &fixture.namespace, &chunk)
        .await;
    let loaded = fixture.load().await.unwrap();
    assert!(loaded.is_suspect() && loaded.entries.is_empty());
}

#[tokio::test]
async fn a_head_that_names_too_many_chunks_is_refused_before_any_is_read() {
    let (fixture, mut inventory) = Fixture::with(600).await;
    let stored = inventory.stored.as_mut().unwrap();
    stored.chunks = (0..201).map(|it| format!("chunk-{it}")).collect();
    fill(&mut inventory, 1, "second");
    inventory.save(&fixture.client).await.unwrap();

    let error = fixture.load().await.unwrap_err();

    assert_eq!(error.reason(), Reason::InventoryDamaged);
    assert!(
        error.to_string().contains("more than 200 chunks"),
        "{error}"
    );
}
