//! Any objects of Flux, Argo CD and Config Sync are imported or refused. With no checkout and no
//! cluster, an import downloads nothing.

use lockstep_fetch::{Fetcher, Options};
use lockstep_import::{Importer, Settings};
use lockstep_release::{BuildOptions, ReleaseBuilder};
use tokio::runtime::Builder;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "import",
    check,
    seed_files: &[include_str!("../../seeds/import.txt")],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "", "null", "[]", "{}", "[a]", "{a: b}", "0", "-1", "true", "é", "{{", "}}", "{{ .", "|", "*", "/", "..",
    ".", "[", "]", "\\", "$", "${", "@", ":", "99999999999999999999",
];

fn check(input: &[u8]) {
    let settings = Settings {
        namespace: "sets".to_owned(),
        cluster: "home".to_owned(),
        kubeconfig: None,
        shadow: true,
        only: None,
    };
    let runtime = Builder::new_current_thread().enable_all().build();
    runtime.expect("start a runtime").block_on(async {
        let fetcher = Fetcher::new(Options::for_tenants("unused"));
        let builder = ReleaseBuilder::new(fetcher.clone(), BuildOptions::default());
        let mut importer = Importer::new(settings, None, fetcher, builder);
        if importer.add_file("objects.yaml", input).is_ok() {
            drop(importer.finish().await);
        }
    });
}
