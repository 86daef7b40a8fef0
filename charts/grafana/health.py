"""The Health dashboard."""

from charts.grafana.panels import (
    STATE,
    STATE_WORDS,
    board,
    figure,
    labelled,
    lines,
    named,
    now,
    over_time,
    panel,
    rows,
    state,
    steps,
    transform,
)
from grafana_foundation_sdk.builders import (
    dashboard,
    statetimeline,
    table,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models


def health():
    def rate(metric, by):
        return f"sum by ({by}) (rate(firstfault_{metric}_total[$__rate_interval]))"

    def level(metric, legend, name="A"):
        return over_time(f"max(firstfault_{metric})", legend, name)

    shares = rows("max by (service_name, signal) (firstfault_coverage_ratio)")
    coverage = panel(table, "Coverage", 12, 10, shares, about="The share of instances that each signal can judge.")
    coverage.with_transformation(
        transform("groupingToMatrix", rowField="service_name", columnField="signal", valueField="Value")
    )
    coverage.unit("percentunit").thresholds(steps((None, "red"), (0.01, "orange"), (1, "green")))
    coverage.cell_options(options.TableColorTextCellOptions())
    states = over_time(STATE, "state")
    history = panel(statetimeline, "State over time", 12, 10, states, about="It is learning for 15 minutes at most.")
    history.mappings(STATE_WORDS).color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
    saving = figure("Saving", 4, now("min(firstfault_saving)")).unit("bool_yes_no")
    muted = figure("Muted incidents", 4, now("sum(firstfault_muted_incidents)"))
    model = "max by (model, provider) (firstfault_model_info)"
    dropped = f"{rate('dropped', 'reason')} or on () {labelled('0 * max(firstfault_state)', reason='nothing')}"
    workers = f"max by (state) (firstfault_workers) or on () {labelled('0 * max(firstfault_state)', state='reported')}"
    throttled = "sum(rate(firstfault_throttled_requests_total[$__rate_interval]))"
    return board(
        "Health",
        "What firstfault can see, and whether it keeps up.",
        *(state(), named("Model", 6, model, "{{model}}"), named("Provider", 6, model, "{{provider}}")),
        *(saving.thresholds(steps((None, "orange"), (1, "green"))), muted, coverage, history),
        lines(
            "Warm-up",
            "percentunit",
            over_time("avg by (signal) (firstfault_coverage_ratio)", "{{signal}}"),
            about="How much of the system each signal has enough history to judge.",
            width=6,
        ),
        lines("Received", "cps", over_time(rate("received_records", "signal"), "{{signal}}"), width=6),
        lines(
            "Dropped", "cps", over_time(dropped, "{{reason}}"), over_time(throttled, "throttled requests", "B"), width=6
        ),
        lines(
            "Deliveries",
            "cps",
            over_time(rate("deliveries", "destination, outcome"), "{{destination}} {{outcome}}"),
            width=6,
        ).no_value("No destination is set"),
        lines("Silence", "s", over_time("max by (signal) (firstfault_signal_age_seconds)", "{{signal}}"), width=6),
        lines(
            "Lateness",
            "s",
            level("tick_lag_seconds", "tick's end to verdict"),
            level("tick_wait_seconds", "wait for delayed records", "B"),
            over_time("time() - max(firstfault_last_tick_time_seconds)", "age of the last tick", "C"),
            width=6,
        ),
        lines("Tick time", "s", level("tick_duration_seconds", "to score and save"), width=6),
        lines("Workers", "none", over_time(workers, "{{state}}"), about="Only scale-out has any.", width=6),
    )
