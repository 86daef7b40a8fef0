# The requests that a service answers, as Prometheus's client libraries and gRPC interceptors name them.
- {name: [http_request_duration_seconds, grpc_server_handling_seconds], evidence: reported_latency, unit: seconds}
- name: grpc_server_handled_total
  labels: {grpc_code: [Unknown, DeadlineExceeded, Unimplemented, Internal, Unavailable, DataLoss]}
  evidence: reported_errors
  unit: /s
  least_change: 0.05
- {name: [grpc_server_handled_total, grpc_server_started_total], evidence: traffic, unit: /s, least_change: 0.5}
# What a scrape says of itself.
- {name: [up, scrape_duration_seconds, scrape_samples_*, scrape_series_added, promhttp_metric_handler_*], evidence: none}
