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
