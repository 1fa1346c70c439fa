{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  word: {{ if $old }}{{ $old.data.word }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {value: "{{ .Release.Revision }} {{ .Release.IsUpgrade }}"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}beta{{ else }}stable{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: installed
  annotations: {helm.sh/hook: pre-install}
