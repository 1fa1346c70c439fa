//! Finds out whether a chart that is new to a set already runs on its cluster.

use lockstep_render::{ReleaseName, Revision};
use lockstep_sync::{Inherited, Reader};

use super::{helm_release::HelmRelease, lookups::ChartRenderer};
use crate::error::BuildError;

/// What another tool, or another set, has left of a chart's release.
#[derive(Debug, Default)]
pub(super) struct Predecessor {
    is_deployed: bool,
    /// The last in Helm's history.
    revision: Option<u32>,
    /// The objects of that Helm release.
    pub(super) inherited: Vec<Inherited>,
}

impl Predecessor {
    /// The revision that follows it, in a set that has had so many `releases`.
    pub(super) fn revision(&self, releases: u32) -> Revision {
        if !self.is_deployed {
            return Revision::FIRST;
        }
        Revision {
            number: self.revision.unwrap_or(releases.max(1)).saturating_add(1),
            is_install: false,
        }
    }
}

/// Helm's record alone is not enough: it may have outlived its objects.
pub(super) async fn find(
    reader: &Reader,
    renderer: &mut ChartRenderer<'_>,
    release: &ReleaseName,
) -> Result<Predecessor, BuildError> {
    if let Some(found) = of_helm(reader, release, Some(&release.namespace)).await? {
        return Ok(found);
    }
    let mut objects = renderer.draft().clone();
    if objects.are_incomplete() {
        objects = renderer.render().await?;
    }
    let charts = objects.charts().iter().filter(|it| it.release == *release);
    let members = objects.members.iter().filter(|member| {
        let origin = member.origin();
        charts
            .clone()
            .any(|it| it.has(origin) && !it.has_in_crds(origin))
    });
    if !reader
        .any_deployed(&members.cloned().collect::<Vec<_>>())
        .await?
    {
        return Ok(Predecessor::default());
    }
    // Flux keeps the record beside its HelmRelease.
    Ok(of_helm(reader, release, None)
        .await?
        .unwrap_or(Predecessor {
            is_deployed: true,
            ..Predecessor::default()
        }))
}

async fn of_helm(
    reader: &Reader,
    release: &ReleaseName,
    stored_in: Option<&str>,
) -> Result<Option<Predecessor>, BuildError> {
    let selector = format!("owner=helm,name={}", release.name);
    let secrets = reader.secrets(stored_in, &selector).await?;
    let name = release.clone();
    let read = tokio::task::spawn_blocking(move || HelmRelease::read(&secrets, &name));
    let Some(helm) = read
        .await
        .map_err(|error| BuildError::broke_off(&error))??
    else {
        return Ok(None);
    };
    let inherited = reader.of_helm_release(&helm.objects, &release.namespace, &release.name);
    Ok(inherited.await?.map(|inherited| Predecessor {
        is_deployed: true,
        revision: Some(helm.revision),
        inherited,
    }))
}
