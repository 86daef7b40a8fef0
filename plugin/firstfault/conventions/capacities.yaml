# What can run out. Each entry gives two of `used`, `free` and `limit`, or one `share` that is used.
# After a name comes the value of its label `state`, if it has one. The other labels tell one disk from another.
- {evidence: disk_filling, used: system.filesystem.usage used, free: system.filesystem.usage free}
- {evidence: disk_filling, share: system.filesystem.utilization}
- {evidence: disk_filling, free: k8s.volume.available, limit: k8s.volume.capacity}
- {evidence: disk_filling, free: k8s.node.filesystem.available, limit: k8s.node.filesystem.capacity}
- {evidence: disk_filling, free: kubelet_volume_stats_available_bytes, limit: kubelet_volume_stats_capacity_bytes}
- {evidence: disk_filling, free: node_filesystem_avail_bytes, limit: node_filesystem_size_bytes}
# Not k8s.pod.memory_limit_utilization, which counts the page cache.
- {evidence: memory_filling, used: container_memory_working_set_bytes, limit: container_spec_memory_limit_bytes}
- {evidence: memory_filling, used: container.memory.working_set, limit: k8s.container.memory_limit}
- {evidence: memory_filling, used: k8s.pod.memory.working_set, free: k8s.pod.memory.available}
- {evidence: memory_filling, used: jvm.memory.used_after_last_gc, limit: jvm.memory.limit}
- {evidence: memory_filling, free: node_memory_MemAvailable_bytes, limit: node_memory_MemTotal_bytes}
- {evidence: memory_filling, used: container.memory.usage.total, limit: container.memory.usage.limit}
- {evidence: memory_filling, used: rabbitmq_process_resident_memory_bytes, limit: rabbitmq_resident_memory_limit_bytes}
