# Metrics that describe something else than their sender. `of` is a node, or a system as its callers' spans name it.
# An entry with `signs` holds for a sender that sends one of those metrics, and `label` of such a metric names the
# subject. An entry without them holds for a sender that has no service name.
- of: node
  prefixes: [node_]
  signs: [node_cpu_seconds_total, node_memory_MemTotal_bytes, node_load1, node_uname_info]
  label: nodename
- {of: node, prefixes: [system.]}
- {of: postgresql, prefixes: [pg_], signs: [pg_up, pg_static], label: server}
- {of: postgresql, prefixes: [postgresql.]}
- {of: redis, prefixes: [redis_], signs: [redis_up]}
- {of: redis, prefixes: [redis.]}
- {of: mysql, prefixes: [mysql_], signs: [mysql_up]}
- {of: mysql, prefixes: [mysql.]}
- {of: rabbitmq, prefixes: [rabbitmq_, erlang_], signs: [rabbitmq_identity_info, rabbitmq_up]}
- {of: kafka, prefixes: [kafka_], signs: [kafka_brokers]}
- {of: kafka, prefixes: [kafka.broker, kafka.consumer_group., kafka.partition., kafka.topic.]}
# What an exporter says of itself is not about its subject.
- {of: exporter, prefixes: [up, scrape_, go_, process_, promhttp_, postgres_exporter_, mysqld_exporter_]}
# hostmetrics' processes, where they are no service's.
- {of: process, prefixes: [process.]}
# k8s_cluster counts the pods of these objects. None of them is an instance.
- of: nothing
  prefixes:
    - k8s.cronjob.
    - k8s.daemonset.
    - k8s.deployment.
    - k8s.hpa.
    - k8s.job.
    - k8s.namespace.
    - k8s.replicaset.
    - k8s.replication_controller.
    - k8s.resource_quota.
    - k8s.statefulset.
