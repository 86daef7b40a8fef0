apiVersion: v1
kind: Pod
metadata:
  {{- include "firstfault.metadata" (list . "-test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "firstfault.pod" (dict "root" . "component" "test") | nindent 2 }}
  containers:
    - name: doctor
      args:
        - doctor
        - --config=/etc/firstfault/scorer.yaml
        - --url={{ include "firstfault.scheme" . }}://{{ include "firstfault.host" (list . "-scorer") }}:9464
      {{- include "firstfault.container" (dict "root" . "image" .Values.image) | nindent 6 }}
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {memory: 512Mi}
      env:
        {{- include "firstfault.tokenEnv" . | nindent 8 }}
