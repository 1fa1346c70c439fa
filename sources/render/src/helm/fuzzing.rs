//! The fuzzer's way to what otherwise only Helm can feed.

use std::{collections::BTreeMap, sync::Arc};

use super::{ChartFolder, api_server::ApiServer, ciphertext::Ciphertexts, output};
use crate::{
    BuildContext, Capabilities, Lookup, Manifest, Result, Spec, Tree, TreePath, context::Context,
};

/// The objects in what Helm has `printed` for the chart at the root of `tree`.
pub fn read_helm_output(
    tree: &Arc<dyn Tree>,
    host: &dyn BuildContext,
    printed: &str,
) -> Result<Vec<Manifest>> {
    let spec = Spec::default();
    let context = Context::new(tree, &spec, host);
    let folder = ChartFolder {
        files: context.source.clone(),
        path: TreePath::default(),
        is_packaged: false,
    };
    let mut printed = output::read(&context, printed, &folder, &Ciphertexts::default())?;
    printed.defined_kinds();
    printed.drop_repeats(&context, "default");
    printed.note_lookups("default");
    Manifest::from_documents(printed.documents, &context.budget)
}

/// The lookup that Helm makes by asking for `path`.
pub fn lookup_at(path: &str) -> Option<Lookup> {
    let server = ApiServer::new(&Capabilities::default(), BTreeMap::new());
    server.answer(&path.parse().ok()?);
    server.asked().pop()
}
