{{/* The config of a stock Collector that gathers for this release. Takes the root, and receivers by their signal. */}}
{{- define "firstfault.gathering" -}}
{{- $root := first . -}}
receivers:
  {{- range last . }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
processors:
  memory_limiter: {check_interval: 1s, limit_percentage: 80, spike_limit_percentage: 20}
  batch: {send_batch_size: 2048, send_batch_max_size: 2048}
exporters:
  otlp_grpc:
    endpoint: {{ include "firstfault.host" (list $root "") }}:4317
    {{- include "firstfault.headers" $root | nindent 4 }}
    tls:
      {{- include "firstfault.clientTls" $root | nindent 6 }}
service:
  pipelines:
    {{- range $signal, $receivers := last . }}
    {{ $signal }}:
      receivers: {{ keys $receivers | toJson }}
      processors: [memory_limiter, batch]
      exporters: [otlp_grpc]
    {{- end }}
{{- end }}

{{- define "firstfault.agentReceivers" -}}
metrics:
  kubelet_stats:
    auth_type: serviceAccount
    endpoint: https://${env:K8S_NODE_NAME}:10250
    insecure_skip_verify: {{ not .Values.agent.verifyKubelet }}
    collection_interval: 15s
    metric_groups: [pod, node, volume]
{{- if .Values.agent.logs }}
logs:
  file_log:
    include: [/var/log/pods/*/*/*.log]
    # A Collector must not read what is logged about its own telemetry.
    exclude:
      {{- range list "agent" "events" "scorer" "collector" "worker" }}
      - /var/log/pods/{{ $.Release.Namespace }}_{{ include "firstfault.fullname" $ }}-{{ . }}*/*/*.log
      {{- end }}
    include_file_path: true
    operators: [{type: container}]
{{- end }}
{{- end }}

{{- define "firstfault.agentConfig" -}}
{{- include "firstfault.gathering" (list . (include "firstfault.agentReceivers" . | fromYaml)) }}
{{- end }}

{{- define "firstfault.eventsConfig" -}}
{{- include "firstfault.gathering" (list . (fromYaml "logs: {k8s_events: {auth_type: serviceAccount}}")) }}
{{- end }}
