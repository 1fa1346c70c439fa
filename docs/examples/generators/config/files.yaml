# One chart for each customer. customers/acme.yaml holds: {name: acme, region: eu, replicas: 3}
apiVersion: lockstep.dev/v1alpha1
kind: SetGenerator
metadata:
  name: customers
spec:
  source:
    type: Git
    git: {url: https://github.com/example/shop.git}
  files: {include: ["customers/*.yaml"]}
  template:
    metadata: {name: "shop-${item.name}"}
    spec:
      build:
        path: charts/shop
        helm:
          values: {replicas: "${item.replicas:-1|int}"}
      clusters: {selector: {matchLabels: {region: "${item.region}"}}}
      apply: {namespace: "${item.name}", createNamespace: true}
