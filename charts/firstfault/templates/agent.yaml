{{- if .Values.agent.enabled }}
{{- $name := printf "%s-agent-%s" (include "firstfault.fullname" .) .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "firstfault.metadata" (list . "-agent") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "firstfault.selector" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes/stats], verbs: [get]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "firstfault.selector" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "firstfault.fullname" . }}-agent, namespace: {{ quote .Release.Namespace }}}
{{- range $component, $kind := dict "agent" "DaemonSet" "events" "Deployment" }}
{{- $config := include (printf "firstfault.%sConfig" $component) $ }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  {{- include "firstfault.metadata" (list $ (print "-" $component)) | nindent 2 }}
spec:
  {{- if eq $component "events" }}
  # Each replica would send every event.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  {{- include "firstfault.template" (dict "root" $ "component" $component "config" $config) | nindent 2 }}
      containers:
        - name: collector
          args: [--config, /etc/firstfault/{{ $component }}.yaml]
          {{- include "firstfault.container" (dict "root" $ "image" $.Values.agent.image) | nindent 10 }}
            {{- if and (eq $component "agent") $.Values.agent.logs }}
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
            {{- end }}
          resources: {{ toJson $.Values.agent.resources }}
          env:
            - name: K8S_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- include "firstfault.tokenEnv" $ | nindent 12 }}
{{- end }}
{{- end }}
