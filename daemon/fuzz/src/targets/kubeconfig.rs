//! A kubeconfig is taken or refused, the refusal shows no password, and `NO_PROXY` only takes a proxy away.
//!
//! The input is `HTTPS_PROXY` and `NO_PROXY`, each on a line, and then the kubeconfig.

use kube::config::Kubeconfig;
use lockstep_transport::{ClientEnvironment, InvalidKubeconfig, client_config};

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "kubeconfig",
    check,
    seed_files: &[include_str!("../../seeds/kubeconfig.txt")],
    words: &[
        "", ",", "*", ".", ":", "/", "@", "[", "]", "::1", "::ffff:", "/0", "/129", "65536", "é",
        "\"\"",
    ],
};

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let [proxy, no_proxy, text] = input.splitn(3, '\n').collect::<Vec<_>>()[..] else {
        return;
    };
    let Ok(mut kubeconfig) = Kubeconfig::from_yaml(text) else {
        return;
    };
    for cluster in kubeconfig
        .clusters
        .iter_mut()
        .flat_map(|it| &mut it.cluster)
    {
        cluster.certificate_authority = None;
    }
    let proxy_with = |no_proxy: &str| {
        let environment = ClientEnvironment {
            https_proxy: proxy.to_owned(),
            no_proxy: no_proxy.to_owned(),
            ..ClientEnvironment::default()
        };
        client_config(&kubeconfig, None, &environment).map(|it| it.proxy_url)
    };
    match proxy_with(no_proxy) {
        Ok(Some(url)) => assert_eq!(proxy_with("").ok(), Some(Some(url))),
        // A name is no secret, whatever it is.
        Ok(None) | Err(InvalidKubeconfig::NoContext(_) | InvalidKubeconfig::NoCluster(_)) => {}
        Err(error) => assert!(!error.to_string().contains("hunter22"), "{error}"),
    }
}
