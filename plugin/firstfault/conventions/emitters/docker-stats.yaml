# The Collector's docker_stats receiver. Its shares are percentages, although their unit is 1.
# An older kubelet_stats sent cores under the first name, for a container of a pod.
- {name: container.cpu.utilization, labels: {container: "*"}, evidence: cpu, unit: cores}
- {name: [container.cpu.utilization, container.cpu.percent], evidence: cpu, unit: "%"}
# Docker takes the inactive page cache out of these two.
- {name: container.memory.usage.total, evidence: memory, unit: bytes}
- {name: container.memory.percent, evidence: memory, unit: "%", least_change: 3}
- {name: [container.memory.anon, container.memory.total_rss], evidence: memory, unit: bytes}
- {name: container.blockio.io_service_bytes_recursive, evidence: disk, unit: bytes/s}
- name: [container.network.io.usage.rx_bytes, container.network.io.usage.tx_bytes]
  evidence: traffic
  unit: bytes/s
  least_change: 5000
- name:
    - container.network.io.usage.rx_dropped
    - container.network.io.usage.tx_dropped
    - container.network.io.usage.rx_errors
    - container.network.io.usage.tx_errors
  evidence: network
  unit: /s
  least_change: 2
- {name: container.pids.count, evidence: tasks, unit: "", least_change: 2}
- {name: container.restarts, evidence: restarts, unit: /s}
# The rest are the page cache, limits, and the same CPU time in nanoseconds.
- name:
    - container.blockio.*
    - container.cpu.limit
    - container.cpu.logical.count
    - container.cpu.shares
    - container.cpu.throttling_data.*
    - container.cpu.usage.*
    - container.memory.*
    - container.pids.limit
  evidence: none
