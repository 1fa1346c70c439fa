//! Blueprints that the first release sealed. Inventories keep such for rollbacks and repairs, so
//! every later version must open them.

use std::collections::BTreeMap;

use lockstep_api::NamespacedName;
use lockstep_release::{Blueprint, BuildSpec, Sealer, SealingKey};
use lockstep_specs::ConfigFolder;
use lockstep_sync::ReleaseInfo;
use lockstep_testbed::Folder;

const KEY: &[u8] = b"000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

#[test]
fn blueprints_of_format_one_still_open_and_mean_the_same() {
    let stored: BTreeMap<String, ReleaseInfo> =
        serde_yaml::from_str(include_str!("sealed-v1.yaml")).unwrap();
    let folder = Folder::create();
    let manifests = include_str!("specs.yaml").replace("BANNER", &"welcome".repeat(2000));
    let config = ConfigFolder::load(folder.write("specs.yaml", manifests)).unwrap();
    let (specs, cluster) = (config.specs(), NamespacedName::new("default", "eu"));

    for name in ["short", "long"] {
        let set = &specs.sets[&NamespacedName::new("default", name)];
        let sealer = Sealer::new(&SealingKey::from_text(KEY).unwrap(), &set.key(), &cluster);
        let release = &stored[name];
        let expected = Blueprint {
            source: Some(set.spec.source.clone().into()),
            revision: release.revision.clone(),
            version: release.version.clone(),
            spec: BuildSpec::resolve(set, &specs.clusters[&cluster], &specs.data).unwrap(),
            plans: set.spec.plans.clone().into(),
            promotion: None,
        };
        assert_eq!(sealer.open(release), Some(expected), "{name}");
    }
}
