# cAdvisor and kube-state-metrics, as Prometheus scrapes them.
- name: [container_cpu_usage_seconds_total, container_cpu_user_seconds_total, container_cpu_system_seconds_total]
  evidence: cpu
  unit: cores
- {name: [container_memory_working_set_bytes, container_memory_rss], evidence: memory, unit: bytes}
# These count the page cache.
- {name: container_memory_usage_bytes, evidence: other_metric, unit: bytes}
- name:
    - container_memory_cache
    - container_memory_mapped_file
    - container_memory_max_usage_bytes
    - container_memory_total_active_file_bytes
    - container_memory_total_inactive_file_bytes
  evidence: none
- {name: [container_fs_reads_bytes_total, container_fs_writes_bytes_total], evidence: disk, unit: bytes/s}
- name: [container_network_receive_bytes_total, container_network_transmit_bytes_total]
  evidence: traffic
  unit: bytes/s
  least_change: 5000
- name:
    - container_network_receive_errors_total
    - container_network_transmit_errors_total
    - container_network_receive_packets_dropped_total
    - container_network_transmit_packets_dropped_total
  evidence: network
  unit: /s
  least_change: 2
- {name: container_processes, evidence: tasks, unit: "", noise: 0.05}
- {name: [container_threads, container_sockets, container_file_descriptors], evidence: tasks, unit: "", least_change: 2}
- {name: kube_pod_container_status_restarts_total, evidence: restarts, unit: /s}
- name: [container_last_seen, container_start_time_seconds, container_threads_max, kube_pod_info, kube_pod_created]
  evidence: none
- {name: [container_oom_events_total, container_memory_failures_total], evidence: other_metric, unit: /s}
- {name: kube_node_status_condition, labels: {condition: "*Pressure", status: "true"}, evidence: other_metric, least_change: 0.1}
# The rest of kube-state-metrics describes objects, and not how they are doing.
- {name: [container_spec_*, container_fs_limit_bytes, container_fs_inodes_*, container_tasks_state, kube_*], evidence: none}
