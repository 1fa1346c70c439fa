# A set for each folder in apps, in a namespace of its name.
apiVersion: lockstep.dev/v1alpha1
kind: SetGenerator
metadata:
  name: apps
spec:
  source:
    type: Git
    git: {url: https://github.com/example/shop.git}
  folders: {include: ["apps/*"], exclude: [apps/legacy]}
  template:
    metadata: {name: "app-${item.name}"}
    spec:
      build: {path: "${item.path}"}
      clusters: {selector: {}}
      apply: {namespace: "${item.name}", createNamespace: true}
      review: {type: GitHub, secretRef: {name: forge}}
