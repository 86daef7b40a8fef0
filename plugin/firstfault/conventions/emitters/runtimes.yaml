# What a process says of itself, through an OpenTelemetry SDK or a Prometheus client.
- name: [process.cpu.time, process.runtime.cpython.cpu_time, jvm.cpu.time, dotnet.process.cpu.time, process_cpu_seconds_total]
  evidence: cpu
  unit: cores
- name: [process.cpu.utilization, jvm.cpu.recent_utilization]
  evidence: cpu
  unit: share
- name: [process.memory.usage, process_resident_memory_bytes, dotnet.process.memory.working_set]
  evidence: memory
  unit: bytes
- {name: process.runtime.cpython.memory, labels: {type: rss}, evidence: memory, unit: bytes}
- {name: process.disk.io, evidence: disk, unit: bytes/s}
- name:
    - process.thread.count
    - process.open_file_descriptor.count
    - process.runtime.cpython.thread_count
    - jvm.thread.count
    - go.goroutine.count
    - go_goroutines
    - process_open_fds
  evidence: tasks
  unit: ""
  least_change: 2
# Python measures this one over the instant since process.cpu.utilization, so it leaps between 0 and several cores.
- {name: process.runtime.cpython.cpu.utilization, evidence: none}
- {name: [process.uptime, process_start_time_seconds, process_max_fds], evidence: none}
