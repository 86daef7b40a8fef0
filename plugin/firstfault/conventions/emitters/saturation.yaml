# What runs short first: connections, heap, the event loop, CPU quota and consumers.
- name:
    - db.client.connection.pending_requests
    - db.client.connections.pending_requests
    - hikaricp_connections_pending
    - hikaricp.connections.pending
  evidence: pool
  unit: ""
  least_change: 0.5
- name:
    - db.client.connection.timeouts
    - db.client.connections.timeouts
    - hikaricp_connections_timeout_total
    - go_sql_wait_count_total
  evidence: pool
  unit: /s
  least_change: 0.05
- {name: [db.client.connection.wait_time, hikaricp_connections_acquire_seconds], evidence: pool, unit: seconds, least_change: 0.02}
- {name: db.client.connections.wait_time, evidence: pool, unit: ms, least_change: 20}
- name:
    - db.client.connections.create_time.count
    - db.client.connections.use_time.count
    - db.client.connections.wait_time.count
    - db.client.connection.create_time.count
    - db.client.connection.use_time.count
    - db.client.connection.wait_time.count
  evidence: none
- name: [jvm.memory.used_after_last_gc, jvm_memory_pool_collection_used_bytes]
  labels: {jvm.memory.pool.name: ["*Eden*", "*Survivor*"]}
  evidence: none
- name: [jvm.memory.used_after_last_gc, jvm_gc_live_data_size_bytes, dotnet.gc.last_collection.heap.size]
  evidence: heap
  unit: bytes
- name: [jvm.gc.duration.sum, jvm_gc_pause_seconds.sum, v8js.gc.duration.sum, nodejs_gc_duration_seconds.sum, dotnet.gc.pause.time]
  evidence: gc
  unit: share
  least_change: 0.02
- {name: [nodejs.eventloop.delay.p99, nodejs_eventloop_lag_p99_seconds], evidence: event_loop, unit: seconds, least_change: 0.02}
- {name: nodejs.eventloop.utilization, evidence: event_loop, unit: share, least_change: 0.1}
- {name: container_cpu_cfs_throttled_seconds_total, evidence: throttling, unit: cores}
- {name: [container_cpu_cfs_throttled_periods_total, container.cpu.throttling_data.throttled_periods], evidence: throttling, unit: /s}
- {name: rabbitmq.message.current, labels: {state: unacknowledged}, evidence: none}
- name:
    - kafka.consumer_group.lag
    - kafka.consumer_group.lag_sum
    - kafka_consumergroup_lag
    - kafka.consumer.records_lag_max
    - kafka_consumer_fetch_manager_records_lag_max
    - rabbitmq.message.current
    - rabbitmq_queue_messages_ready
  evidence: queue_lag
  unit: ""
  least_change: 10
