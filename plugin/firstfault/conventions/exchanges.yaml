# The metrics that count and time requests. A dot in a name or a label also stands for an underscore.
#
#   side      `served` for the requests that an instance answers, and `asked` for the calls that it makes
#   when      labels that a point must have
#   seconds   how many seconds one unit of a histogram is; a counter has none
#   of        the requests that it covers: one protocol, or `all`
#   route     labels that name the route of a request, which are joined
#   peer      labels that name the callee, of which the first that is there counts
#   about     the label that names the service, if the point is not about its sender
#   failed    labels that mark a failure, besides the usual ones for HTTP and gRPC statuses
#
# Where several cover the same requests of a workload, the first one counts, and spans come before all of them.

# OpenTelemetry SDKs and eBPF instrumentation.
- {name: [http.server.request.duration, http_server_request_duration_seconds], side: served, seconds: 1, of: http,
   route: [http.request.method, http.route]}
- {name: [http.server.duration, http_server_duration_milliseconds], side: served, seconds: 0.001, of: http,
   route: [http.method, http.route]}
- {name: [rpc.server.call.duration, rpc_server_call_duration_seconds], side: served, seconds: 1, of: rpc,
   route: [rpc.service, rpc.method]}
- {name: [rpc.server.duration, rpc_server_duration_milliseconds], side: served, seconds: 0.001, of: rpc,
   route: [rpc.service, rpc.method]}

# Micrometer, and the Prometheus clients' middleware.
- {name: [http_server_requests_seconds], side: served, seconds: 1, of: http, route: [method, uri]}
- {name: [http_requests_total], side: served, of: http, route: &handler [method, handler, route]}
- {name: [http_request_duration_seconds], side: served, seconds: 1, of: http, route: *handler}
- {name: [grpc_server_handled_total], side: served, of: rpc, route: &method [grpc_service, grpc_method]}
- {name: [grpc_server_handling_seconds], side: served, seconds: 1, of: rpc, route: *method}

# Istio reports each call at both of its ends.
- {name: [istio_requests_total], side: served, when: {reporter: destination}, of: all}
- {name: [istio_request_duration_milliseconds], side: served, when: {reporter: destination}, seconds: 0.001, of: all}
- {name: [istio_requests_total], side: asked, when: {reporter: source}, of: all,
   peer: &destination [destination_workload, destination_service, destination_service_name]}
- {name: [istio_request_duration_milliseconds], side: asked, when: {reporter: source}, seconds: 0.001, of: all,
   peer: *destination}

# Linkerd.
- {name: [response_total], side: served, when: {direction: inbound}, of: all, failed: {classification: failure}}
- {name: [response_latency_ms], side: served, when: {direction: inbound}, seconds: 0.001, of: all}
- {name: [response_total], side: asked, when: {direction: outbound}, of: all, failed: {classification: failure},
   peer: &dst [dst_deployment, dst_statefulset, dst_service, authority]}
- {name: [response_latency_ms], side: asked, when: {direction: outbound}, seconds: 0.001, of: all, peer: *dst}

# Envoy, as a proxy by itself. Its calls stand for its requests.
- {name: [envoy_cluster_upstream_rq_xx], side: asked, of: all, peer: [envoy_cluster_name],
   failed: {envoy_response_code_class: "5"}}
- {name: [envoy_cluster_upstream_rq_time], side: asked, seconds: 0.001, of: all, peer: [envoy_cluster_name]}

# A mesh names a callee better than a client does, so the clients come after it.
- {name: [http.client.request.duration, http_client_request_duration_seconds], side: asked, seconds: 1, of: http,
   peer: &address [peer.service, server.address, net.peer.name, http.host]}
- {name: [http.client.duration, http_client_duration_milliseconds], side: asked, seconds: 0.001, of: http,
   peer: *address}
- {name: [rpc.client.call.duration, rpc_client_call_duration_seconds], side: asked, seconds: 1, of: rpc, peer: *address}
- {name: [rpc.client.duration, rpc_client_duration_milliseconds], side: asked, seconds: 0.001, of: rpc, peer: *address}
- {name: [db.client.operation.duration, db_client_operation_duration_seconds], side: asked, seconds: 1, of: db,
   peer: [server.address, db.system.name, db.system]}
- {name: [http_client_requests_seconds], side: asked, seconds: 1, of: http, peer: [client_name, clientName]}

# The Collector's span_metrics and service_graph connectors.
- {name: [traces_span_metrics_duration_seconds], side: served, seconds: 1, of: all, route: [span.name],
   when: &server {span.kind: SPAN_KIND_SERVER}, failed: &error {status.code: STATUS_CODE_ERROR}}
- {name: [traces.span.metrics.duration, traces_span_metrics_duration_milliseconds], side: served, seconds: 0.001,
   of: all, route: [span.name], when: *server, failed: *error}
- {name: [traces_service_graph_request_server_seconds, traces_service_graph_request_server], side: served, seconds: 1,
   of: all, about: server, failed: &failed {failed: "true"}}
- {name: [traces_service_graph_request_client_seconds, traces_service_graph_request_client], side: asked, seconds: 1,
   of: all, about: client, peer: [server], failed: *failed}
