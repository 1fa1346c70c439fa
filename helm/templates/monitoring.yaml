{{- $name := include "lockstep.name" . }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
# Every replica is scraped, also when none leads or none is ready.
apiVersion: v1
kind: Service
metadata:
  {{- include "lockstep.metadata" (list $ (print $name "-metrics")) | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "lockstep.daemons" $ | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: {{ include "lockstep.openPort" $ }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "lockstep.metadata" (list $ $name) | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "lockstep.instance" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: http, path: /metrics, interval: {{ quote .interval }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lockstep.metadata" (list $ $name) | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $rules := $.Files.Get "files/alerts.yaml" }}
  {{- with .runbookUrl }}
  {{- $rules = replace "docs/runbook.md#" (print . "#") $rules }}
  {{- end }}
  {{- fromYaml $rules | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lockstep.metadata" (list $ (print $name "-dashboard")) | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  lockstep.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
