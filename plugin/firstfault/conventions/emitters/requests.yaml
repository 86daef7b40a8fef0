# The semantic conventions' metrics of requests that a service answers.
- {name: [http.server.request.duration, rpc.server.call.duration], evidence: reported_latency, unit: seconds}
- {name: [http.server.duration, rpc.server.duration], evidence: reported_latency, unit: ms}
- name: http.server.request.duration.count
  labels: {http.response.status_code: "5??"}
  evidence: reported_errors
  unit: /s
  least_change: 0.05
- {name: http.server.duration.count, labels: {http.status_code: "5??"}, evidence: reported_errors, unit: /s, least_change: 0.05}
- name: [http.server.request.duration.count, http.server.duration.count, rpc.server.duration.count, rpc.server.call.duration.count]
  evidence: traffic
  unit: /s
  least_change: 0.5
# A mesh's view of an instance's calls says nothing of that instance. exchanges.yaml makes edges of it.
- name: [istio_requests_total, istio_request_duration_milliseconds, istio_request_duration_milliseconds.count]
  labels: {reporter: source}
  evidence: none
- {name: [response_total, response_latency_ms, response_latency_ms.count], labels: {direction: outbound}, evidence: none}
