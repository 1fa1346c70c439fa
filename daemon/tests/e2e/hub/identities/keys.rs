//! Files that the real `sops` has encrypted for key services.

use lockstep_testbed::{Clouds, Fault, Folder, HttpServer, Run, Vault, manifest};
use serde_json::json;

use super::{Federation, PROVIDERS, assert_no_token, deployer, says};
use crate::harness::{Fleet, lockstep};

const HOSTS: [&str; 3] = ["kms.", "cloudkms.", "shop.vault."];

async fn encrypt(sops: Run, flags: &[&str], plain: &str) -> String {
    let folder = Folder::create();
    let sops = sops
        .args(["--encrypt", "--encrypted-regex=^data$"])
        .args(flags);
    sops.arg(folder.write("plain.yaml", plain)).succeed().await
}

/// Writes a ConfigMap for each cloud into a folder, and both have its name.
async fn write_encrypted(fleet: &Fleet, clouds: &Clouds, value: &str) {
    let arn = clouds.create_kms_key().await;
    let keys: [&[&str]; 3] = [
        &[
            "--kms",
            &format!("{arn}+arn:aws:iam::123456789012:role/sops"),
            "--encryption-context=app:shop",
        ],
        &["--gcp-kms=projects/shop/locations/eu/keyRings/ring/cryptoKeys/sops"],
        &["--azure-kv=https://shop.vault.azure.net/keys/sops/1"],
    ];
    for (name, flags) in PROVIDERS.map(str::to_lowercase).iter().zip(keys) {
        let sops = clouds
            .lead(Run::tool("sops"))
            .env("GOOGLE_OAUTH_ACCESS_TOKEN", "admin");
        let encrypted = encrypt(sops, flags, &fleet.config_map(name, value)).await;
        fleet
            .repository
            .write(format!("{name}/secret.yaml"), encrypted);
    }
}

#[tokio::test]
async fn a_data_key_is_asked_for_once_and_opens_only_for_its_identity() {
    let federation = Federation::with_spokes(2).await;
    let (Federation { hub, clouds }, fleet) = (&federation, &federation.hub.fleet);
    clouds.permit("team");
    federation.add_tenant("team", "team").await;
    federation.add_tenant("thief", "thief").await;
    write_encrypted(fleet, clouds, "first-secret").await;
    fleet.repository.commit("Begin");
    let build = |provider: &str| json!({"build": {"path": provider.to_lowercase(), "decryption": {"identity": deployer(provider)}}});
    let calls = || HOSTS.map(|it| clouds.requests_to(it));
    let (once, daemon) = (calls().map(|it| it + 1), federation.start().await);
    for provider in PROVIDERS {
        let name = provider.to_lowercase();
        hub.apply_set("team", &name, &build(provider)).await;
        fleet.wait_for_value(1, &name, "first-secret").await;
    }

    // A new commit is built in an outage, with the keys that are known.
    clouds.http().set_fault(Some(Fault::Unavailable));
    for name in ["aws", "gcp", "azure"] {
        let plain = fleet.config_map(&format!("{name}-more"), "1");
        fleet
            .repository
            .write(format!("{name}/more.yaml"), plain)
            .commit("Add more");
        fleet.wait_for_value(0, &format!("{name}-more"), "1").await;
    }
    assert_eq!(calls(), once);
    clouds.http().set_fault(None);

    for (provider, grant) in
        PROVIDERS
            .into_iter()
            .zip(["sts:AssumeRole", "cryptoKeyDecrypter", "Crypto User"])
    {
        let name = provider.to_lowercase();
        hub.apply_set("thief", &name, &build(provider)).await;
        says(
            &federation.trouble("thief", &name, "KeyAccessDenied").await,
            &["ServiceAccount thief/deployer", grant],
        );
        let local = clouds
            .lead(lockstep())
            .arg("build")
            .arg(fleet.repository.work_path().join(&name));
        says(
            &local.args(["--kms", provider]).succeed().await,
            &["first-secret"],
        );
    }

    // A file with a new key must wait, and the last release is looked after meanwhile.
    write_encrypted(fleet, clouds, "second-secret").await;
    clouds.http().set_fault(Some(Fault::Unavailable));
    fleet.repository.commit("Rotate");
    federation
        .trouble("team", "gcp", "KeyServiceUnavailable")
        .await;
    let edit = json!({"data": {"value": "edited"}});
    fleet.spokes[0]
        .cluster
        .patch("ConfigMap", &fleet.namespace, "gcp", &edit)
        .await;
    fleet.wait_for_value(0, "gcp", "first-secret").await;
    clouds.http().set_fault(None);
    fleet.wait_for_value(0, "gcp", "second-secret").await;
    assert_no_token(&daemon.process().log());
}

#[tokio::test]
async fn a_vault_token_goes_only_to_the_allowed_address_and_opens_only_its_keys() {
    let (fleet, vault) = tokio::join!(Fleet::shared(1), Vault::start());
    let other = HttpServer::start(axum::Router::new());
    let key = format!("--hc-vault-transit={}/v1/transit/keys/shop", vault.url());
    let encrypted = encrypt(
        vault.as_root("sops"),
        &[&key],
        &fleet.config_map("app", "from-vault"),
    )
    .await;
    fleet.repository.write("good/app.yaml", &encrypted);
    fleet
        .repository
        .write(
            "lure/app.yaml",
            encrypted.replace(&vault.url(), &other.url()),
        )
        .commit("Begin");
    let (token, weak) = (
        vault.token_for("shop").await,
        vault.token_for("other").await,
    );
    for (name, path, token) in [
        ("good", "good", &token),
        ("lure", "lure", &token),
        ("weak", "good", &weak),
    ] {
        let secret = manifest::secret("default", name, "sops.vault-token", &format!("{token}\n"));
        fleet
            .config
            .write(format!("{name}.yaml"), manifest::print([&secret]));
        let decryption =
            json!({"secretRef": {"name": name}, "vaultAddress": format!("{}/", vault.url())});
        fleet.write_set(
            name,
            &json!({"build": {"path": path, "decryption": decryption}}),
        );
    }
    let daemon = fleet.start().await;

    fleet.wait_for_value(0, "app", "from-vault").await;
    for (set, reason, advice) in [
        ("lure", "KeyServerNotAllowed", "goes only to"),
        ("weak", "KeyAccessDenied", "transit/decrypt/shop"),
    ] {
        let status = daemon
            .wait_for_status(set, |it| it.to_string().contains(reason))
            .await;
        says(&status.to_string(), &[advice]);
    }
    let build = |path| {
        let build = lockstep()
            .arg("build")
            .arg(fleet.repository.work_path().join(path));
        build
            .env("VAULT_ADDR", vault.url())
            .env("VAULT_TOKEN", &token)
            .output()
    };
    says(&build("good").await.stdout, &["from-vault"]);
    assert_eq!(build("lure").await.code, Some(2));
    assert!(other.requests().is_empty());
    assert!(!daemon.process().log().contains(&token));
}
