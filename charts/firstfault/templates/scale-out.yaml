{{- if eq .Values.mode "scale-out" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "firstfault.metadata" (list . "-collector") | nindent 2 }}
spec:
  replicas: {{ .Values.collector.replicas }}
  {{- include "firstfault.template" (dict "root" . "component" "collector" "config" (include "firstfault.collectorConfig" .)) | nindent 2 }}
      containers:
        {{- include "firstfault.collector" . | nindent 8 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "firstfault.metadata" (list . "-workers") | nindent 2 }}
spec:
  {{- if not .Values.workers.autoscaling.enabled }}
  replicas: {{ .Values.workers.replicas }}
  {{- end }}
  {{- include "firstfault.template" (dict "root" . "component" "worker" "config" (include "firstfault.workerSettings" .)) | nindent 2 }}
      containers:
        - name: firstfault
          args: [serve, --config, /etc/firstfault/worker.yaml]
          {{- include "firstfault.container" (dict "root" . "image" .Values.image) | nindent 10 }}
          resources: {{ toJson .Values.workers.resources }}
          ports:
            - {name: web, containerPort: 9464}
            {{- include "firstfault.otlpPorts" . | nindent 12 }}
          {{- include "firstfault.linger" . | nindent 10 }}
          {{- include "firstfault.serving" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "firstfault.metadata" (list . "-workers") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "firstfault.component" (list . "worker") | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
{{- with .Values.workers.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "firstfault.metadata" (list $ "-workers") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "firstfault.fullname" $ }}-workers}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
{{- end }}
{{- end }}
{{- end }}
