groups:
  - name: firstfault
    rules:
      # Its only labels are the incident and its severity, so another suspect is the same alert. While firstfault is not
      # answering, an alert that was firing goes on for up to ten minutes, so that a restart is no second notification.
      - alert: FirstfaultIncident
        expr: |
          group by (incident, severity) (firstfault_incident_severity > 0)
          or (
            group by (incident, severity) (
              last_over_time(firstfault_incident_severity[10m]) > 0
              unless on (job, instance) firstfault_open_incidents
            )
            and on (incident, severity) ALERTS{alertname="FirstfaultIncident"}
          )
        annotations:
          summary: >-
            {{ with printf "firstfault_incident_info{incident=%q} > 0" $labels.incident | query }}{{ . | first | label "summary" }}{{ else }}firstfault has an open incident.{{ end }}
          description: |-
            {{ range printf "firstfault_verdict_line{incident=%q} > 0" $labels.incident | query | sortByLabel "position" }}{{ .Labels.text }}
            {{ end }}
          suspect: >-
            {{ with printf "firstfault_incident_info{incident=%q} > 0" $labels.incident | query }}{{ . | first | label "suspect" }}{{ end }}
          service: >-
            {{ with printf "firstfault_incident_info{incident=%q} > 0" $labels.incident | query }}{{ . | first | label "service_name" }}{{ end }}
          kind: >-
            {{ with printf "firstfault_incident_info{incident=%q} > 0" $labels.incident | query }}{{ . | first | label "kind" }}{{ end }}
          page_url: >-
            {{ with printf "firstfault_incident_info{incident=%q} > 0" $labels.incident | query }}{{ . | first | label "page_url" }}{{ end }}
          trace_url: >-
            {{ with printf "firstfault_incident_info{incident=%q} > 0" $labels.incident | query }}{{ . | first | label "trace_url" }}{{ end }}
          runbook_url: >-
            {{ with printf "firstfault_incident_info{incident=%q} > 0" $labels.incident | query }}{{ . | first | label "runbook_url" }}{{ end }}

      - alert: FirstfaultBlind
        expr: group by (job, instance) (firstfault_state{state="blind"} == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: firstfault is blind.
          description: Telemetry is not reaching it, so it can raise no incident. Check the Collector.

      # A scale-down or a retired service is partial for less than this.
      - alert: FirstfaultPartial
        expr: group by (job, instance) (firstfault_state{state="partial"} == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: firstfault sees only part of the system.
          description: |-
            {{ range printf "firstfault_missing_since_time_seconds{job=%q, instance=%q} > 0" $labels.job $labels.instance | query | sortByLabel "signal" | sortByLabel "service_name" }}No {{ .Labels.signal }} from {{ .Labels.service_name }}.
            {{ else }}It is dropping telemetry.
            {{ end }}Its page has the details.

      - alert: FirstfaultAbsent
        expr: absent(firstfault_state)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: firstfault is not answering.
          description: Prometheus has no metrics from it. Check that it is running, and that it is scraped.

      # Most reasons count records, of which a few are always late. The others count whole requests or ticks.
      - alert: FirstfaultDroppingData
        expr: |
          sum by (job, instance, reason) (rate(firstfault_dropped_total[5m]))
            > on (job, instance) group_left 0.01 * sum by (job, instance) (rate(firstfault_received_records_total[5m]))
          or sum by (job, instance, reason) (rate(firstfault_dropped_total{reason=~"unreadable|too_large|failed_tick"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: firstfault is dropping data as {{ $labels.reason }}.
          description: Its verdicts rest on part of the telemetry. firstfault doctor --url names the sources.

      - alert: FirstfaultCannotSave
        expr: sum by (job, instance) (rate(firstfault_failed_saves_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: firstfault cannot write to its store.
          description: It goes on diagnosing, but a restart would lose all since the last save. Check the disk.

      - alert: FirstfaultCannotDeliver
        expr: sum by (job, instance, destination) (rate(firstfault_deliveries_total{outcome="failed"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: firstfault cannot reach {{ $labels.destination }}.
          description: It keeps trying. Its log gives the cause, and so does firstfault send-test.
