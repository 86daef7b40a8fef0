{{/* How a Collector reaches firstfault over the network. */}}
{{- define "firstfault.clientTls" -}}
{{- if .Values.tls.existingSecret -}}
ca_file: /etc/firstfault-tls/ca.crt
{{- if .Values.tls.mutual }}
cert_file: /etc/firstfault-tls/tls.crt
key_file: /etc/firstfault-tls/tls.key
reload_interval: 1h
{{- end }}
{{- else -}}
insecure: true
{{- end }}
{{- end }}

{{- define "firstfault.headers" -}}
headers: {{ ternary (dict) (dict "authorization" "Bearer ${env:FIRSTFAULT_TOKEN}") .Values.auth.anonymous | toJson }}
{{- end }}

{{/* A full queue drops firstfault's copy, and a short retry sends nothing that would come too late. */}}
{{- define "firstfault.sending" -}}
{{ include "firstfault.headers" . }}
compression: none
timeout: 10s
retry_on_failure: {initial_interval: 250ms, max_interval: 2s, max_elapsed_time: 10s}
sending_queue: {sizer: bytes, queue_size: 16777216, num_consumers: 4, block_on_overflow: false}
{{- end }}

{{- define "firstfault.collectorDefaults" -}}
{{- $scaled := eq .Values.mode "scale-out" -}}
{{- $backend := .Values.collector.backend -}}
{{- $first := ternary (list "memory_limiter" "k8s_attributes" "batch") (list "memory_limiter" "batch") .Values.collector.k8sAttributes -}}
{{- $last := ternary "otlp_grpc/backend" "debug" (ne $backend.endpoint "") -}}
receivers:
  otlp:
    protocols:
      {{- range $protocol, $port := dict "grpc" 4317 "http" 4318 }}
      {{ $protocol }}:
        endpoint: 0.0.0.0:{{ $port }}
        {{- if $.Values.collector.k8sAttributes }}
        include_metadata: true
        {{- end }}
        {{- if $.Values.auth.otlp }}
        auth: {authenticator: bearertokenauth}
        {{- end }}
        {{- if $.Values.tls.existingSecret }}
        tls:
          cert_file: /etc/firstfault-tls/tls.crt
          key_file: /etc/firstfault-tls/tls.key
          reload_interval: 1h
          {{- if $.Values.tls.mutual }}
          client_ca_file: /etc/firstfault-tls/ca.crt
          {{- end }}
        {{- end }}
      {{- end }}
processors:
  memory_limiter: {check_interval: 1s, limit_percentage: 80, spike_limit_percentage: 20}
  batch: {send_batch_size: 2048, send_batch_max_size: 2048}
  {{- if .Values.collector.k8sAttributes }}
  k8s_attributes:
    {{- include "firstfault.byName" . | nindent 4 }}
  {{- end }}
  firstfault:
    {{- include "firstfault.headers" . | nindent 4 }}
    {{- if $scaled }}
    endpoint: {{ include "firstfault.host" (list . "-scorer") }}:4317
    copy: false
    tls:
      {{- include "firstfault.clientTls" . | nindent 6 }}
  # It answers before it exports, so trouble with a worker is never an error for your own pipeline.
  batch/firstfault: {send_batch_size: 8192, send_batch_max_size: 8192, timeout: 500ms}
  # The exporter's own traceID routing hashes a span's id as bytes and a log's as text, which parts them.
  transform/firstfault:
    error_mode: silent
    trace_statements:
      - set(span.attributes["firstfault.route"], Substring(span.trace_id.string, 29, 3))
    log_statements:
      - set(log.attributes["firstfault.route"], Substring(log.trace_id.string, 29, 3))
      - set(log.attributes["firstfault.route"], (log.time_unix_nano + log.observed_time_unix_nano) / 10000000)
        where log.trace_id == TraceID(0x00000000000000000000000000000000)
connectors:
  forward/firstfault: {}
    {{- else }}
    endpoint: unix:///tmp/firstfault.sock
    tls: {insecure: true}
    {{- end }}
exporters:
  {{- if $backend.endpoint }}
  otlp_grpc/backend:
    endpoint: {{ quote $backend.endpoint }}
    tls: {insecure: {{ $backend.insecure }}}
  {{- else }}
  debug: {sampling_initial: 1, sampling_thereafter: 1000}
  {{- end }}
  {{- if $scaled }}
  {{- range $key := list "traceid" "resource" }}
  load_balancing/{{ $key }}:
    {{- if eq $key "traceid" }}
    routing_key: attributes
    routing_attributes: [firstfault.route]
    {{- else }}
    routing_key: resource
    {{- end }}
    resolver:
      dns: {hostname: {{ include "firstfault.host" (list $ "-workers") }}, interval: 2s}
    protocol:
      otlp:
        {{- include "firstfault.sending" $ | nindent 8 }}
        tls:
          {{- include "firstfault.clientTls" $ | nindent 10 }}
          server_name_override: {{ include "firstfault.host" (list $ "-workers") }}
  {{- end }}
  {{- end }}
extensions:
  health_check: {endpoint: 0.0.0.0:13133}
  {{- if .Values.auth.otlp }}
  bearertokenauth: {token: "${env:FIRSTFAULT_TOKEN}"}
  {{- end }}
service:
  extensions: [health_check{{ if .Values.auth.otlp }}, bearertokenauth{{ end }}]
  pipelines:
    {{- range $signal, $key := dict "traces" "traceid" "logs" "traceid" "metrics" "resource" }}
    {{ $signal }}:
      receivers: [otlp]
      processors: {{ ternary $first (append $first "firstfault") (and $scaled (ne $signal "traces")) | toJson }}
      exporters: [{{ $last }}{{ if $scaled }}, forward/firstfault{{ end }}]
    {{- if $scaled }}
    {{ $signal }}/firstfault:
      receivers: [forward/firstfault]
      processors: [batch/firstfault{{ if eq $key "traceid" }}, transform/firstfault{{ end }}]
      exporters: [load_balancing/{{ $key }}]
    {{- end }}
    {{- end }}
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus: {host: 0.0.0.0, port: 8888}
{{- end }}

{{- define "firstfault.collectorConfig" -}}
{{- if ne .Values.mode "scorer" }}
{{- $config := mergeOverwrite (include "firstfault.collectorDefaults" . | fromYaml) (deepCopy .Values.collector.config) }}
{{- $own := (.Values.collector.config.processors | default dict).k8s_attributes | default dict }}
{{- if and .Values.collector.k8sAttributes $config.processors.k8s_attributes (not (or (hasKey $own "pod_association") $own.passthrough)) }}
{{- include "firstfault.associate" (list . $config) }}
{{- end }}
{{- toYaml $config }}
{{- end }}
{{- end }}
