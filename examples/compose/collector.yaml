receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}
  docker_stats:
    collection_interval: 10s
    metrics:
      container.restarts: {enabled: true}
      container.cpu.throttling_data.throttled_periods: {enabled: true}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512}
  batch: {send_batch_size: 2048, send_batch_max_size: 2048}

exporters:
  otlp_grpc/firstfault:
    endpoint: firstfault:4317
    headers: {authorization: "Bearer ${env:FIRSTFAULT_TOKEN}"}
    tls: {insecure: true}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [otlp_grpc/firstfault]}
    logs: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [otlp_grpc/firstfault]}
    metrics: {receivers: [otlp, docker_stats], processors: [memory_limiter, batch], exporters: [otlp_grpc/firstfault]}
