{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "firstfault.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "firstfault.component" (list . "scorer") | nindent 6 }}
  endpoints:
    - port: web
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: {{ include "firstfault.scheme" . }}
      {{- if not .Values.auth.anonymous }}
      authorization:
        credentials: {name: {{ include "firstfault.tokenSecret" . | quote }}, key: token}
      {{- end }}
      {{- with .Values.tls.existingSecret }}
      tlsConfig:
        serverName: {{ include "firstfault.host" (list $ "-scorer") }}
        ca: {secret: {name: {{ quote . }}, key: ca.crt}}
        {{- if $.Values.tls.mutual }}
        cert: {secret: {name: {{ quote . }}, key: tls.crt}}
        keySecret: {name: {{ quote . }}, key: tls.key}
        {{- end }}
      {{- end }}
      # A new pod is the same scorer, so its alerts and series go on.
      relabelings:
        - {action: replace, targetLabel: instance, replacement: {{ include "firstfault.host" (list . "-scorer") }}}
        - {action: labeldrop, regex: pod}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "firstfault.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "rules/firstfault.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "firstfault.metadata" (list . "-dashboards" .Values.dashboards.labels) | nindent 2 }}
data:
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  firstfault-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
