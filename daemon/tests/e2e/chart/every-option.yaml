# Values that switch on all that the chart offers.
image: {repository: example.com/lockstep, tag: "1.0"}
imagePullSecrets: [{name: registry}]
shards: [edge, "7"]
requireServiceAccount: true
allowedExecPlugins: [aws]
allowedExecEnv: [AWS_PROFILE]
healthRules: [{group: example.com, kind: Widget, ready: "status.phase == 'Up'"}]
listenAddress: "[::]"
extraArgs: [--no-leader-election]
extraEnv: [{name: NO_PROXY, value: example.com}]
extraVolumes: [{name: plugins, emptyDir: {}}]
extraVolumeMounts: [{name: plugins, mountPath: /plugins}]
hooks:
  enabled: true
  ingress:
    enabled: true
    host: hooks.example.com
    className: public
    tlsSecretName: hooks
    annotations: {example.com/note: "yes"}
inCluster:
  labels: {env: prod}
firstSet:
  enabled: true
  spec:
    source: {type: Git, git: {url: https://example.com/fleet.git}}
serviceAccount:
  annotations: {example.com/role: lockstep}
rbac: {aggregateToDefaultRoles: true, identityNamespaces: [default]}
podAnnotations: {example.com/note: "yes"}
podLabels: {team: platform}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  alerts: {enabled: true, runbookUrl: https://example.com/runbook, labels: {release: prometheus}}
  dashboard: {enabled: true}
functionRunner:
  enabled: true
  image:
    digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
dashboard:
  url: https://lockstep.example.com/ops
  tlsSecretName: dashboard-tls
  oidc: {issuer: "https://issuer.example.com", clientId: lockstep, existingSecret: dashboard-client}
