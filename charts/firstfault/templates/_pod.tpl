{{/* What every pod has, up to its containers. Takes a dict of root and component. */}}
{{- define "firstfault.pod" -}}
{{- $values := .root.Values -}}
{{- $collects := or (eq .component "collector") (and (eq .component "scorer") (eq $values.mode "sidecar")) -}}
{{- $onNodes := eq .component "agent" -}}
{{- $gathers := or $onNodes (eq .component "events") -}}
{{- $tolerations := ternary (list (dict "operator" "Exists")) $values.tolerations $onNodes -}}
{{- $placing := ternary (dict) (pick $values "nodeSelector" "affinity") $onNodes -}}
{{- if and (eq .component "scorer") $values.gpu.enabled }}
{{- $tolerations = append $tolerations (dict "key" $values.gpu.resource "operator" "Exists" "effect" "NoSchedule") }}
{{- end -}}
serviceAccountName: {{ include "firstfault.fullname" .root }}{{ if $gathers }}-agent{{ end }}
automountServiceAccountToken: {{ or $gathers (and $collects $values.collector.k8sAttributes) }}
{{- if and (eq .component "scorer") $values.gpu.enabled $values.gpu.runtimeClassName }}
runtimeClassName: {{ quote $values.gpu.runtimeClassName }}
{{- end }}
enableServiceLinks: false
terminationGracePeriodSeconds: 60
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- if and $onNodes $values.agent.logs }}
  # The group root may read the logs of pods.
  supplementalGroups: [0]
  {{- end }}
  {{- with $values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $key, $value := pick $values "imagePullSecrets" "priorityClassName" | merge (dict "tolerations" $tolerations) $placing }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
volumes:
  - {name: scratch, emptyDir: {}}
  - {name: config, configMap: {name: {{ include "firstfault.fullname" .root }}}}
  {{- if and $onNodes $values.agent.logs }}
  - {name: logs, hostPath: {path: /var/log/pods}}
  {{- end }}
  {{- with $values.tls.existingSecret }}
  - {name: tls, secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- if and (eq .component "scorer") $values.persistence.enabled }}
  - name: state
    persistentVolumeClaim:
      claimName: {{ $values.persistence.existingClaim | default (include "firstfault.fullname" .root) | quote }}
  {{- else if eq .component "scorer" }}
  - {name: state, emptyDir: {}}
  {{- end }}
{{- end }}

{{/* The start of a Deployment's spec. Takes the same dict, and the text whose change restarts the pods. */}}
{{- define "firstfault.template" -}}
selector:
  matchLabels:
    {{- include "firstfault.component" (list .root .component) | nindent 4 }}
template:
  metadata:
    labels:
      {{- include "firstfault.component" (list .root .component) | nindent 6 }}
      {{- with .root.Values.podLabels }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    annotations:
      checksum/config: {{ print .config (include "firstfault.token" .root) | sha256sum }}
      {{- with .root.Values.podAnnotations }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  spec:
    {{- include "firstfault.pod" . | nindent 4 }}
{{- end }}

{{/* What every container has. It ends in its list of mounts. Takes a dict of root, image, and a tag's suffix. */}}
{{- define "firstfault.container" -}}
image: {{ printf "%s:%s%s" .image.repository (.image.tag | default .root.Chart.AppVersion) (.suffix | default "") | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  - {name: config, mountPath: /etc/firstfault, readOnly: true}
  {{- if .root.Values.tls.existingSecret }}
  - {name: tls, mountPath: /etc/firstfault-tls, readOnly: true}
  {{- end }}
{{- end }}

{{- define "firstfault.tokenEnv" -}}
{{- if not .Values.auth.anonymous -}}
- name: FIRSTFAULT_TOKEN
  valueFrom:
    secretKeyRef: {name: {{ include "firstfault.tokenSecret" . | quote }}, key: token}
{{- end }}
{{- end }}

{{/* The probes of a container that runs `firstfault serve`, and the start of its list of variables. */}}
{{- define "firstfault.serving" -}}
{{- $scheme := include "firstfault.scheme" . | upper -}}
livenessProbe:
  httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
  timeoutSeconds: 10
  failureThreshold: 6
{{- if eq .Values.mode "sidecar" }}
  # A startup or readiness probe here would take the Collector out of service whenever firstfault is slow. The delay leaves
  # time to start, and the kubelet restarts a container that has run for ten minutes without a back-off.
  initialDelaySeconds: 600
{{- else }}
startupProbe:
  httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
  periodSeconds: 2
  failureThreshold: 300
readinessProbe:
  httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
  timeoutSeconds: 10
{{- end }}
env:
  - name: FIRSTFAULT_MEMORY_LIMIT
    valueFrom:
      resourceFieldRef: {resource: limits.memory}
  {{- include "firstfault.tokenEnv" . | nindent 2 }}
{{- end }}

{{- define "firstfault.otlpPorts" -}}
- {name: otlp-grpc, containerPort: 4317}
- {name: otlp-http, containerPort: 4318}
{{- end }}

{{/*
Not empty if an upgrade starts the new scorer before it stops the old. Two scorers would each see part of the system, and
would both want the volume and the GPU. They overlap only where that keeps the Collector in service.
*/}}
{{- define "firstfault.overlaps" -}}
{{- if and (eq .Values.mode "sidecar") (not .Values.persistence.enabled) (not .Values.gpu.enabled) }}true{{ end -}}
{{- end }}

{{/* Senders go on using a pod for a few seconds after it leaves its Service. */}}
{{- define "firstfault.linger" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version -}}
lifecycle:
  preStop:
    sleep: {seconds: 15}
{{- end }}
{{- end }}

{{- define "firstfault.collector" -}}
- name: collector
  args:
    - --config
    - /etc/firstfault/collector.yaml
    {{- if .Values.collector.k8sAttributes }}
    # Otherwise each of the two k8s_attributes processors keeps a copy of every pod for each signal.
    - --feature-gates=processor.k8sattributes.ShareProcessorBetweenPipelines
    {{- end }}
  {{- include "firstfault.container" (dict "root" . "image" .Values.collector.image) | nindent 2 }}
  resources: {{ toJson .Values.collector.resources }}
  ports:
    {{- include "firstfault.otlpPorts" . | nindent 4 }}
    - {name: health, containerPort: 13133}
  livenessProbe:
    httpGet: {path: /, port: health}
    timeoutSeconds: 5
    failureThreshold: 6
  readinessProbe:
    httpGet: {path: /, port: health}
    periodSeconds: 2
    timeoutSeconds: 5
  {{- if or (eq .Values.mode "scale-out") (include "firstfault.overlaps" .) }}
  {{- include "firstfault.linger" . | nindent 2 }}
  {{- end }}
  env:
    {{- include "firstfault.tokenEnv" . | nindent 4 }}
    {{- with .Values.collector.extraEnv }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
