{{- $sidecar := eq .Values.mode "sidecar" -}}
{{- $resources := deepCopy .Values.resources -}}
{{- if .Values.gpu.enabled }}{{ $_ := set $resources.limits .Values.gpu.resource 1 }}{{ end -}}
{{- $config := print (include "firstfault.scorerSettings" .) (ternary (include "firstfault.collectorConfig" .) "" $sidecar) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "firstfault.metadata" (list . "-scorer") | nindent 2 }}
spec:
  replicas: 1
  {{- if $sidecar }}
  # The pod is ready before firstfault has read its settings, and one in which it then exits must not count as available.
  minReadySeconds: 30
  {{- end }}
  strategy:
    {{- if include "firstfault.overlaps" . }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    type: Recreate
    {{- end }}
  {{- include "firstfault.template" (dict "root" . "component" "scorer" "config" $config) | nindent 2 }}
      containers:
        - name: firstfault
          args: [serve, --config, /etc/firstfault/scorer.yaml]
          {{- include "firstfault.container" (dict "root" . "image" .Values.image "suffix" (ternary "-gpu" "" .Values.gpu.enabled)) | nindent 10 }}
            - {name: state, mountPath: /var/lib/firstfault}
          resources: {{ toJson $resources }}
          ports:
            - {name: web, containerPort: 9464}
            {{- if eq .Values.mode "scorer" }}
            {{- include "firstfault.otlpPorts" . | nindent 12 }}
            {{- else if not $sidecar }}
            - {name: reports, containerPort: 4317}
            {{- end }}
          {{- if include "firstfault.overlaps" . }}
          {{- include "firstfault.linger" . | nindent 10 }}
          {{- end }}
          {{- with .Values.settingsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          {{- include "firstfault.serving" . | nindent 10 }}
            {{- if and (ne .Values.mode "scorer") (not .Values.settings.otlp_endpoint) }}
            {{- if .Values.auth.otlp }}
            - {name: OTEL_EXPORTER_OTLP_HEADERS, value: "authorization=Bearer%20$(FIRSTFAULT_TOKEN)"}
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - {name: OTEL_EXPORTER_OTLP_CERTIFICATE, value: /etc/firstfault-tls/ca.crt}
            - {name: OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE, value: /etc/firstfault-tls/tls.crt}
            - {name: OTEL_EXPORTER_OTLP_CLIENT_KEY, value: /etc/firstfault-tls/tls.key}
            {{- end }}
            {{- end }}
        {{- if $sidecar }}
        {{- include "firstfault.collector" . | nindent 8 }}
        {{- end }}
{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "firstfault.metadata" (list . "") | nindent 2 }}
  annotations:
    # It holds feedback, which nobody can give again.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}
