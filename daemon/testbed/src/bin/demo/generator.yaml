apiVersion: lockstep.dev/v1alpha1
kind: SetGenerator
metadata:
  name: tools
spec:
  source:
    type: Git
    git: {url: "REPOSITORY"}
    interval: 1s
  folders: {include: ["tools/*"]}
  template:
    metadata: {name: "tool-${item.name}"}
    spec:
      build: {path: "${item.path}"}
      clusters: {selector: {}}
