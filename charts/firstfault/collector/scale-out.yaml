# For scale-out: spreads a copy of everything over firstfault's workers. A stock contrib Collector can run it too, if
# you take out the firstfault processor, which here only stamps spans.
#
# collector-config/scale-out.yaml links to this file. The chart takes its routing from here too: the load_balancing
# exporters, and every entry whose name ends in /firstfault.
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
  firstfault:
    endpoint: ${env:FIRSTFAULT_ENDPOINT:-127.0.0.1:14317}
    copy: false
    tls:
      insecure: true
  # The exporter's own traceID routing hashes a span's id as bytes and a log's as text, which parts them.
  transform/firstfault:
    error_mode: silent
    trace_statements:
      - set(span.attributes["firstfault.route"], Substring(span.trace_id.string, 29, 3))
    log_statements:
      - set(log.attributes["firstfault.route"], Substring(log.trace_id.string, 29, 3))
      - set(log.attributes["firstfault.route"], (log.time_unix_nano + log.observed_time_unix_nano) / 10000000)
        where log.trace_id == TraceID(0x00000000000000000000000000000000)
  # Keep this one. It answers before it exports, so trouble with a worker is never an error for your applications.
  batch/firstfault:
    send_batch_size: 8192
    send_batch_max_size: 8192
    timeout: 500ms

connectors:
  forward/firstfault: {}

exporters:
  otlp_grpc/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    tls:
      insecure: ${env:BACKEND_INSECURE:-false}
  # A trace's spans and logs go to one worker, which joins them.
  load_balancing/traceid:
    routing_key: attributes
    routing_attributes: [firstfault.route]
    resolver: &workers
      static:
        hostnames: ${env:FIRSTFAULT_WORKERS}
    protocol: &sending
      otlp:
        tls:
          insecure: true
        compression: none
        timeout: 10s
        # A short retry sends nothing that would come too late, and a full queue drops firstfault's copy.
        retry_on_failure: {initial_interval: 250ms, max_interval: 2s, max_elapsed_time: 10s}
        sending_queue: {sizer: bytes, queue_size: 16777216, num_consumers: 4, block_on_overflow: false}
  # A counter's points go to one worker, which makes them a rate.
  load_balancing/resource:
    routing_key: resource
    resolver: *workers
    protocol: *sending

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, firstfault]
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
      processors: [batch/firstfault, transform/firstfault]
      exporters: [load_balancing/traceid]
    logs/firstfault:
      receivers: [forward/firstfault]
      processors: [batch/firstfault, transform/firstfault]
      exporters: [load_balancing/traceid]
    metrics/firstfault:
      receivers: [forward/firstfault]
      processors: [batch/firstfault]
      exporters: [load_balancing/resource]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: 127.0.0.1
                port: ${env:COLLECTOR_METRICS_PORT:-8888}
