//! Chooses how Helm renders a chart: with a cluster to ask, or without.

use std::collections::BTreeSet;

use super::{
    chart::{Chart, ChartFolder},
    command::Helm,
    on_cluster::OnCluster,
    output::{self, Printed},
    release::Release,
    scan::ChartScan,
};
use crate::{Capabilities, Destination, Lookup, Origin, Result, Revision, context::Context};

/// A chart that is about to be handed to Helm.
pub(super) struct Run<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) folder: &'a ChartFolder,
    pub(super) origin: &'a Origin,
    pub(super) scan: &'a ChartScan,
}

impl Run<'_> {
    /// Notes the chart's `lookups`, also if it fails.
    pub(super) fn render(
        &self,
        mut chart: Chart,
        mut release: Release,
        revision: Revision,
        lookups: &mut Vec<Lookup>,
    ) -> Result<Printed> {
        let Self { context, scan, .. } = *self;
        let destination = context.host.destination();
        let needs_cluster = scan.asks_for_capabilities
            || (scan.looks_up && matches!(destination, Destination::Cluster(_)));
        let cluster = needs_cluster
            .then(|| context.capabilities())
            .transpose()?
            .flatten();
        if let Some(cluster) = cluster.clone() {
            release.kube_version.get_or_insert(cluster.version);
            release.api_versions.extend(cluster.api_versions);
        }
        let is_offline = matches!(destination, Destination::Nowhere);
        if is_offline && scan.looks_up {
            let message = "`lookup` found nothing, as there is no cluster: what the chart would keep is made anew";
            context.warn(self.origin, message);
        }
        let has_server = cluster.is_some() && !is_offline;
        if has_server || revision != Revision::FIRST {
            chart.set_revision(revision)?;
        }
        context.host.before_program();
        let helm = Helm::new(context.host, &chart, &release)?;
        drop(chart);

        let read = |text: &str| output::read(context, text, self.folder, &scan.ciphertexts);
        let (outcome, own_kinds) = if has_server {
            let mut on_cluster = OnCluster {
                context,
                offered: Capabilities {
                    version: release.kube_version.clone().unwrap_or_default(),
                    api_versions: release.api_versions.clone(),
                },
                own_kinds: BTreeSet::new(),
                lookups: Vec::new(),
            };
            let outcome = on_cluster.render(&helm, read);
            *lookups = on_cluster.lookups;
            (outcome, on_cluster.own_kinds)
        } else {
            (
                helm.template(None).and_then(|text| read(&text)),
                BTreeSet::new(),
            )
        };
        // With its own kinds, the digest is the same before the install and after it.
        if let Some(mut cluster) = cluster.filter(|_| scan.asks_for_capabilities) {
            cluster.api_versions.extend(own_kinds);
            context.depend_on(&scan.capabilities.of(&cluster));
        }
        outcome
    }
}
