# Redis, from redis_exporter and from the Collector's redis receiver.
# Its children save snapshots, which is no trouble.
- {name: redis.cpu.time, labels: {state: "*_*"}, evidence: none}
- {name: [redis_cpu_user_seconds_total, redis_cpu_sys_seconds_total, redis.cpu.time], evidence: cpu, unit: cores}
- name: [redis_memory_used_bytes, redis_memory_used_rss_bytes, redis.memory.used, redis.memory.rss]
  evidence: memory
  unit: bytes
- {name: [redis_connected_clients, redis.clients.connected], evidence: tasks, unit: "", least_change: 3}
- {name: [redis_commands_processed_total, redis.commands.processed], evidence: traffic, unit: /s, least_change: 10}
- name: [redis_rejected_connections_total, redis.connections.rejected, redis_commands_rejected_calls_total]
  evidence: reported_errors
  unit: /s
  least_change: 0.05
- {name: [redis_blocked_clients, redis.clients.blocked], evidence: other_metric, unit: ""}
- name:
    - redis_commands_failed_calls_total
    - redis_evicted_keys_total
    - redis_keyspace_misses_total
    - redis.keys.evicted
    - redis.keyspace.misses
  evidence: other_metric
  unit: /s
# A client library's metrics can begin with redis too, so the rest may still support a verdict.
- name:
    - redis_allocator_*
    - redis_aof_*
    - redis_config_*
    - redis_cpu_*
    - redis_defrag_*
    - redis_exporter_*
    - redis_instance_info
    - redis_last_*
    - redis_mem_*
    - redis_memory_*
    - redis_rdb_*
    - redis_repl*
    - redis_start_time_seconds
    - redis_up*
    - redis.maxmemory
    - redis.memory.*
    - redis.replication.*
    - redis.uptime
  evidence: none
- {name: [redis_*, redis.*], evidence: other_metric}
