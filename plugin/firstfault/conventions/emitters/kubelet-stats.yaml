# The Collector's kubelet_stats and k8s_cluster receivers.
- name: [k8s.pod.cpu.usage, k8s.pod.cpu.time, container.cpu.usage, container.cpu.time, k8s.node.cpu.usage, k8s.node.cpu.time]
  evidence: cpu
  unit: cores
- name:
    - k8s.pod.cpu_limit_utilization
    - k8s.pod.cpu_request_utilization
    - k8s.container.cpu_limit_utilization
    - k8s.container.cpu_request_utilization
    - k8s.pod.cpu.node.utilization
    - k8s.container.cpu.node.utilization
  evidence: cpu
  unit: share
- name:
    - k8s.pod.memory.working_set
    - k8s.pod.memory.rss
    - container.memory.working_set
    - container.memory.rss
    - k8s.node.memory.working_set
    - k8s.node.memory.rss
  evidence: memory
  unit: bytes
# These count the page cache, which the kernel takes back when memory is short.
- {name: [k8s.pod.memory.usage, container.memory.usage, k8s.node.memory.usage], evidence: other_metric, unit: bytes}
- name:
    - k8s.pod.memory.node.utilization
    - k8s.container.memory.node.utilization
    - k8s.pod.memory_limit_utilization
    - k8s.pod.memory_request_utilization
    - k8s.container.memory_limit_utilization
    - k8s.container.memory_request_utilization
  evidence: other_metric
  unit: share
  least_change: 0.03
# Older releases sent cores under these names.
- {name: [k8s.pod.cpu.utilization, k8s.node.cpu.utilization], evidence: cpu, unit: cores}
- {name: k8s.node.network.io, evidence: other_metric, unit: bytes/s, least_change: 5000}
- {name: [k8s.node.condition_memory_pressure, k8s.node.condition_disk_pressure], evidence: other_metric, least_change: 0.1}
- {name: k8s.pod.network.io, evidence: traffic, unit: bytes/s, least_change: 5000}
- {name: [k8s.pod.network.errors, k8s.node.network.errors], evidence: network, unit: /s, least_change: 2}
- {name: k8s.container.restarts, evidence: restarts, unit: ""}
- name:
    - k8s.pod.memory.available
    - k8s.node.memory.available
    - container.memory.available
    - k8s.container.cpu_limit
    - k8s.container.cpu_request
    - k8s.container.memory_limit
    - k8s.container.memory_request
    - k8s.pod.uptime
    - k8s.node.uptime
    - container.uptime
    - k8s.container.ready
    - k8s.pod.phase
    - k8s.pod.status_reason
    - k8s.container.storage_*
    - k8s.container.ephemeralstorage_*
    - k8s.node.allocatable_*
    - k8s.node.condition*
    - k8s.node.system_container.*
    # The page faults are gauges that only grow. capacities.yaml says which disks can run out.
    - container.memory.page_faults
    - container.memory.major_page_faults
    - k8s.pod.memory.page_faults
    - k8s.pod.memory.major_page_faults
    - k8s.node.memory.page_faults
    - k8s.node.memory.major_page_faults
    - container.filesystem.*
    - k8s.pod.filesystem.*
    - k8s.node.filesystem.*
    - k8s.volume.*
  evidence: none
# Events are counted under this name, and events.yaml says what they mean.
- {name: k8s.event, evidence: none}
