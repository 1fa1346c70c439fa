{{- $open := include "lockstep.openPort" . }}
{{- range $shard := prepend .Values.shards "" }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lockstep.metadata" (list . (include "lockstep.shardName" (list . $shard))) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "lockstep.shard" (list . $shard) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "lockstep.shard" (list . $shard) | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- /* The daemon reads the rules when it starts. */}}
      {{- $rules := dict "checksum/health-rules" (toJson .Values.healthRules | sha256sum) }}
      {{- with merge (empty .Values.healthRules | ternary (dict) $rules) .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "lockstep.name" . }}
      {{- include "lockstep.pod" . | nindent 6 }}
      # A standby on the leader's node would fail with it.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "lockstep.shard" (list . $shard) | nindent 14 }}
      containers:
        - name: lockstep
          {{- include "lockstep.image" (list . .Values.image) | nindent 10 }}
          args:
            - run
            - --hub
            - --listen={{ .Values.listenAddress }}:8080
            - --cache-dir=/var/cache/lockstep
            - --log-format={{ .Values.logFormat }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- if .Values.requireServiceAccount }}
            - --require-service-account
            {{- end }}
            {{- range .Values.allowedExecPlugins }}
            - {{ print "--allow-exec-plugin=" . | quote }}
            {{- end }}
            {{- range .Values.allowedExecEnv }}
            - {{ print "--allow-exec-env=" . | quote }}
            {{- end }}
            {{- if .Values.healthRules }}
            - --health-rules=/etc/lockstep/health-rules
            {{- end }}
            {{- if .Values.apiToken.enabled }}
            - --api-token-file=/etc/lockstep/api/token
            {{- end }}
            {{- with .Values.dashboard.url }}
            - {{ print "--dashboard-url=" (empty $shard | ternary . (replace "://" (print "://" $shard ".") .)) | quote }}
            {{- end }}
            {{- if .Values.dashboard.tlsSecretName }}
            - --tls-cert-file=/etc/lockstep/tls/tls.crt
            - --tls-key-file=/etc/lockstep/tls/tls.key
            {{- end }}
            {{- with .Values.dashboard.oidc }}
            {{- if .issuer }}
            {{- $_ := required "dashboard.oidc.issuer needs dashboard.url" $.Values.dashboard.url }}
            - {{ print "--oidc-issuer=" .issuer | quote }}
            - {{ print "--oidc-client-id=" (required "dashboard.oidc.issuer needs clientId" .clientId) | quote }}
            - --oidc-client-secret-file=/etc/lockstep/oidc/clientSecret
            {{- end }}
            {{- end }}
            {{- if eq $open "metrics" }}
            - --metrics-listen={{ .Values.listenAddress }}:8082
            {{- end }}
            {{- if .Values.hooks.enabled }}
            - --hook-listen={{ .Values.listenAddress }}:8081
            - --hook-secret-file=/etc/lockstep/hooks/token
            {{- end }}
            {{- if .Values.functionRunner.enabled }}
            - --function-runner={{ include "lockstep.name" . }}-function-runner.{{ .Release.Namespace }}.svc:9445
            - --function-runner-tls-dir=/etc/lockstep/function-runner
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # The root file system is read-only, and helm, ssh and exec plugins write under HOME.
            - name: HOME
              value: /tmp
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if .Values.hooks.enabled }}
            - {name: hooks, containerPort: 8081}
            {{- end }}
            {{- if eq $open "metrics" }}
            - {name: metrics, containerPort: 8082}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $open }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $open }}}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/lockstep}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.healthRules }}
            - {name: health-rules, mountPath: /etc/lockstep/health-rules, readOnly: true}
            {{- end }}
            {{- if .Values.apiToken.enabled }}
            - {name: api-token, mountPath: /etc/lockstep/api, readOnly: true}
            {{- end }}
            {{- if .Values.dashboard.tlsSecretName }}
            - {name: tls, mountPath: /etc/lockstep/tls, readOnly: true}
            {{- end }}
            {{- if .Values.dashboard.oidc.issuer }}
            - {name: oidc, mountPath: /etc/lockstep/oidc, readOnly: true}
            {{- end }}
            {{- if .Values.hooks.enabled }}
            - {name: hook-token, mountPath: /etc/lockstep/hooks, readOnly: true}
            {{- end }}
            {{- if .Values.functionRunner.enabled }}
            - {name: function-runner-tls, mountPath: /etc/lockstep/function-runner, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: {{ quote .Values.cacheSizeLimit }}}
        - name: tmp
          emptyDir: {}
        {{- if .Values.healthRules }}
        - name: health-rules
          configMap: {name: {{ include "lockstep.name" . }}-health-rules}
        {{- end }}
        {{- if .Values.apiToken.enabled }}
        - name: api-token
          secret: {secretName: {{ include "lockstep.apiTokenSecret" . | quote }}}
        {{- end }}
        {{- with .Values.dashboard.tlsSecretName }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if .Values.dashboard.oidc.issuer }}
        - name: oidc
          secret: {secretName: {{ required "dashboard.oidc.issuer needs existingSecret" .Values.dashboard.oidc.existingSecret | quote }}}
        {{- end }}
        {{- if .Values.hooks.enabled }}
        - name: hook-token
          secret: {secretName: {{ include "lockstep.hookSecret" . | quote }}}
        {{- end }}
        {{- if .Values.functionRunner.enabled }}
        - name: function-runner-tls
          secret: {secretName: {{ include "lockstep.functionRunnerTlsSecret" . | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
