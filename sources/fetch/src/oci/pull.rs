//! From a manifest to a tree of files.

use std::io::Read;

use super::{
    manifest::{CHART, Descriptor, Manifest},
    registry::Registry,
};
use crate::{
    Digest, Error, Limits, OciRef, Options, Reason, Result, Tree,
    archive::{self, Layout},
    tree::TreeBuilder,
};

const MAX_INDEX_DEPTH: usize = 4;

/// What to make of a layer.
enum Content<'a> {
    File(&'a str),
    Archive(Layout),
}

pub(super) fn pull(registry: &mut Registry, digest: Digest, options: &Options) -> Result<Tree> {
    let manifest = leaf_manifest(registry, digest)?;
    let layers = manifest.layers.as_deref().unwrap_or_default();
    let layers: Vec<_> = layers
        .iter()
        .filter_map(|layer| Some((layer, content(&manifest, layer)?)))
        .collect();
    if layers.is_empty() {
        return Err(Reason::InvalidContent.because("the manifest has no layer with files"));
    }
    if layers
        .iter()
        .fold(0, |sum, (layer, _)| layer.size.saturating_add(sum))
        > options.limits.bytes
    {
        return Err(Limits::too_large(options.limits.bytes));
    }
    let mut builder = TreeBuilder::new(options, None)?;
    for (layer, content) in layers {
        let added = registry.blob(layer).and_then(|blob| match content {
            Content::Archive(layout) => archive::unpack(blob, layout, options.limits, &mut builder),
            Content::File(name) => builder
                .store(blob, None)
                .and_then(|file| builder.insert(name, file)),
        });
        added.map_err(|error| error.during(format_args!("layer {}", layer.digest)))?;
    }
    Ok(builder.finish())
}

/// The packaged chart that an `index.yaml` points to with an `oci://` URL, if a chart is there.
pub(crate) fn chart_archive(
    registry: &mut Registry,
    reference: &OciRef,
) -> Result<Option<Vec<u8>>> {
    let manifest = match reference {
        OciRef::Digest(digest) => registry.manifest(*digest)?,
        OciRef::Tag(tag) => registry.manifest_by_tag(&tag.to_string())?,
        OciRef::Semver(_) | OciRef::Pattern(_) => unreachable!("a URL holds no range"),
    };
    let mut layers = manifest.layers.iter().flatten();
    let Some(layer) = layers.find(|layer| layer.media_type == CHART) else {
        return Ok(None);
    };
    let mut archive = Vec::new();
    registry
        .blob(layer)?
        .read_to_end(&mut archive)
        .map_err(Error::local("read the download"))?;
    Ok(Some(archive))
}

fn leaf_manifest(registry: &mut Registry, mut digest: Digest) -> Result<Manifest> {
    for _ in 0..MAX_INDEX_DEPTH {
        let manifest = registry.manifest(digest)?;
        match manifest.preferred_child() {
            Some(child) => digest = child.digest,
            None => return Ok(manifest),
        }
    }
    Err(Reason::InvalidContent.because(format!("indexes nest deeper than {MAX_INDEX_DEPTH}")))
}

fn content<'a>(manifest: &Manifest, layer: &'a Descriptor) -> Option<Content<'a>> {
    let annotation = |name| layer.annotations.get(name).map(String::as_str);
    let media_type = layer.media_type.as_str();
    let is_only_layer = manifest
        .layers
        .as_ref()
        .is_some_and(|layers| layers.len() == 1);
    let layout = if manifest.is_image() {
        Layout::ImageLayer
    } else {
        Layout::Plain
    };
    // oras gives a plain file its name as a title, and the media type of an uncompressed tar.
    let is_archive = |title: &str| {
        annotation("io.deis.oras.content.unpack") == Some("true")
            || ["tar+gzip", "tar.gzip", "tar+zstd"]
                .iter()
                .any(|end| media_type.ends_with(end))
            || is_only_layer
                && [".tar", ".tar.gz", ".tgz"]
                    .iter()
                    .any(|end| title.ends_with(end))
    };
    match annotation("org.opencontainers.image.title") {
        _ if media_type == CHART => Some(Content::Archive(Layout::Chart)),
        _ if media_type == "application/vnd.oci.empty.v1+json"
            || media_type.contains("helm.chart.provenance") =>
        {
            None
        }
        Some(title) if !is_archive(title) => Some(Content::File(title)),
        _ => Some(Content::Archive(layout)),
    }
}
