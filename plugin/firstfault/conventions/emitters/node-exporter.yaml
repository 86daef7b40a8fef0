# Prometheus's node exporter.
- {name: node_cpu_seconds_total, labels: {mode: [idle, nice]}, evidence: none}
- {name: node_cpu_seconds_total, labels: {mode: iowait}, about: node, evidence: disk, unit: cores, noise: 0.2}
- {name: node_cpu_seconds_total, about: node, evidence: cpu, unit: cores}
- {name: [node_disk_read_bytes_total, node_disk_written_bytes_total], about: node, evidence: disk, unit: bytes/s}
- {name: node_disk_io_time_seconds_total, about: node, evidence: disk, unit: share, noise: 0.15}
- name:
    - node_network_receive_errs_total
    - node_network_transmit_errs_total
    - node_network_receive_drop_total
    - node_network_transmit_drop_total
  evidence: network
  unit: /s
  least_change: 2
- {name: [node_memory_MemFree_bytes, node_memory_MemTotal_bytes, node_boot_time_seconds, node_time_seconds], evidence: none}
