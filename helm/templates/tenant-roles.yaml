{{- if .Values.rbac.aggregateToDefaultRoles }}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "lockstep.name" $ }}-{{ $role }}
  labels:
    {{- include "lockstep.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [lockstep.dev]
    resources: [rootsyncsets, targetclusters, setgenerators]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}
