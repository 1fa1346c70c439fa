{{- $name := include "lockstep.name" . }}
{{- $account := dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "lockstep.metadata" (list . $name) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  # A set is patched for its finalizer. A generator's sets are created, updated and deleted, and
  # `escalate` lets it change waves that have approvers.
  - apiGroups: [lockstep.dev]
    resources: [rootsyncsets]
    verbs: [get, list, watch, patch, create, update, delete, escalate]
  - apiGroups: [lockstep.dev]
    resources: [targetclusters, setgenerators]
    verbs: [get, list, watch]
  - apiGroups: [lockstep.dev]
    resources: [rootsyncsets/status, targetclusters/status, setgenerators/status]
    verbs: [patch]
  # Kubeconfigs, credentials and variables, in whichever namespace refers to them.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Who asks the dashboard or the status API, and what they may see.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if .Values.dashboard.oidc.issuer }}
  # A button's change is made as the person who pressed it.
  - apiGroups: [""]
    resources: [users, groups]
    verbs: [impersonate]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{{ toJson $account }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "lockstep.metadata" (list . $name) | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # The key that seals stored releases, made on the first run.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # The leader's label, which the Service selects.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "lockstep.metadata" (list . $name) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{{ toJson $account }}]
---
# For `identity`, and for a TargetCluster's `server`. Whoever has it in a namespace can act as any
# ServiceAccount there, so it is bound only where it is asked for.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-identities
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
{{- range .Values.rbac.identityNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-identities
  namespace: {{ quote . }}
  labels:
    {{- include "lockstep.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-identities}
subjects: [{{ toJson $account }}]
{{- end }}
