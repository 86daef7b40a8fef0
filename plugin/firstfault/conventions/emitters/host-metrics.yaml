# The Collector's host_metrics receiver, and the SDKs' system metrics, which have the same names.
- {name: [system.cpu.time, system.cpu.utilization], labels: {state: [idle, nice]}, evidence: none}
- {name: system.cpu.time, labels: {state: [wait, iowait]}, about: node, evidence: disk, unit: cores, noise: 0.2}
- {name: system.cpu.utilization, labels: {state: [wait, iowait]}, about: node, evidence: disk, unit: share, noise: 0.2}
- {name: system.cpu.time, labels: {state: "*"}, about: node, evidence: cpu, unit: cores}
- {name: system.cpu.utilization, labels: {state: "*"}, about: node, evidence: cpu, unit: share}
- {name: system.memory.usage, labels: {state: used}, about: node, evidence: memory, unit: bytes}
- {name: system.memory.utilization, labels: {state: used}, about: node, evidence: memory, unit: share, least_change: 0.03}
- {name: [system.memory.usage, system.memory.utilization], labels: {state: "*"}, evidence: none}
- {name: system.disk.io, about: node, evidence: disk, unit: bytes/s}
- {name: [system.network.errors, system.network.dropped, system.network.dropped_packets], evidence: network, least_change: 2}
- {name: system.network.io, evidence: traffic, unit: bytes/s, least_change: 5000}
- {name: system.disk.io_time, about: node, evidence: disk, unit: share, noise: 0.15}
- {name: system.cpu.load_average.1m, evidence: other_metric, unit: "", least_change: 1}
- {name: [system.paging.operations, system.disk.operations], evidence: other_metric, unit: /s, least_change: 20}
- {name: [system.processes.count, system.network.connections], evidence: other_metric, unit: "", least_change: 20}
# capacities.yaml says which disks can run out.
- name:
    - system.cpu.load_average.*
    - system.cpu.logical.count
    - system.cpu.physical.count
    - system.cpu.frequency
    - system.disk.merged
    - system.disk.operation_time
    - system.disk.pending_operations
    - system.disk.weighted_io_time
    - system.filesystem.*
    - system.linux.memory.*
    - system.memory.limit
    - system.memory.linux.*
    - system.memory.page_size
    - system.network.packets
    - system.paging.*
    - system.processes.created
    - system.uptime
  about: node
  evidence: none
