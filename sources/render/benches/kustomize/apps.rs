//! Kustomizations of many small apps, each of four objects.

use crate::{Files, section};

/// One file an object, and a kustomization that lists them and sets their namespace.
pub fn list(apps: usize) -> Files {
    let files_of = |n| {
        let name = format!("app-{n}");
        let settings =
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  a: b\n");
        let objects = app(&name).into_iter().chain([settings]).enumerate();
        objects.map(move |(part, object)| (format!("{name}/{part}.yaml"), object))
    };
    let mut files: Files = (0..apps).flat_map(files_of).collect();
    let list = section("resources", files.len(), |n| files[n].0.clone());
    files.push(("kustomization.yaml".to_owned(), list + "namespace: shop\n"));
    files
}

/// An overlay with a patch, an image and a count for each app, and a prefix and a label for all.
pub fn patched_by_name(apps: usize) -> Files {
    let overlay = [
        "namespace: shop\nnamePrefix: prod-\n".to_owned(),
        "labels: [{pairs: {stage: prod}, includeSelectors: true}]\n".to_owned(),
        section("patches", apps, |n| patch(&format!("app-{n}"))),
        section("images", apps, |n| {
            format!("{{name: example.com/app-{n}, newTag: v2}}")
        }),
        section("replicas", apps, |n| format!("{{name: app-{n}, count: 3}}")),
    ];
    over_base(apps, &overlay.concat())
}

/// An overlay with a patch for each app, which finds it by a label that all have and by its own.
pub fn patched_by_label(apps: usize) -> Files {
    let item = |n| {
        let target = format!("{{kind: Deployment, labelSelector: 'part-of=shop,app=app-{n}'}}");
        format!("{}\n  target: {target}", patch("any"))
    };
    over_base(apps, &section("patches", apps, item))
}

/// One base under many prefixes, so that every reference has many objects to choose from.
pub fn tenants(apps: usize) -> Files {
    let tenant = |n| {
        (
            format!("t{n}/kustomization.yaml"),
            format!("resources: [../base]\nnamePrefix: t{n}-\n"),
        )
    };
    let base = "resources: [app.yaml]\nconfigMapGenerator: [{name: app, literals: [a=b]}]\n";
    let shared = [
        ("base/app.yaml".to_owned(), app("app").join("---\n")),
        ("base/kustomization.yaml".to_owned(), base.to_owned()),
        (
            "kustomization.yaml".to_owned(),
            section("resources", apps, |n| format!("t{n}")),
        ),
    ];
    (0..apps).map(tenant).chain(shared).collect()
}

/// An overlay with these `fields`, over a base with a file and a generator for each app.
fn over_base(apps: usize, fields: &str) -> Files {
    let base = section("resources", apps, |n| format!("app-{n}.yaml"))
        + &section("configMapGenerator", apps, |n| {
            format!("{{name: app-{n}, literals: [a=b]}}")
        });
    let file = |n| {
        let objects = app(&format!("app-{n}"));
        (format!("base/app-{n}.yaml"), objects.join("---\n"))
    };
    let overlay = format!("resources: [base]\n{fields}");
    (0..apps)
        .map(file)
        .chain([
            ("base/kustomization.yaml".to_owned(), base),
            ("kustomization.yaml".to_owned(), overlay),
        ])
        .collect()
}

fn patch(name: &str) -> String {
    let pod = "{spec: {containers: [{name: main, env: [{name: STAGE, value: prod}]}]}}";
    format!(
        "patch: '{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{template: {pod}}}}}'"
    )
}

/// An app's objects, but for the ConfigMap of its name.
pub fn app(name: &str) -> [String; 3] {
    let metadata = format!(
        "metadata:
  name: {name}
  labels:
    app: {name}
    part-of: shop"
    );
    let account = format!("apiVersion: v1\nkind: ServiceAccount\n{metadata}\n");
    let service = format!(
        "apiVersion: v1
kind: Service
{metadata}
spec:
  clusterIP: None
  selector:
    app: {name}
  ports:
  - name: http
    port: 80
    targetPort: http
"
    );
    let deployment = format!(
        "apiVersion: apps/v1
kind: Deployment
{metadata}
spec:
  replicas: 0
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
    spec:
      serviceAccountName: {name}
      containers:
      - name: main
        image: example.com/{name}:v1
        ports:
        - name: http
          containerPort: 8080
        envFrom:
        - configMapRef:
            name: {name}
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
"
    );
    [account, service, deployment]
}
