//! Keyless signatures as cosign makes them.

use lockstep_fetch::{Reason, Request, Signer, TrustedKeys};
use lockstep_testbed::{Registry, Run, Sigstore};

use crate::client::{Client, oci};

const ISSUER: &str = "https://token.actions.githubusercontent.com";
const WORKFLOW: &str =
    "https://github.com/team/shop/.github/workflows/release.yaml@refs/heads/main";

fn by(request: &Request, (issuer, subject): (&str, &str), root: Option<&str>) -> Request {
    let signer = Signer {
        issuer: issuer.into(),
        subject: subject.into(),
    };
    let secret = root.map(|it| ("trusted_root.json", it));
    Request {
        verify: Some(TrustedKeys::with_signers(vec![signer], secret).expect("valid patterns")),
        ..request.clone()
    }
}

#[tokio::test]
async fn only_a_whole_match_under_the_trusted_root_counts_in_either_format() {
    let (registry, ours, other) =
        tokio::join!(Registry::start(), Sigstore::start(), Sigstore::start());
    for (repository, as_bundle, suffix) in [("bundle", true, ""), ("legacy", false, ".sig")] {
        let (client, root) = (Client::new(), Some(ours.trusted_root()));
        let digest = registry.push(repository, "latest", &[("a", "1")]).await;
        let (name, request) = (
            format!("{}/{repository}", registry.back_door()),
            oci(&registry.url(repository), "latest"),
        );
        let team = (ISSUER, r"https://github\.com/team/shop/.*");
        let refuses = async |signer, root, text| {
            client
                .refuses(
                    &by(&request, signer, root),
                    Reason::VerificationFailed,
                    text,
                )
                .await
        };
        refuses(team, root, "is not signed").await;

        ours.sign(&format!("{name}@{digest}"), (ISSUER, WORKFLOW), as_bundle)
            .await;

        assert_eq!(
            client
                .get(&by(&request, team, root))
                .await
                .revision
                .as_str(),
            digest
        );
        refuses((ISSUER, "https://github.com/team/shop"), root, WORKFLOW).await;
        refuses(("https://token.actions", ".*"), root, ISSUER).await;
        for root in [None, Some(other.trusted_root())] {
            refuses(team, root, "not a valid one by a trusted identity").await;
        }

        // The good signature, copied to where that of another artifact belongs.
        let second = registry.push(repository, "latest", &[("a", "2")]).await;
        let [from, to] = [digest, second].map(|it| it.replace(':', "-") + suffix);
        Run::tool("crane")
            .args(["tag", &format!("{name}:{from}"), &to])
            .succeed()
            .await;
        refuses(team, root, "has a signature, but").await;
    }
}

#[test]
fn a_root_that_cannot_be_read_never_leaves_the_public_one_in_force() {
    let error = |name, content| {
        let anybody = Signer {
            issuer: ".*".into(),
            subject: ".*".into(),
        };
        TrustedKeys::with_signers(vec![anybody], [(name, content)])
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        error("trusted_root.json", "{"),
        "trusted_root.json is no trusted root of Sigstore"
    );
    assert_eq!(
        error("root.json", "{}"),
        "it has neither trusted_root.json nor a key named *.pub"
    );
}
