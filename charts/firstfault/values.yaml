# sidecar:   our Collector and firstfault in one pod.
# scorer:    firstfault alone, beside a Collector that you already run.
# scale-out: our Collectors spread the telemetry over workers, which report to one scorer.
mode: sidecar

nameOverride: ""
fullnameOverride: ""

image:
  repository: firstfault
  # Empty means the chart's appVersion. With a GPU, the scorer adds -gpu to it.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# firstfault's own settings, such as public_url and mutes. The chart sets the addresses, folders, tokens and TLS.
settings: {}
# A Secret whose keys are the secret settings as variables, such as FIRSTFAULT_SLACK_URL.
settingsSecret: ""

# Of the scorer. It keeps under the memory limit, and sheds load if it must.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}

auth:
  # A Secret with the key `token`. Empty means that the chart makes one, and keeps it across upgrades.
  existingSecret: ""
  # Show the page, the API and /metrics to anyone who can reach them.
  anonymous: false
  # Make our Collector ask applications for the token too.
  otlp: false

tls:
  # A Secret with tls.crt, tls.key and ca.crt. The certificate must name every Service of the release.
  existingSecret: ""
  # Make every client show a certificate from ca.crt.
  mutual: false

persistence:
  # Without a volume, a new pod has no incidents or feedback, and learns for 15 minutes.
  enabled: false
  size: 10Gi
  storageClass: ""
  existingClaim: ""

gpu:
  enabled: false
  resource: nvidia.com/gpu
  # For a cluster whose default runtime has no GPUs. It is often `nvidia`.
  runtimeClassName: ""

collector:
  image:
    repository: otelcol-firstfault
    tag: ""
    pullPolicy: IfNotPresent
  # Where all the telemetry goes on to, as OTLP/gRPC. Empty means nowhere.
  backend:
    endpoint: ""
    insecure: false
  # Adds each pod's names to its telemetry. It is the only part that needs rights in the cluster.
  k8sAttributes: true
  # Gives an SDK the pod that it connects from, even if the pod's name is neither its host.name nor its service.name.
  # Set it only if no proxy stands between your SDKs and our Collector.
  trustSdkAddress: false
  # Merged over the Collector's config. Lists are replaced.
  config: {}
  extraEnv: []
  # In scale-out.
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}

# A stock Collector on each node for the metrics and logs of pods, and one more for Kubernetes's events.
agent:
  enabled: false
  image:
    repository: otel/opentelemetry-collector-contrib
    tag: 0.165.0
    pullPolicy: IfNotPresent
  # It reads /var/log/pods from the node, which needs a namespace whose Pod Security level is `privileged`.
  logs: true
  # Turn it off where the kubelets sign their own certificates.
  verifyKubelet: true
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 384Mi}

workers:
  replicas: 3
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 20
    targetCPUUtilizationPercentage: 60
  # A worker uses one core at most.
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}

# kube-prometheus-stack takes only monitors and rules with its own label, such as `release: kube-prometheus-stack`.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
prometheusRule:
  enabled: false
  labels: {}
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may send telemetry, and that may reach the page and /metrics, besides the release's own pods.
  otlpFrom:
    - namespaceSelector: {}
  webFrom:
    - podSelector: {}

# For every pod.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# On OpenShift, set these three to null.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
