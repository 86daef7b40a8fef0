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
# The other kinds of memory include the page cache, or are too small to matter.
- {name: node_memory_AnonPages_bytes, about: node, evidence: memory, unit: bytes}
- {name: node_pressure_cpu_waiting_seconds_total, about: node, evidence: throttling, unit: share, least_change: 0.2}
- {name: node_pressure_memory_stalled_seconds_total, about: node, evidence: memory, unit: share, noise: 0.2}
- {name: node_pressure_io_stalled_seconds_total, about: node, evidence: disk, unit: share, noise: 0.2}
- {name: [node_load1, node_procs_blocked], evidence: other_metric, unit: "", least_change: 1}
- {name: [node_filefd_allocated, node_nf_conntrack_entries, node_sockstat_TCP_inuse], evidence: other_metric, least_change: 100}
- name: [node_network_receive_bytes_total, node_network_transmit_bytes_total]
  evidence: other_metric
  unit: bytes/s
  least_change: 5000
# It has some 250 more, which a guess would often get wrong. capacities.yaml says what can run out.
- {name: node_*, about: node, evidence: none}
