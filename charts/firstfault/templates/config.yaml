{{- if and .Values.auth.anonymous (or .Values.auth.otlp .Values.auth.existingSecret) }}
{{- fail "auth.anonymous means that there is no token, so auth.otlp and auth.existingSecret cannot be set with it" }}
{{- end }}
{{- if and .Values.tls.mutual (not .Values.tls.existingSecret) }}
{{- fail "tls.mutual needs tls.existingSecret" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "firstfault.metadata" (list . "") | nindent 2 }}
data:
  scorer.yaml: |
    {{- include "firstfault.scorerSettings" . | nindent 4 }}
  {{- if eq .Values.mode "scale-out" }}
  worker.yaml: |
    {{- include "firstfault.workerSettings" . | nindent 4 }}
  {{- end }}
  {{- with include "firstfault.collectorConfig" . }}
  collector.yaml: |
    {{- . | nindent 4 }}
  {{- end }}
  {{- if .Values.agent.enabled }}
  agent.yaml: |
    {{- include "firstfault.agentConfig" . | nindent 4 }}
  events.yaml: |
    {{- include "firstfault.eventsConfig" . | nindent 4 }}
  {{- end }}
{{- with include "firstfault.token" . }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "firstfault.metadata" (list $ "-token") | nindent 2 }}
data:
  token: {{ b64enc . }}
{{- end }}
