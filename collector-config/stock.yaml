# For a stock Collector: sends firstfault a copy of everything, with no custom component. Spans are not stamped.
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
  # Keep this one. It answers before it exports, so a full queue toward the sidecar is never an error for your
  # applications, whose retries would reach your backend as duplicates.
  batch/firstfault:
    send_batch_size: 2048
    send_batch_max_size: 2048

connectors:
  forward/firstfault:

exporters:
  otlp_grpc/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    tls:
      insecure: ${env:BACKEND_INSECURE:-false}
  otlp_grpc/firstfault:
    endpoint: ${env:FIRSTFAULT_ENDPOINT:-127.0.0.1:14317}
    tls:
      insecure: true
    compression: none
    balancer_name: pick_first
    timeout: 30s
    retry_on_failure:
      initial_interval: 250ms
      max_interval: 2s
      max_elapsed_time: 30s
    sending_queue:
      # 16 MiB per signal as encoded. The queue holds decoded data, which takes several times that.
      sizer: bytes
      queue_size: 16777216
      num_consumers: 4
      block_on_overflow: false

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/backend, forward/firstfault]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/backend, forward/firstfault]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/backend, forward/firstfault]
    traces/firstfault:
      receivers: [forward/firstfault]
      processors: [batch/firstfault]
      exporters: [otlp_grpc/firstfault]
    logs/firstfault:
      receivers: [forward/firstfault]
      processors: [batch/firstfault]
      exporters: [otlp_grpc/firstfault]
    metrics/firstfault:
      receivers: [forward/firstfault]
      processors: [batch/firstfault]
      exporters: [otlp_grpc/firstfault]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: 127.0.0.1
                port: ${env:COLLECTOR_METRICS_PORT:-8888}
