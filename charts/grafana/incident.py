"""The Incident dashboard."""

import json

from charts.grafana.panels import (
    board,
    labelled,
    lines,
    over_time,
    panel,
    rows,
    state,
    steps,
    transform,
)
from grafana_foundation_sdk.builders import (
    dashboard,
    nodegraph,
    statetimeline,
    table,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models

SERVICES = "max by (service_name) (firstfault_anomaly_probability)"


def columns(**titles):
    """Keeps these columns, in this order and under these titles."""
    order = {name: place for place, name in enumerate(titles)}
    return [
        transform("filterFieldsByName", include={"names": list(titles)}),
        transform("organize", indexByName=order, renameByName=titles, excludeByName={}),
    ]


def copied(expression, **labels):
    for name, sources in labels.items():
        expression = f'label_join({expression}, "{name}", " → ", {", ".join(map(json.dumps, sources.split()))})'
    return expression


def service_graph():
    """The node graph finds its fields by name, so the queries make them as labels."""
    suspects = "max by (service_name) (firstfault_suspect_score > 0)"
    called = "max by (caller, callee) (firstfault_service_call)"
    # An edge to a node that is not there breaks the panel, so every end of a call is a node.
    ends = " or ".join(copied(called, service_name=end) for end in ("caller", "callee"))
    nodes = " or on (service_name) ".join(
        [
            labelled(suspects, color="red", subtitle="suspect"),
            labelled(f"{SERVICES} >= 0.9", color="orange", subtitle="abnormal"),
            labelled(SERVICES, color="green", subtitle="normal"),
            labelled(f"max by (service_name) ({ends})", color="gray", subtitle="not seen"),
        ]
    )
    edges = f"{labelled(f'{called} == 1', color='red')} or {labelled(f'{called} == 0', color='gray')}"
    targets = [
        rows(copied(nodes, id="service_name", title="service_name"), "nodes"),
        rows(copied(edges, id="caller callee", source="caller", target="callee"), "edges"),
    ]
    return panel(nodegraph, "Services", 12, 12, *targets, about="From caller to callee. The path is in red.")


def against_usual(title, unit, units):
    targets = [
        over_time(
            f"max by (instance_name, series, unit) (firstfault_evidence_{name}{{unit{units}}}"
            " and on (incident) firstfault_incident_start_time_seconds > 0)",
            f"{name}: {{{{series}}}} on {{{{instance_name}}}} [{{{{unit}}}}]",
            name,
        )
        for name in ("observed", "usual")
    ]
    return lines(
        title,
        unit,
        *targets,
        width=12,
        about="Since detection. The incident page also shows the time before.",
    )


def incident():
    link = dashboard.DashboardLink("Open the incident page").url("${__data.fields.Page:raw}").target_blank(True)
    headlines = panel(table, "Open incidents", 20, 4, rows("firstfault_incident_info > 0")).no_value("None")
    headlines.transformations(columns(severity="Severity", suspect="Suspect", kind="Kind", page_url="Page"))
    headlines.data_links([link])

    summaries = copied(labelled("firstfault_incident_info > 0", position="00"), text="summary")
    ordered = rows(copied(f"firstfault_verdict_line > 0 or {summaries}", order="incident position"))
    verdict = panel(table, "Verdict", 15, 11, ordered).no_value("No incident is open").show_header(False)
    verdict.transformations([transform("sortBy", sort=[{"field": "order"}]), *columns(text="Verdict")])

    suspects = panel(table, "Suspects", 9, 11, rows("sort_desc(firstfault_cause_score > 0)")).no_value("None")
    suspects.transformations(columns(instance_name="Instance", service_name="Service", Value="Score"))
    suspects.unit("percentunit")

    worst = "topk(20, max by (instance_name) (max_over_time(firstfault_anomaly_probability[$__range] @ end())))"
    chances = over_time(f"max by (instance_name) (firstfault_anomaly_probability) and {worst}", "{{instance_name}}")
    timeline = panel(statetimeline, "Anomaly timeline", 12, 12, chances, about="The 20 most abnormal instances.")
    timeline.thresholds(steps((None, "green"), (0.4, "orange"), (0.9, "red"))).unit("percentunit")
    timeline.color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.THRESHOLDS))
    timeline.show_value(options.VisibilityMode.NEVER)

    return board(
        "Incident",
        "What is wrong at the end of the time range, and why.",
        *(state(), headlines, verdict, suspects, timeline, service_graph()),
        against_usual("Durations against usual", "s", '="seconds"'),
        against_usual("Shares against usual", "percentunit", '="share"'),
        against_usual("Memory and disk against usual", "bytes", '=~"bytes.*"'),
        against_usual("CPU and other metrics against usual", "short", '!~"seconds|share|bytes.*"'),
    )
