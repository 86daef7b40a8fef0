{{- if .Values.networkPolicy.enabled }}
{{- $receiver := ternary "collector" "scorer" (eq .Values.mode "scale-out") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "firstfault.metadata" (list . "") | nindent 2 }}
spec:
  policyTypes: [Ingress]
  podSelector:
    matchLabels:
      {{- include "firstfault.selector" . | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "firstfault.selector" . | nindent 14 }}
    {{- /* A rule with no peers would let everyone in. */}}
    {{- with .Values.networkPolicy.webFrom }}
    - from: {{ toJson . }}
      ports: [{port: 9464}, {port: 8888}]
    {{- end }}
{{- with .Values.networkPolicy.otlpFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "firstfault.metadata" (list $ "-otlp") | nindent 2 }}
spec:
  policyTypes: [Ingress]
  podSelector:
    matchLabels:
      {{- include "firstfault.component" (list $ $receiver) | nindent 6 }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: 4317}, {port: 4318}]
{{- end }}
{{- end }}
