apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "firstfault.metadata" (list . "") | nindent 2 }}
{{- if and (ne .Values.mode "scorer") .Values.collector.k8sAttributes }}
{{- $name := printf "%s-%s" (include "firstfault.fullname" .) .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "firstfault.selector" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "firstfault.selector" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "firstfault.fullname" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
