//! Which Secrets and ConfigMaps a spec refers to.

use lockstep_api::{
    Access, DataKind, DataRef, Name, NamespacedName, RootSyncSet, SetGenerator, TargetCluster,
};

/// A Secret or a ConfigMap, by name.
pub type Reference = (DataKind, NamespacedName);

/// Everything that `set` refers to. It is all in the set's own namespace.
pub fn of_set(set: &RootSyncSet) -> Vec<Reference> {
    let (source, build) = (&set.spec.source, &set.spec.build);
    let helm = build.helm.as_ref();
    let secrets = [
        source.secret_ref.as_ref(),
        source
            .verify
            .as_ref()
            .and_then(|verify| verify.secret_ref.as_ref()),
        set.spec.review.as_ref().map(|it| &it.secret_ref),
        build
            .decryption
            .as_ref()
            .and_then(|keys| keys.secret_ref.as_ref()),
        helm.and_then(|helm| helm.chart.as_ref()?.secret_ref.as_ref()),
    ];
    let receivers = set.spec.notify.iter().map(|notify| &notify.secret_ref);
    let images = build.followed_images().flat_map(|(_, follow)| {
        [
            follow.secret_ref.as_ref(),
            follow.verify.as_ref().and_then(|it| it.secret_ref.as_ref()),
        ]
    });
    let checks = set.spec.rollout.waves.iter().flat_map(|wave| &wave.checks);
    let checks = checks.map(|check| check.secret_ref.as_ref());
    let secrets = secrets.into_iter().chain(images).chain(checks);
    let secrets = secrets.flatten().chain(receivers);
    let vars = build
        .vars_from
        .iter()
        .map(|from| named(&from.data, |to| &to.name));
    let values = helm.into_iter().flat_map(|helm| &helm.values_from);
    secrets
        .map(|secret| (DataKind::Secret, &secret.name))
        .chain(vars)
        .chain(values.map(|from| named(&from.data, |to| &to.name)))
        .map(|(kind, name)| {
            (
                kind,
                NamespacedName::new(&set.metadata.namespace, name.as_str()),
            )
        })
        .collect()
}

/// The Secrets with which `generator` finds its items.
pub fn of_generator(generator: &SetGenerator) -> impl Iterator<Item = Reference> {
    let source = generator.spec.source.as_ref();
    let secrets = [
        source.and_then(|it| it.secret_ref.as_ref()),
        source.and_then(|it| it.verify.as_ref()?.secret_ref.as_ref()),
        generator
            .spec
            .pull_requests
            .as_ref()
            .map(|it| &it.secret_ref),
    ];
    let secrets = secrets.into_iter().flatten();
    secrets.map(|it| {
        (
            DataKind::Secret,
            NamespacedName::new(&generator.metadata.namespace, &*it.name),
        )
    })
}

/// The Secret that holds the kubeconfig of `cluster`, if one does.
pub fn of_cluster(cluster: &TargetCluster) -> Option<Reference> {
    let Access::Secret { secret_ref, .. } = &cluster.spec.access else {
        return None;
    };
    let key = NamespacedName::new(&cluster.metadata.namespace, secret_ref.name.as_str());
    Some((DataKind::Secret, key))
}

fn named<R>(data: &DataRef<R>, name: fn(&R) -> &Name) -> (DataKind, &Name) {
    match data {
        DataRef::Secret(secret) => (DataKind::Secret, name(secret)),
        DataRef::ConfigMap(config_map) => (DataKind::ConfigMap, name(config_map)),
    }
}
