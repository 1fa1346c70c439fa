//! A build spec in the renderer's terms: variables replaced, and Secrets looked up.

use lockstep_api::{self as api, DataStore, HelmBuild, LoadRestrictor, Tool};
use lockstep_fetch::Snapshot;
use lockstep_identity::Identities;
use lockstep_render::{
    CommonMetadata, Conventions, HelmSpec, JsonnetArgument, JsonnetSpec, Keys, Remote, Spec,
    TreePath, variables,
};
use serde_json::{Map, Value, json};

use super::host::{ChartAccess, RemoteAccess};
use crate::{build_spec::BuildSpec, decryption::decryption_keys, error::BuildError, source};

pub(super) fn of(
    build: &BuildSpec,
    snapshot: &Snapshot,
    (data, identities): (&DataStore, &Identities),
) -> Result<(Spec, RemoteAccess), BuildError> {
    let set = &*build.set;
    let path = |field, text: &str| {
        let path = build.fill(field, text)?.parse::<TreePath>();
        path.map_err(|error| BuildError::in_field(field, error.into()))
    };
    let moved_to = set
        .build
        .namespace
        .as_deref()
        .map(|namespace| build.fill("build.namespace", namespace))
        .transpose()?;
    let default_namespace = build.resolve_namespace()?;
    let mut helm = HelmSpec {
        release_name: set.key.name.clone(),
        namespace: moved_to.clone().unwrap_or(default_namespace),
        ..HelmSpec::default()
    };
    let mut access = RemoteAccess {
        interval: set.interval.get(),
        verify: snapshot.verified_with.clone(),
        ..RemoteAccess::default()
    };
    if let Some(written) = &set.build.helm {
        access.charts = fill_helm(&mut helm, written, build, data)?;
    }
    let root = path("build.path", &set.build.path)?;
    // A path that is unusable fails where it is used. For a step, that is not the whole set.
    let steps = set
        .plan_paths
        .iter()
        .filter_map(|step| path("plans", step).ok());
    let patches = set
        .build
        .patches
        .iter()
        .filter_map(|patch| patch.path.as_ref());
    let overlays = patches
        .chain(&set.build.components)
        .filter_map(|name| root.join(name).ok());
    let metadata = set.build.common_metadata.clone().unwrap_or_default();
    let ignore = set
        .build
        .ignore
        .iter()
        .map(|it| build.fill("build.ignore", it));
    let spec = Spec {
        common_metadata: CommonMetadata {
            labels: metadata.labels,
            annotations: metadata.annotations,
        },
        conventions: match set.build.imported.as_ref().map(|it| it.from) {
            None => Conventions::Lockstep,
            Some(Tool::Flux) => Conventions::Flux,
            Some(Tool::ArgoCd) => Conventions::ArgoCd,
            Some(Tool::ConfigSync) => Conventions::ConfigSync,
        },
        substitute: set.build.substitute,
        source_ignore: set.build.source_ignore,
        ignore: ignore.collect::<Result<_, _>>()?,
        jsonnet: jsonnet(build)?,
        exclude: steps.chain(overlays).collect(),
        path: root,
        overlay: overlay(build, moved_to.as_deref()),
        unrestricted_files: set.build.load_restrictor == Some(LoadRestrictor::None),
        helm,
        keys: keys(build, data, identities)?,
    };
    Ok((spec, access))
}

fn overlay(build: &BuildSpec, namespace: Option<&str>) -> Map<String, Value> {
    let written = &build.set.build;
    let fields = [
        ("namespace", json!(namespace)),
        ("namePrefix", json!(written.name_prefix)),
        ("nameSuffix", json!(written.name_suffix)),
        ("commonLabels", json!(written.common_labels)),
        ("commonAnnotations", json!(written.common_annotations)),
        ("replicas", json!(written.replicas)),
        ("components", json!(written.components)),
        ("patches", json!(written.patches)),
        ("images", images(build)),
    ];
    let given = fields
        .into_iter()
        .filter(|(_, value)| ![Value::Null, json!([]), json!({})].contains(value));
    given
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// `build.images` as a kustomization has them, with the followed ones at their tag and digest.
fn images(build: &BuildSpec) -> Value {
    let (written, resolved) = (&build.set.build.images, build.images());
    let fixed = written.iter().filter(|it| it.follow.is_none());
    let fixed = fixed.filter(|it| resolved.iter().all(|other| other.name != *it.name));
    let followed = resolved.iter().map(|image| {
        let own = written.iter().find(|it| *it.name == image.name);
        let repository = own
            .and_then(|it| it.new_name.as_ref())
            .unwrap_or(&image.repository);
        let fields = [
            ("name", &image.name),
            ("newName", repository),
            ("newTag", &image.tag),
            ("digest", &image.digest),
        ];
        let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
        given.map(|(field, value)| (field, &**value)).collect()
    });
    fixed.map(|it| json!(it)).chain(followed).collect()
}

fn jsonnet(build: &BuildSpec) -> Result<JsonnetSpec, BuildError> {
    const FIELD: &str = "build.jsonnet";
    let Some(written) = &build.set.build.jsonnet else {
        return Ok(JsonnetSpec::default());
    };
    let argument = |written: &api::JsonnetArgument| {
        Ok::<_, BuildError>(JsonnetArgument {
            name: written.name.to_string(),
            value: build.fill(FIELD, &written.value)?,
            code: written.code,
        })
    };
    let libs = written.libs.iter().map(|it| it.parse::<TreePath>());
    let libs = libs.collect::<Result<_, _>>();
    Ok(JsonnetSpec {
        ext_vars: written
            .ext_vars
            .iter()
            .map(argument)
            .collect::<Result<_, _>>()?,
        tlas: written
            .tlas
            .iter()
            .map(argument)
            .collect::<Result<_, _>>()?,
        libs: libs.map_err(|error| BuildError::in_field(FIELD, error.into()))?,
    })
}

fn fill_helm(
    helm: &mut HelmSpec,
    written: &HelmBuild,
    build: &BuildSpec,
    data: &DataStore,
) -> Result<Option<ChartAccess>, BuildError> {
    let fill = |text: &str| build.fill("build.helm", text);
    helm.explicit = true;
    if let Some(name) = &written.release_name {
        helm.release_name = fill(name)?;
    }
    helm.values_files = written
        .values_files
        .iter()
        .map(|file| fill(file))
        .collect::<Result<_, _>>()?;
    let mut values = written.values.clone();
    for value in values.values_mut() {
        variables::replace_in_chart_values(value, build)
            .map_err(|error| BuildError::in_field("build.helm.values", error))?;
    }
    for (from, copied) in written.values_from.iter().zip(&build.set.values_from) {
        match from.target_path {
            Some(_) => helm.values_at.extend(copied.value.clone()),
            None => helm.values.push(copied.value.clone()),
        }
    }
    helm.values.push(values);
    (helm.skip_crds, helm.with_tests) = (written.skip_crds, written.run_tests);

    let Some(chart) = &written.chart else {
        return Ok(None);
    };
    let url = fill(&chart.url)?;
    let version = chart.version.as_deref().map(fill).transpose()?;
    helm.chart = Some(Remote::Chart {
        url: url.clone(),
        name: fill(&chart.name)?,
        version,
    });
    let credentials = source::login(
        &build.set.key.namespace,
        (chart.secret_ref.as_ref(), chart.identity.as_ref()),
        data,
    )
    .map_err(|error| BuildError::from(error.problem()).within("build.helm.chart"))?;
    Ok(Some(ChartAccess {
        url,
        credentials,
        insecure: chart.insecure,
    }))
}

fn keys(build: &BuildSpec, data: &DataStore, identities: &Identities) -> Result<Keys, BuildError> {
    match &build.set.build.decryption {
        _ if build.set.keeps_ciphertext => Ok(Keys::keeping_ciphertext()),
        Some(decryption) => decryption_keys(&build.set.key.namespace, decryption, data, identities),
        None => Ok(Keys::default()),
    }
}
