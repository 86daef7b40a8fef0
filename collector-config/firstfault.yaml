# For otelcol-firstfault: the firstfault processor copies everything to the sidecar and stamps spans during an incident.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN:-127.0.0.1:4317}
      http:
        endpoint: ${env:OTLP_HTTP_LISTEN:-127.0.0.1:4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024
  batch:
    send_batch_size: 2048
    send_batch_max_size: 2048
  firstfault:
    endpoint: ${env:FIRSTFAULT_ENDPOINT:-127.0.0.1:14317}
    tls:
      insecure: true

exporters:
  otlp_grpc/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    tls:
      insecure: ${env:BACKEND_INSECURE:-false}

service:
  # firstfault comes after batch, because large requests cost the sidecar less, and must come before any sampling.
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch, firstfault]
      exporters: [otlp_grpc/backend]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, batch, firstfault]
      exporters: [otlp_grpc/backend]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch, firstfault]
      exporters: [otlp_grpc/backend]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: 127.0.0.1
                port: ${env:COLLECTOR_METRICS_PORT:-8888}
