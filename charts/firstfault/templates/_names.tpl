{{- define "firstfault.name" -}}
{{- .Values.nameOverride | default .Chart.Name -}}
{{- end }}

{{/* It leaves room for the longest suffix. */}}
{{- define "firstfault.fullname" -}}
{{- $name := include "firstfault.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* Takes the root and a suffix. */}}
{{- define "firstfault.host" -}}
{{- $root := first . -}}
{{- printf "%s%s.%s.svc" (include "firstfault.fullname" $root) (last .) $root.Release.Namespace -}}
{{- end }}

{{- define "firstfault.scheme" -}}
{{- if .Values.tls.existingSecret }}https{{ else }}http{{ end -}}
{{- end }}

{{/* Where the port-forward in the notes puts the page. */}}
{{- define "firstfault.forwardedUrl" -}}
{{ include "firstfault.scheme" . }}://127.0.0.1:9464
{{- end }}

{{- define "firstfault.tokenSecret" -}}
{{- .Values.auth.existingSecret | default (printf "%s-token" (include "firstfault.fullname" .)) -}}
{{- end }}

{{- define "firstfault.selector" -}}
app.kubernetes.io/name: {{ include "firstfault.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "firstfault.component" -}}
{{ include "firstfault.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root, a suffix, and perhaps more labels. */}}
{{- define "firstfault.metadata" -}}
{{- $root := first . -}}
name: {{ printf "%s%s" (include "firstfault.fullname" $root) (index . 1) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "firstfault.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
  {{- with first (slice . 2) }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The token that the chart makes. It is drawn once for all templates, and an upgrade keeps it. */}}
{{- define "firstfault.token" -}}
{{- if not (or .Values.auth.anonymous .Values.auth.existingSecret) }}
{{- $kept := dig "data" "token" "" (lookup "v1" "Secret" .Release.Namespace (include "firstfault.tokenSecret" .)) }}
{{- $_ := set .Values.auth "drawn" (.Values.auth.drawn | default ($kept | b64dec) | default (randAlphaNum 48)) }}
{{- .Values.auth.drawn }}
{{- end }}
{{- end }}
