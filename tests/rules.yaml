# For promtool test rules.
rule_files: [../charts/firstfault/rules/firstfault.yaml]
evaluation_interval: 1m

tests:
  - name: an incident is one alert through a change of suspect, and resolves when it ends
    interval: 1m
    input_series:
      - {series: 'firstfault_open_incidents{job="f", instance="a"}', values: 0 1 1 1 1 0 0}
      - {series: 'firstfault_incident_severity{job="f", instance="a", incident="x", severity="critical"}', values: _ 1 1 1 1 stale}
      - series: 'firstfault_incident_info{incident="x", summary="It is cart", suspect="cart-1", service_name="cart", kind="cpu", page_url="http://p"}'
        values: _ 1 1 stale
      # Through OTLP, a series that has ended stays for a while as zero.
      - series: 'firstfault_incident_info{incident="x", summary="It is bank", suspect="bank-1", service_name="bank", kind="disk", page_url="http://p"}'
        values: _ 0 0 1 1 stale
      - {series: 'firstfault_verdict_line{incident="x", position="02", text="WHY {{ 1 }}"}', values: _ 1 1 0 0 stale}
      - {series: 'firstfault_verdict_line{incident="x", position="01", text="IMPACT slow"}', values: _ 1 1 1 1 stale}
    alert_rule_test:
      - {eval_time: 0m, alertname: FirstfaultIncident}
      - eval_time: 2m
        alertname: FirstfaultIncident
        exp_alerts:
          - exp_labels: &identity {incident: x, severity: critical}
            exp_annotations:
              {summary: It is cart, description: "IMPACT slow\nWHY {{ 1 }}\n", suspect: cart-1, service: cart, kind: cpu,
               page_url: "http://p", trace_url: "", runbook_url: ""}
      - eval_time: 4m
        alertname: FirstfaultIncident
        exp_alerts:
          - exp_labels: *identity
            exp_annotations:
              {summary: It is bank, description: "IMPACT slow\n", suspect: bank-1, service: bank, kind: disk,
               page_url: "http://p", trace_url: "", runbook_url: ""}
      - {eval_time: 5m, alertname: FirstfaultIncident}

  - name: a warning that turns critical is only a critical alert from then on, even through a restart
    interval: 1m
    input_series:
      - {series: 'firstfault_open_incidents{job="f", instance="a"}', values: 1x4 stale}
      - {series: 'firstfault_incident_severity{job="f", instance="a", incident="x", severity="warning"}', values: 1 1 stale}
      - {series: 'firstfault_incident_severity{job="f", instance="a", incident="x", severity="critical"}', values: _ _ 1 1 1 stale}
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="FirstfaultIncident"})
        eval_time: 1m
        exp_samples: [{labels: '{severity="warning"}', value: 1}]
      - expr: count by (severity) (ALERTS{alertname="FirstfaultIncident"})
        eval_time: 7m
        exp_samples: [{labels: '{severity="critical"}', value: 1}]

  - name: a restart, even under another address, neither resolves an incident nor brings back one that had ended
    interval: 1m
    input_series:
      - {series: 'firstfault_open_incidents{job="f", instance="a"}', values: 2 1 1 stale}
      - {series: 'firstfault_incident_severity{job="f", instance="a", incident="old", severity="critical"}', values: 1 stale}
      - {series: 'firstfault_incident_severity{job="f", instance="a", incident="x", severity="critical"}', values: 1 1 1 stale}
      - {series: 'firstfault_open_incidents{job="f", instance="b"}', values: _x6 1x10 0x5}
      - {series: 'firstfault_incident_severity{job="f", instance="b", incident="x", severity="critical"}', values: _x6 1x10 stale}
    promql_expr_test:
      - expr: sum by (incident) (count_over_time(ALERTS{alertname="FirstfaultIncident"}[1h]))
        eval_time: 20m
        exp_samples: [{labels: '{incident="old"}', value: 1}, {labels: '{incident="x"}', value: 17}]

  - name: blindness and absence are raised after five minutes
    interval: 1m
    input_series:
      - {series: 'firstfault_state{job="f", instance="a", state="blind"}', values: 0 1x7 0 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: FirstfaultBlind}
      - eval_time: 7m
        alertname: FirstfaultBlind
        exp_alerts:
          - exp_labels: {job: f, instance: a, severity: warning}
            exp_annotations:
              summary: firstfault is blind.
              description: Telemetry is not reaching it, so it can raise no incident. Check the Collector.
      - {eval_time: 9m, alertname: FirstfaultBlind}
      - {eval_time: 12m, alertname: FirstfaultAbsent}
      - eval_time: 16m
        alertname: FirstfaultAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: firstfault is not answering.
              description: Prometheus has no metrics from it. Check that it is running, and that it is scraped.

  - name: a short spell of partial sight is no alert, and a long one names what is missing
    interval: 1m
    input_series:
      - {series: 'firstfault_state{job="f", instance="a", state="partial"}', values: 1x5 0x2 1x12}
      - {series: 'firstfault_missing_since_time_seconds{job="f", instance="a", service_name="pay", signal="logs"}', values: 5x22}
    alert_rule_test:
      - {eval_time: 15m, alertname: FirstfaultPartial}
      - eval_time: 20m
        alertname: FirstfaultPartial
        exp_alerts:
          - exp_labels: {job: f, instance: a, severity: warning}
            exp_annotations:
              summary: firstfault sees only part of the system.
              description: |-
                No logs from pay.
                Its page has the details.

  - name: a trickle of late records is not dropping data, but a full queue or a failed tick is
    interval: 1m
    input_series:
      - {series: 'firstfault_received_records_total{job="f", instance="a", signal="traces"}', values: 0+10000x20}
      - {series: 'firstfault_dropped_total{job="f", instance="a", reason="late"}', values: 0+20x20}
      - {series: 'firstfault_dropped_total{job="f", instance="a", reason="collector_queue"}', values: 0+500x20}
      - {series: 'firstfault_dropped_total{job="f", instance="a", reason="failed_tick"}', values: 0+1x20}
      - {series: 'firstfault_failed_saves_total{job="f", instance="a"}', values: 0+6x20}
      - {series: 'firstfault_deliveries_total{job="f", instance="a", destination="slack", outcome="failed"}', values: 0+1x20}
      - {series: 'firstfault_deliveries_total{job="f", instance="a", destination="grafana", outcome="failed"}', values: 0 1 2x18}
    promql_expr_test:
      - expr: count by (alertname, reason, destination) (ALERTS{alertstate="firing", job="f"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="FirstfaultDroppingData", reason="collector_queue"}', value: 1}
          - {labels: '{alertname="FirstfaultDroppingData", reason="failed_tick"}', value: 1}
          - {labels: '{alertname="FirstfaultCannotSave"}', value: 1}
          - {labels: '{alertname="FirstfaultCannotDeliver", destination="slack"}', value: 1}
