# Charts from one repository, each at its own version.
apiVersion: lockstep.dev/v1alpha1
kind: SetGenerator
metadata:
  name: addons
spec:
  list:
    - {chart: ingress, version: 4.x}
    - {chart: dns, version: 1.15.0}
  template:
    metadata: {name: "${item.chart}"}
    spec:
      source:
        type: Helm
        helm: {url: https://charts.example.com, name: "${item.chart}", version: "${item.version}"}
      clusters: {selector: {}}
      apply: {namespace: "${item.chart}", createNamespace: true}
