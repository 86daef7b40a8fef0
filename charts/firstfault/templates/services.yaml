{{- $scaled := eq .Values.mode "scale-out" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "firstfault.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "firstfault.component" (list . (ternary "collector" "scorer" $scaled)) | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "firstfault.metadata" (list . "-scorer" (dict "app.kubernetes.io/component" "scorer")) | nindent 2 }}
spec:
  selector:
    {{- include "firstfault.component" (list . "scorer") | nindent 4 }}
  ports:
    - {name: web, port: 9464, targetPort: web}
    {{- if $scaled }}
    - {name: reports, port: 4317, targetPort: reports, appProtocol: grpc}
    {{- end }}
