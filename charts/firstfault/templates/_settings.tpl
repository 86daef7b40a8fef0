{{- define "firstfault.doors" -}}
grpc: 0.0.0.0:4317
http: 0.0.0.0:4318
web: 0.0.0.0:9464
{{- if .Values.auth.anonymous }}
allow_anonymous: true
{{- end }}
{{- if .Values.tls.existingSecret }}
tls_cert: /etc/firstfault-tls/tls.crt
tls_key: /etc/firstfault-tls/tls.key
tls_ca: /etc/firstfault-tls/ca.crt
{{- if .Values.tls.mutual }}
tls_client_ca: /etc/firstfault-tls/ca.crt
{{- end }}
{{- end }}
{{- end }}

{{- define "firstfault.scorerSettings" -}}
{{- $own := include "firstfault.doors" . | fromYaml -}}
{{- $_ := merge $own (dict "state_dir" "/var/lib/firstfault" "device" (ternary "cuda" "cpu" .Values.gpu.enabled)) -}}
{{- $collector := include "firstfault.host" (list . "") -}}
{{- if eq .Values.mode "sidecar" }}
{{- $_ := mergeOverwrite $own (dict "grpc" "unix:///tmp/firstfault.sock" "http" "127.0.0.1:14318") }}
{{- if not .Values.tls.existingSecret }}{{ $collector = "127.0.0.1" }}{{ end }}
{{- else if eq .Values.mode "scale-out" }}
{{- $_ := set $own "role" "scorer" }}
{{- end }}
{{- if and (ne .Values.mode "scorer") .Values.collector.backend.endpoint }}
{{- $_ := set $own "otlp_endpoint" (printf "%s://%s:4318" (include "firstfault.scheme" .) $collector) }}
{{- end }}
{{- $settings := mergeOverwrite $own (deepCopy .Values.settings) }}
{{- set $settings "public_url" ($settings.public_url | default (include "firstfault.forwardedUrl" .)) | toYaml }}
{{- end }}

{{- define "firstfault.workerSettings" -}}
{{ include "firstfault.doors" . }}
role: worker
scorer_url: {{ include "firstfault.scheme" . }}://{{ include "firstfault.host" (list . "-scorer") }}:4317
{{- with pick .Values.settings "tick" "lateness" "max_instances" "log_text" "metrics" }}
{{ toYaml . }}
{{- end }}
{{- end }}
