"""Ordinary changes in telemetry raise nothing, live or from files, and a fault after them is still named."""

import numpy as np
import pytest

from firstfault import api
from stories import Sidecar
from telemetry import assert_same, line, logs, metrics, point, span, traces, write

CHANGE, FAULT, END = 300, 480, 540
YEAR = 365 * 86400
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # A record that cannot be read.


def usual(now, who="api", count=40, **more):
    """Ten seconds of a service's requests, each of which writes a line. `api` fails from FAULT on."""
    rng, failing = np.random.default_rng(int(now) % 10**6), who == "api" and now > FAULT
    ends, first = now - rng.uniform(0.1, 9.9, count), rng.integers(1, 2**60) + len(str(who)) * 1000
    spans = [
        span(int(first) + n, end - rng.lognormal(-4, 0.3), end, error=failing, **more) for n, end in enumerate(ends)
    ]
    lines = [line("served the order", end - 0.001, int(first) + n) for n, end in enumerate(ends)]
    return [traces(who, *spans), logs(who, *lines)]


def gauge(now, name, value, unit=""):
    return metrics("batch", name, "gauge", [point(now - 1, as_double=value)], unit)


def a_metric_is_renamed(now):
    return [gauge(now, "process.memory.usage" if now > CHANGE else "process.runtime.memory", 3e8 + now, "By")]


def latency_changes_its_unit(now):
    requests = []
    for who, finer in (("newer", now < CHANGE), ("older", now > CHANGE)):
        points = [point(now - 1, now - 11, count=50, sum=2 * (1000 if finer else 1))]
        unit = "ms" if finer else "s"
        requests.append(metrics(who, "http.server.duration", "histogram", points, unit, aggregation_temporality=1))
    return requests


def a_constant_moves_a_little_and_another_only_grows(now):
    return [
        gauge(now, "process.cpu.utilization", 0.012 if now > CHANGE else 0.01),
        gauge(now, "process.memory.usage", 5e8 * (1.02 if now > CHANGE else 1), "By"),
        gauge(now, "orders_archived", float(now**2)),
    ]


def a_counter_restarts_and_has_gaps(now):
    start = CHANGE if now > CHANGE else -86400
    value = np.nan if now % 70 == 0 else 0.3 * (now - 1 - start)
    points = [point(now - 1, start, as_double=value)]
    return [metrics("batch", "process.cpu.time", "sum", points, "s", aggregation_temporality=2, is_monotonic=True)]


def the_sampling_rate_falls(now):
    requests = []
    for who, state in (("told", "ot=th:e"), ("not telling", "")):
        sampled = usual(now, who, 10, trace_state=state) if now > CHANGE else usual(now, who, 80)
        requests += [
            *sampled,
            logs(who, *(line("served the order", now - 5, 7 + n) for n in range(70 * (now > CHANGE)))),
        ]
    return requests


def each_restart_has_a_new_id(now):
    return usual(now, {"service.name": "worker", "service.instance.id": f"id-{now // 100}"})


def streams_end_in_errors(now):
    streams = [span(now, now - 600 - now, now - 1, name="watch", error=True, trace=2)] * (now >= CHANGE)
    return [*usual(now, "flags"), traces("flags", *streams)]


def names_hold_user_ids(now):
    return usual(now, "users", name=f"GET /users/{now * 7919}/sessions/{now:x}f0a1b2")


def some_records_are_a_year_ahead_or_in_1970(now):
    strays = [span(1, now + YEAR, now + YEAR, trace=now), span(2, 0, 0, start_time_unix_nano=1, end_time_unix_nano=2)]
    return [traces("confused", *strays)] * (now % 100 == 0)


def clocks_are_minutes_off(now):
    return usual(now + 200, "ahead", 10) + usual(now - 200, "behind it", 10)


def traffic_falls_tenfold(now):
    return usual(now, "search", 8 if now > CHANGE else 80)


@pytest.mark.parametrize(
    "change",
    [
        a_metric_is_renamed,
        latency_changes_its_unit,
        a_constant_moves_a_little_and_another_only_grows,
        a_counter_restarts_and_has_gaps,
        the_sampling_rate_falls,
        each_restart_has_a_new_id,
        streams_end_in_errors,
        names_hold_user_ids,
        some_records_are_a_year_ahead_or_in_1970,
        clocks_are_minutes_off,
        traffic_falls_tenfold,
    ],
    ids=lambda change: change.__name__,
)
def test_only_the_fault_is_raised(change, tmp_path):
    sidecar, sent = Sidecar(), []
    for now in range(10, END + 1, 10):
        sidecar.at(now, *(requests := usual(now) + change(now)))
        sent += requests
    replayed = api.replay(api.read(write(tmp_path, sent)))
    for incidents in (sidecar.live.status.incidents, replayed):
        assert [(each.causes[0].instance, each.ended_at) for each in incidents] == [("api", None)]


def test_a_backlog_after_an_outage_is_no_spike(tmp_path):
    steady, flushed, held = Sidecar(state_dir=tmp_path / "a"), Sidecar(state_dir=tmp_path / "b"), []
    for now in range(10, 400, 10):
        steady.at(now, *usual(now))
        held += usual(now)
        if not 100 < now < CHANGE:
            flushed.at(now, *reversed(held))
            held = []
        else:
            flushed.at(now)
    assert steady.at(500).incidents == flushed.at(500).incidents == []
    assert flushed.live.status.dropped == {}
    assert_same(*(list(each.live.store.summaries(lambda _: None)) for each in (steady, flushed)))
