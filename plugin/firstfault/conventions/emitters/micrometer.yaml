# Micrometer, as Prometheus scrapes it, and under its own names. saturation.yaml has its pools and collections.
- {name: [process_cpu_usage, process.cpu.usage], evidence: cpu, unit: share}
- {name: [jvm_threads_live_threads, jvm.threads.live, process_files_open_files, process.files.open], evidence: tasks, unit: "", least_change: 2}
- {name: [jvm_gc_overhead, jvm_gc_overhead_percent, jvm.gc.overhead], evidence: gc, unit: share, least_change: 0.02}
- {name: http_server_requests_seconds, evidence: reported_latency, unit: seconds}
- {name: http_server_requests_seconds.count, labels: {status: "5??"}, evidence: reported_errors, unit: /s, least_change: 0.05}
- {name: http_server_requests_seconds.count, evidence: traffic, unit: /s, least_change: 0.5}
- {name: [executor_queued_tasks, tomcat_threads_busy_threads, hikaricp_connections_active], evidence: other_metric, unit: "", least_change: 2}
- {name: [system_cpu_usage, system.cpu.usage], evidence: other_metric, unit: share}
- name:
    - jvm_buffer_*
    - jvm_classes_*
    - jvm_gc_max_data_size_bytes
    - jvm_memory_committed_bytes
    - jvm_memory_max_bytes
    - jvm_threads_*
    - process_files_max_files
    - system_cpu_count
  evidence: none
