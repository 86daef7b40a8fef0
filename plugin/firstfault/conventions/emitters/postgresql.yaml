# PostgreSQL, from postgres_exporter and from the Collector's postgresql receiver.
- {name: [pg_stat_database_numbackends, postgresql.backends], evidence: tasks, unit: "", least_change: 3}
- {name: pg_stat_activity_count, labels: {state: [active, "idle in transaction*"]}, evidence: tasks, unit: "", least_change: 3}
- {name: [pg_stat_database_xact_commit, postgresql.commits], evidence: traffic, unit: /s}
- {name: [pg_stat_database_deadlocks, postgresql.deadlocks], evidence: reported_errors, unit: /s, least_change: 0.05}
- {name: pg_stat_database_temp_bytes, evidence: disk, unit: bytes/s}
- {name: [pg_stat_database_xact_rollback, postgresql.rollbacks], evidence: other_metric, unit: /s}
- {name: [pg_stat_database_blks_read, pg_stat_database_tup_returned], evidence: other_metric, unit: /s, least_change: 1000}
- {name: [pg_locks_count, postgresql.database.locks], evidence: other_metric, unit: "", least_change: 2}
- name: [pg_stat_activity_max_tx_duration, pg_replication_lag_seconds]
  evidence: other_metric
  unit: seconds
  least_change: 1
# Most of the rest are settings, such as pg_settings_work_mem_bytes, or are counted for each table.
- name:
    - pg_database_*
    - pg_exporter_*
    - pg_scrape_*
    - pg_settings_*
    - pg_stat_*
    - pg_static
    - pg_statio_*
    - pg_up
    - postgresql.*
  evidence: none
