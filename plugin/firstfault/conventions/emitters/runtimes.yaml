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
- {name: go.memory.used, evidence: memory, unit: bytes, noise: 0.15}
- {name: [process.runtime.go.goroutines, dotnet.thread_pool.thread.count, nodejs_active_handles_total], evidence: tasks, unit: "", least_change: 4}
- {name: dotnet.thread_pool.queue.length, evidence: tasks, unit: "", least_change: 4}
- {name: [dotnet.exceptions, dotnet.monitor.lock_contentions], evidence: other_metric, unit: /s}
# A heap rises and falls with each collection. saturation.yaml has what is left after one.
- name:
    - jvm.memory.used
    - jvm_memory_used_bytes
    - go_memstats_heap_inuse_bytes
    - nodejs_heap_size_used_bytes
    - v8js.memory.heap.used
  evidence: other_metric
  unit: bytes
- name:
    - cpython.gc.*
    - dotnet.assembly.count
    - dotnet.jit.*
    - dotnet.process.cpu.count
    - go.config.gogc
    - go.memory.gc.goal
    - go.memory.limit
    - go.processor.limit
    - go_gc_*
    - go_memstats_*
    - jvm.class.*
    - jvm.cpu.count
    - jvm.memory.committed
    - jvm.memory.limit
    - process.memory.virtual
    - process_virtual_memory_*
    - python_gc_*
    - v8js.memory.heap.limit
  evidence: none
