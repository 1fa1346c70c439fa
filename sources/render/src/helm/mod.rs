//! Charts, rendered by the real `helm template`.
//!
//! Helm gets a copy of the chart with its dependencies, and the values on its standard input. So it
//! needs no network and no credentials, and no secret value is written to the disk.

mod api_server;
mod chart;
mod ciphertext;
mod command;
mod defaults;
mod dependencies;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod helmignore;
mod on_cluster;
mod output;
mod release;
mod run;
mod scan;
mod value_path;
mod values;
mod variables;
mod vendored;

use std::collections::BTreeSet;

use self::{chart::Chart, output::Printed, run::Run, scan::ChartScan};
pub(crate) use self::{
    chart::ChartFolder,
    release::Release,
    values::{read_values, values_files},
};
pub use self::{
    value_path::{parse_value, set_value},
    values::{Values, merge, parse_values},
};
use crate::{
    Destination, Error, Reason, RenderedChart, Result,
    context::Context,
    document::{self, Document},
};

/// Renders the chart in `folder` as the spec says.
pub(crate) fn release(context: &Context, folder: &ChartFolder) -> Result<Vec<Document>> {
    let spec = &context.spec.helm;
    let mut values = Values::new();
    for file in values_files(context)? {
        merge(&mut values, read_values(context, &context.source, &file)?);
    }
    for layer in &spec.values {
        merge(&mut values, layer.clone());
    }
    for (path, value) in &spec.values_at {
        set_value(&mut values, path, value.clone());
    }
    let flags = [
        (!spec.skip_crds).then_some("--include-crds"),
        (!spec.with_tests).then_some("--skip-tests"),
    ];
    let release = Release {
        name: spec.release_name.clone(),
        namespace: spec.namespace.clone(),
        values,
        flags: flags.into_iter().flatten().collect(),
        ..Release::default()
    };
    template(context, folder, release)
}

/// The objects and hooks of the chart in `folder`.
pub(crate) fn template(
    context: &Context,
    folder: &ChartFolder,
    mut release: Release,
) -> Result<Vec<Document>> {
    let origin = folder.files.origin(&folder.path);
    context.depend_on(&release);
    let scope = context.budget.scope();
    let chart = Chart::collect(context, folder).map_err(|error| error.at(&origin))?;
    let given = values::over_encrypted_defaults(context, &chart, &origin, release.values)?;
    let defaults = defaults::Defaults {
        context,
        chart: &chart,
        origin: &origin,
    };
    release.values = defaults.add_to(given)?;
    let literals =
        variables::replace(context, &mut release.values).map_err(|error| error.at(&origin))?;

    let scan = ChartScan::of(&chart, &release.values, &context.budget)
        .map_err(|error| error.at(&origin))?;
    if scan.has_outside_schema {
        context.warn(
            &origin,
            "the values are not validated: a values.schema.json refers to another document",
        );
        release.flags.push("--skip-schema-validation");
    }
    let (id, destination) = (release.id(), context.host.destination());
    let revision = destination.revision_of(&id);
    let mut lookups = Vec::new();
    let run = Run {
        context,
        folder,
        origin: &origin,
        scan: &scan,
    };
    let outcome = run.render(chart, release, revision, &mut lookups);
    drop(scope);
    let may_work_on_cluster = |error: &Error| {
        matches!(destination, Destination::Draft)
            && (scan.looks_up || scan.reads_revision)
            && error.reason() == Reason::HelmFailed
            && !error.is_transient()
            && error.question().is_none()
            && !command::is_before_rendering(error)
    };
    let (mut printed, failure) = match outcome.map_err(|error| error.at(&origin)) {
        Ok(printed) => (printed, None),
        Err(error) if may_work_on_cluster(&error) => (Printed::default(), Some(error)),
        Err(error) => return Err(error),
    };
    context.budget.spend(document::memory(&printed.documents))?;
    printed.drop_repeats(context, &id.namespace);
    if scan.looks_up {
        printed.note_lookups(&id.namespace);
    }
    literals.escape_in(&mut printed.documents);
    // Another cluster's rendering may take branches that this one has not.
    let may_branch = scan.looks_up || scan.reads_revision;
    let variables = if may_branch {
        scan.variables
    } else {
        BTreeSet::new()
    };
    let files = printed.documents.iter().map(|it| it.origin.to_string());
    context.charts.borrow_mut().push(RenderedChart {
        release: id,
        looks_up: scan.looks_up,
        is_random: scan.is_random,
        lookups,
        failure,
        revision: scan.reads_revision.then_some(revision),
        capabilities: scan.capabilities,
        variables,
        files: files.collect(),
        crd_files: printed.crd_files,
    });
    Ok(printed.documents)
}

fn refuse(message: impl Into<String>) -> Error {
    Error::new(Reason::HelmFailed, message)
}
