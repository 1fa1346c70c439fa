apiVersion: lockstep.dev/v1alpha1
kind: RootSyncSet
metadata:
  name: staging
spec:
  source:
    type: Git
    git: {url: "REPOSITORY"}
    interval: 1s
  build:
    path: shop
    images:
      - name: web
        newName: "IMAGE"
        follow: {semver: 1.x, insecure: true}
  clusters: {selector: {matchLabels: {env: canary}}}
  apply: {namespace: shop, createNamespace: true}
  rollout:
    waves:
      - name: canary
        selector: {}
        soak: 3s
        checks:
          - name: errors
            prometheus:
              address: "PROMETHEUS"
              query: error_ratio{cluster="${cluster.name}"}
            pass: value < 0.01
            interval: 1s
    onFailure: Rollback
---
apiVersion: lockstep.dev/v1alpha1
kind: RootSyncSet
metadata:
  name: production
spec:
  source:
    follow: {set: staging}
  build: {path: shop}
  clusters: {selector: {matchLabels: {env: prod}}}
  apply: {namespace: shop, createNamespace: true}
  rollout:
    waves:
      - name: eu
        selector: {matchLabels: {region: eu}}
        soak: 2s
