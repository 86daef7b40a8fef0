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

{{/* The settings of an exporter that sends firstfault its copy. */}}
{{- define "firstfault.sending" -}}
{{- $exporter := get (.Files.Get "collector/scale-out.yaml" | fromYaml).exporters "load_balancing/resource" -}}
{{- $sending := merge (include "firstfault.headers" . | fromYaml) $exporter.protocol.otlp -}}
{{- set $sending "tls" (include "firstfault.clientTls" . | fromYaml) | toYaml }}
{{- end }}

{{/* Adds the routing of collector/scale-out.yaml to a config, with this release's workers, TLS and token. */}}
{{- define "firstfault.route" -}}
{{- $root := index . 0 }}{{ $config := index . 1 }}
{{- $file := $root.Files.Get "collector/scale-out.yaml" | fromYaml }}
{{- $workers := include "firstfault.host" (list $root "-workers") }}
{{- $sending := include "firstfault.sending" $root | fromYaml }}
{{- $_ := set $sending.tls "server_name_override" $workers }}
{{- range $name, $exporter := $file.exporters }}
{{- if hasPrefix "load_balancing/" $name }}
{{- $_ := set $exporter "resolver" (dict "dns" (dict "hostname" $workers "interval" "2s")) }}
{{- $_ := set $exporter "protocol" (dict "otlp" (deepCopy $sending)) }}
{{- $_ := set $config.exporters $name $exporter }}
{{- end }}
{{- end }}
{{- range $name, $processor := $file.processors }}
{{- if hasSuffix "/firstfault" $name }}{{ $_ := set $config.processors $name $processor }}{{ end }}
{{- end }}
{{- range $name, $pipeline := $file.service.pipelines }}
{{- if hasSuffix "/firstfault" $name }}{{ $_ := set $config.service.pipelines $name $pipeline }}{{ end }}
{{- end }}
{{- $_ := set $config "connectors" $file.connectors }}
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
extensions:
  health_check: {endpoint: 0.0.0.0:13133}
  {{- if .Values.auth.otlp }}
  bearertokenauth: {token: "${env:FIRSTFAULT_TOKEN}"}
  {{- end }}
service:
  extensions: [health_check{{ if .Values.auth.otlp }}, bearertokenauth{{ end }}]
  pipelines:
    {{- range $signal := list "traces" "logs" "metrics" }}
    {{ $signal }}:
      receivers: [otlp]
      processors: {{ ternary $first (append $first "firstfault") (and $scaled (ne $signal "traces")) | toJson }}
      exporters: [{{ $last }}{{ if $scaled }}, forward/firstfault{{ end }}]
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
{{- $defaults := include "firstfault.collectorDefaults" . | fromYaml }}
{{- if eq .Values.mode "scale-out" }}{{ include "firstfault.route" (list . $defaults) }}{{ end }}
{{- $config := mergeOverwrite $defaults (deepCopy .Values.collector.config) }}
{{- $own := (.Values.collector.config.processors | default dict).k8s_attributes | default dict }}
{{- if and .Values.collector.k8sAttributes $config.processors.k8s_attributes (not (or (hasKey $own "pod_association") $own.passthrough)) }}
{{- include "firstfault.associate" (list . $config) }}
{{- end }}
{{- toYaml $config }}
{{- end }}
{{- end }}
