//! The engine takes the tokens, certificates and fields that kubectl takes.

use lockstep_testbed::{self as testbed, Authority, Folder, Run};
use lockstep_transport::kube_client;
use serde_json::json;

use crate::{harness::assert_says, login::Login};

#[tokio::test]
async fn a_token_file_may_end_in_a_newline() {
    let mut login = Login::shared().await;
    login
        .folder
        .write("token", format!("{}\r\n", login.admin.token()));
    *login.user() = json!({"tokenFile": "token"});
    login.both_succeed().await;

    let request = http::Request::get("/api/v1/namespaces/default").body(Vec::new());
    let hub = kube_client(login.config().unwrap());
    hub.request_text(request.unwrap()).await.unwrap();
}

#[tokio::test]
async fn a_token_file_goes_before_a_stale_token() {
    let mut login = Login::shared().await;
    login.folder.write("token", login.admin.token());
    *login.user() = json!({"token": "stale", "tokenFile": "token"});
    login.both_succeed().await;

    *login.user() = json!({"tokenFile": "absent"});
    assert_says(&login.both_fail().await, &["tokenFile", "absent"]);
}

#[tokio::test]
async fn an_auth_provider_gives_its_id_token_unless_there_is_a_token() {
    let mut login = Login::shared().await;
    let token = login.admin.token().to_owned();
    for user in [
        json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}}),
        json!({"auth-provider": {"name": "gcp"}, "token": token}),
    ] {
        *login.user() = user;
        login.connect().inventories().await.unwrap();
    }
}

#[tokio::test]
async fn a_token_file_is_read_again_when_its_token_is_refused() {
    let mut login = Login::shared().await;
    login.folder.write("token", "revoked");
    *login.user() = json!({"tokenFile": "token"});
    let cluster = login.connect();
    cluster.inventories().await.unwrap_err();

    login.folder.write("token", login.admin.token());

    cluster.inventories().await.unwrap();
}

#[tokio::test]
async fn an_empty_field_is_one_that_is_left_out() {
    let mut login = Login::shared().await;
    for field in ["tls-server-name", "certificate-authority", "proxy-url"] {
        login.cluster()[field] = "".into();
    }
    for field in [
        "tokenFile",
        "username",
        "password",
        "as",
        "client-certificate",
        "client-certificate-data",
        "client-key",
        "client-key-data",
    ] {
        login.user()[field] = "".into();
    }
    login.both_succeed().await;
}

#[tokio::test]
async fn base64_may_be_wrapped() {
    let mut login = Login::shared().await;
    let authority = &mut login.cluster()["certificate-authority-data"];
    let (first, rest) = authority.as_str().unwrap().split_at(76);
    *authority = format!("{first}\n{rest}\n").into();
    login.both_succeed().await;
}

#[tokio::test]
async fn the_server_is_still_verified() {
    let mut login = Login::shared().await;
    login.cluster()["tls-server-name"] = "other.test".into();
    assert_says(&login.both_fail().await, &["certificate"]);

    login
        .folder
        .write("ca.crt", Authority::generate().certificate());
    *login.cluster() = json!({"server": login.server.url(), "certificate-authority": "ca.crt"});
    assert_says(&login.both_fail().await, &["certificate"]);

    *login.cluster() = json!({"server": login.server.url(), "insecure-skip-tls-verify": true});
    login.both_succeed().await;
}

#[tokio::test]
async fn a_client_certificate_of_version_1_signs_in_from_a_file_or_a_plugin() {
    let keys = Folder::create();
    let openssl = async |line: &str| {
        let run = Run::tool("openssl").current_dir(keys.path());
        run.args(line.split(' ')).succeed().await
    };
    let new = "req -config /dev/null -newkey rsa:2048 -noenc";
    openssl(&format!(
        "{new} -x509 -subj /CN=ca -addext basicConstraints=CA:true -keyout ca.key -out ca.crt"
    ))
    .await;
    openssl(&format!("{new} -x509v1 -subj /CN=jo/O=system:masters -CA ca.crt -CAkey ca.key -keyout jo.key -out jo.crt")).await;
    assert_says(&openssl("x509 -text -in jo.crt").await, &["Version: 1 "]);
    let server = testbed::Cluster::start_with(testbed::ClusterOptions {
        controllers: false,
        api_server_flags: vec![format!(
            "--client-ca-file={}",
            keys.join("ca.crt").display()
        )],
        ..testbed::ClusterOptions::default()
    });
    let mut login = Login::on(server.await);

    *login.user() =
        json!({"client-certificate": keys.join("jo.crt"), "client-key": keys.join("jo.key")});
    login.both_succeed().await;

    *login.user() =
        json!({"client-certificate": keys.join("ca.crt"), "client-key": keys.join("jo.key")});
    assert_says(&login.both_fail().await, &["does not belong"]);

    let read = |name| std::fs::read_to_string(keys.join(name)).unwrap();
    login.issue(&json!({"clientCertificateData": read("jo.crt"), "clientKeyData": read("jo.key")}));
    login.use_plugin("cat credential");
    login.both_succeed().await;
    assert_eq!(login.runs(), 2);
}

#[tokio::test]
async fn a_server_may_be_its_own_authority() {
    let folder = Folder::create();
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=localhost -addext subjectAltName=DNS:localhost";
    let openssl = Run::tool("openssl").current_dir(folder.path());
    openssl.args(request.split(' ')).succeed().await;
    let flag = format!(
        "--tls-sni-cert-key={0}/certificate,{0}/key:localhost",
        folder.path().display()
    );
    let server = testbed::Cluster::start_with(testbed::ClusterOptions {
        controllers: false,
        api_server_flags: vec![flag],
        ..Default::default()
    });
    let mut login = Login::on(server.await);
    login.cluster()["tls-server-name"] = json!("localhost");
    login.both_fail().await;

    let url = login.server.url();
    *login.cluster() = json!({"server": url, "tls-server-name": "localhost", "certificate-authority": folder.join("certificate")});
    login.both_succeed().await;
}
