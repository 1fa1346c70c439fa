# The set that wrote cluster.json.gz. Its chart lies beside the configuration folder.
apiVersion: lockstep.dev/v1alpha1
kind: TargetCluster
metadata: {name: eu}
spec:
  kubeconfig: {secretRef: {name: eu}}
---
apiVersion: lockstep.dev/v1alpha1
kind: RootSyncSet
metadata: {name: shop}
spec:
  source: {type: Directory, directory: {path: ../chart}}
  clusters: {selector: {}}
  apply: {namespace: shop, createNamespace: true}
