# Kafka and RabbitMQ, from their exporters and from the Collector's receivers. saturation.yaml has their queues' lag.
- {name: kafka_topic_partition_under_replicated_partition, evidence: other_metric, unit: "", least_change: 0.1}
- {name: rabbitmq_process_resident_memory_bytes, evidence: memory, unit: bytes}
- {name: [rabbitmq_connections, rabbitmq_channels, rabbitmq_process_open_fds], evidence: tasks, unit: "", least_change: 3}
- {name: rabbitmq.message.dropped, evidence: other_metric, unit: /s}
# Offsets are levels that only grow.
- name:
    - kafka_broker_info
    - kafka_brokers
    - kafka_consumergroup_current_offset*
    - kafka_consumergroup_members
    - kafka_topic_partition*
    - kafka.brokers
    - kafka.consumer_group.members
    - kafka.consumer_group.offset*
    - kafka.partition.*
    - kafka.topic.*
    - rabbitmq_disk_space_available*
    - rabbitmq_resident_memory_limit_bytes
    - rabbitmq.consumer.count
  evidence: none
