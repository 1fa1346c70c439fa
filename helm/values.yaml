image:
  # A released chart names the published image here. From a checkout, name your own build.
  repository: lockstep
  # Empty: the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For each shard. One replica leads, and the others stand by.
replicas: 2

# A Deployment for each name takes the sets labelled lockstep.dev/shard=NAME. The first Deployment
# is always there, and takes the sets without that label.
shards: []

# Refuse every set that would act without impersonating a ServiceAccount.
requireServiceAccount: false
# The commands that a kubeconfig from a Secret may run. They must be in the image.
allowedExecPlugins: []
# The environment variables that such a kubeconfig may set for them.
allowedExecEnv: []

# Health rules for all sets, written as a set's apply.health is.
healthRules: []

logFormat: json
# "[::]" on a cluster that has only IPv6.
listenAddress: 0.0.0.0
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The token for the dashboard and the status API.
apiToken:
  enabled: true
  # A Secret with the key `token`. Empty: the chart makes one, and keeps it across upgrades.
  existingSecret: ""

dashboard:
  # Where people open it, which may have a path. A shard's is at SHARD.HOST.
  url: ""
  # A Secret with tls.crt and tls.key, to serve TLS on port 8080.
  tlsSecretName: ""
  # Sign-in with an OpenID provider. The daemon may then impersonate any user and group on the hub.
  oidc:
    issuer: ""
    clientId: ""
    # A Secret with the key `clientSecret`.
    existingSecret: ""

# Webhooks that make a push arrive without waiting for a poll.
hooks:
  enabled: false
  # A Secret with the key `token`. Empty: the chart makes one, and keeps it across upgrades.
  existingSecret: ""
  ingress:
    enabled: false
    # A shard's hooks arrive at SHARD.HOST.
    host: ""
    className: ""
    tlsSecretName: ""
    annotations: {}

# Lets Lockstep manage the cluster that it runs in.
inCluster:
  enabled: false
  # The name and labels of the TargetCluster.
  name: local
  labels: {}
  # What the daemon may do to this cluster.
  clusterRole: cluster-admin

# Pull mode: a first set, for the cluster that Lockstep runs in. It implies inCluster.enabled.
firstSet:
  enabled: false
  name: root
  # The spec of a RootSyncSet. `clusters` is filled in.
  spec: {}

serviceAccount:
  # For instance, those that bind it to a cloud identity.
  annotations: {}

rbac:
  # Add Lockstep's kinds to the built-in roles view, edit and admin, for tenants.
  aggregateToDefaultRoles: false
  # The namespaces whose ServiceAccounts the daemon may ask for tokens, for cloud identities.
  identityNamespaces: []

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
# Fetched sources. Losing them costs one fetch.
cacheSizeLimit: 10Gi

# Both apply to the function runner too, and meet the restricted pod security standard.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

podDisruptionBudget:
  enabled: true

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    # Where your people read docs/runbook.md. Each alert links to its section there.
    runbookUrl: ""
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# Runs the KRM functions that are not built in, apart from the daemon and its credentials.
functionRunner:
  enabled: false
  image:
    repository: lockstep-functions
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
  replicas: 1
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  # A Secret with tls.crt, tls.key and ca.crt, which both sides use for mutual TLS. The certificate
  # must name the runner's Service. Without one, the chart makes one that lasts ten years.
  existingTlsSecret: ""
  # Only the daemon may call the runner, and a function may call nothing.
  networkPolicy:
    enabled: true
