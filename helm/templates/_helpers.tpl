{{/* The name that every object's name begins with. It leaves room for a shard and a suffix. */}}
{{- define "lockstep.name" -}}
{{- $name := contains "lockstep" .Release.Name | ternary .Release.Name (print .Release.Name "-lockstep") -}}
{{- $name | trunc 30 | trimSuffix "-" -}}
{{- end }}

{{/* The name of a shard's objects. Takes (list $ SHARD), where "" is the first Deployment. */}}
{{- define "lockstep.shardName" -}}
{{- include "lockstep.name" (first .) }}{{ with last . }}-shard-{{ . }}{{ end }}
{{- end }}

{{- define "lockstep.instance" -}}
app.kubernetes.io/name: lockstep
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lockstep.labels" -}}
{{ include "lockstep.instance" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Selects the daemons of all shards. */}}
{{- define "lockstep.daemons" -}}
{{ include "lockstep.instance" . }}
app.kubernetes.io/component: daemon
{{- end }}

{{/* Selects the daemons of one shard. Takes (list $ SHARD). */}}
{{- define "lockstep.shard" -}}
{{ include "lockstep.daemons" (first .) }}
lockstep.dev/runs-shard: {{ last . | quote }}
{{- end }}

{{- define "lockstep.functionRunners" -}}
{{ include "lockstep.instance" . }}
app.kubernetes.io/component: function-runner
{{- end }}

{{- define "lockstep.functionRunnerTlsSecret" -}}
{{ .Values.functionRunner.existingTlsSecret | default (print (include "lockstep.name" .) "-function-runner-tls") }}
{{- end }}

{{/* The metadata of a namespaced object. Takes (list $ NAME). */}}
{{- define "lockstep.metadata" -}}
name: {{ last . | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "lockstep.labels" (first .) | nindent 2 }}
{{- end }}

{{/* A container's image and pull policy. Takes (list $ IMAGE_VALUES). */}}
{{- define "lockstep.image" -}}
{{- $image := last . -}}
{{- $tag := $image.tag | default (first .).Chart.AppVersion -}}
{{- $version := empty $image.digest | ternary (print ":" $tag) (print "@" $image.digest) -}}
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* What the pods of the daemon and of the function runner have in common. */}}
{{- define "lockstep.pod" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "lockstep.apiTokenSecret" -}}
{{ .Values.apiToken.existingSecret | default (print (include "lockstep.name" .) "-api-token") }}
{{- end }}

{{- define "lockstep.hookSecret" -}}
{{ .Values.hooks.existingSecret | default (print (include "lockstep.name" .) "-hook-token") }}
{{- end }}

{{/* The port at which probes and metrics need neither TLS nor a sign-in. */}}
{{- define "lockstep.openPort" -}}
{{ if or .Values.dashboard.tlsSecretName .Values.dashboard.oidc.issuer }}metrics{{ else }}http{{ end }}
{{- end }}
