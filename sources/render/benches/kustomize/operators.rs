//! A platform of operators, laid out as Kubeflow is: few objects, several layers, and large CRDs.

use std::fmt::Write;

use crate::{Files, apps::app, section};

/// With so many fields in each object and so many levels, a CRD has 350 kB, or 110 kB
/// without descriptions.
const FIELDS: usize = 9;
const LEVELS: usize = 5;

const CONFIGURATION: &str = "nameReference:
- kind: Service
  version: v1
  fieldSpecs:
  - kind: CustomResourceDefinition
    path: spec/conversion/webhook/clientConfig/service/name
namespace:
- kind: CustomResourceDefinition
  path: spec/conversion/webhook/clientConfig/service/namespace
varReference:
- path: metadata/annotations
";

/// Each operator has an overlay, over a base, over a kustomization of its two CRDs.
pub fn platform(operators: usize) -> Files {
    let all = section("resources", operators, |n| format!("operator{n}/overlay"));
    (0..operators)
        .flat_map(|n| operator(&format!("operator{n}")))
        .chain([("kustomization.yaml".to_owned(), all)])
        .collect()
}

fn operator(name: &str) -> Files {
    let crds = "resources: [jobs.yaml, runs.yaml]
patches: [{path: webhook.yaml}]
configurations: [configuration.yaml]
";
    let webhook = format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobs.{name}.example.com
  annotations:
    cert-manager.io/inject-ca-from: $({name}_NAMESPACE)/serving
spec:
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {{name: {name}, namespace: system, path: /convert}}
"
    );
    let base = format!(
        "resources: [../crds, manager.yaml]
namePrefix: ml-
labels: [{{pairs: {{component: {name}}}, includeSelectors: true}}]
configMapGenerator: [{{name: {name}, literals: [a=b]}}]
vars:
- name: {name}_NAMESPACE
  objref: {{apiVersion: v1, kind: Service, name: {name}}}
  fieldref: {{fieldpath: metadata.namespace}}
"
    );
    let overlay = format!(
        "resources: [../base]
namespace: platform
images: [{{name: example.com/{name}, newTag: v2}}]
patches:
- target: {{kind: CustomResourceDefinition, name: runs.{name}.example.com}}
  patch: '[{{\"op\": \"add\", \"path\": \"/spec/preserveUnknownFields\", \"value\": false}}]'
"
    );
    let files = [
        ("crds/kustomization.yaml", crds.to_owned()),
        ("crds/configuration.yaml", CONFIGURATION.to_owned()),
        ("crds/jobs.yaml", crd(name, "Job", true)),
        ("crds/runs.yaml", crd(name, "Run", false)),
        ("crds/webhook.yaml", webhook),
        ("base/kustomization.yaml", base),
        ("base/manager.yaml", app(name).join("---\n")),
        ("overlay/kustomization.yaml", overlay),
    ];
    files
        .map(|(path, content)| (format!("{name}/{path}"), content))
        .into()
}

/// Projects leave out the descriptions where a CRD would otherwise be too large to apply.
fn crd(operator: &str, kind: &str, is_described: bool) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let mut text = format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {plural}.{operator}.example.com
spec:
  group: {operator}.example.com
  names:
    kind: {kind}
    plural: {plural}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
"
    );
    schema(&mut text, 8, LEVELS, is_described);
    text
}

/// Adds the schema of an object, a third of whose fields are objects again.
fn schema(text: &mut String, column: usize, levels: usize, is_described: bool) {
    let margin = " ".repeat(column);
    let _ = writeln!(text, "{margin}properties:");
    for field in 0..FIELDS {
        let _ = writeln!(text, "{margin}  settingNumber{field}:");
        let description = match field % 2 {
            _ if !is_described => &[][..],
            0 => &[
                "description: The name of the setting, which must be unique among those",
                "  of its kind in the namespace.",
            ],
            _ => &[
                "description: |-",
                "  What the controller does when the setting changes. If it is not given,",
                "  the value of the enclosing object holds.",
                "  More info: https://example.com/docs/concepts/settings#changes",
            ],
        };
        for line in description {
            let _ = writeln!(text, "{margin}    {line}");
        }
        match field % 3 {
            0 if levels > 1 => schema(text, column + 4, levels - 1, is_described),
            1 => _ = writeln!(text, "{margin}    format: int32\n{margin}    type: integer"),
            _ => _ = writeln!(text, "{margin}    type: string"),
        }
    }
    let _ = writeln!(
        text,
        "{margin}required:\n{margin}- settingNumber0\n{margin}type: object"
    );
}
