"""Metric points in; levels, rates and means out; and what they are taken to mean."""

import math

import pytest
from pytest import approx

from firstfault.graph.evidence import Evidence
from firstfault.graph.watching import Watching
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel
from telemetry import Seen, as_json, metrics, point

DELTA, CUMULATIVE = 1, 2


def counter(points, temporality=CUMULATIVE):
    return metrics("web", "sent", "sum", points, aggregation_temporality=temporality, is_monotonic=True)


def test_a_cumulative_counter_gives_rates_without_spikes_at_its_start_or_reset():
    points = [point(t, 0, as_int=10**9 + 5 * t) for t in (1, 11, 21)]
    points += [point(t, 25, as_int=5 * (t - 25)) for t in (31, 41)]
    assert Seen(counter(points), counter(points[1:2])).series(Channel.RATE) == approx([5, 5, 5])


def test_a_counter_is_one_stream_in_whatever_order_its_resource_is_written():
    who = [("service.name", "web"), ("host.name", "a")]
    requests = [
        metrics(
            dict(who[::way]), "sent", "sum", [point(t, 0, as_int=5 * t)], aggregation_temporality=2, is_monotonic=True
        )
        for t, way in ((1, 1), (11, -1))
    ]
    assert Seen(*requests).series(Channel.RATE) == approx([5])


def test_a_delta_counter_gives_rates():
    assert Seen(counter([point(t, t - 10, as_double=30) for t in (11, 21)], DELTA)).series(Channel.RATE) == approx(
        [3, 3]
    )


def test_a_sum_that_can_fall_is_a_level():
    request = metrics(
        "web", "queued", "sum", [point(1, as_int=7), point(11, as_int=0)], aggregation_temporality=CUMULATIVE
    )
    assert Seen(request).series(Channel.LEVEL) == [7, 0]


@pytest.mark.parametrize(("kind", "temporality"), [
    ("histogram", CUMULATIVE), ("histogram", DELTA), ("summary", None),
    ("exponential_histogram", CUMULATIVE), ("exponential_histogram", DELTA),
])  # fmt: skip
def test_distributions_give_means_and_rates(kind, temporality):
    if temporality == DELTA:
        points = [point(11, 1, count=20, sum=4), point(21, 11, count=20, sum=10)]
    else:
        points = [point(1, 0, count=100, sum=900), point(11, 0, count=120, sum=904), point(21, 0, count=140, sum=914)]
    seen = Seen(
        metrics("web", "latency", kind, points, **({"aggregation_temporality": temporality} if temporality else {}))
    )
    assert seen.series(Channel.MEAN) == approx([0.2, 0.5])
    assert seen.series(Channel.RATE) == approx([2, 2])


@pytest.mark.parametrize("json", [False, True])
def test_missing_values_are_gaps_and_never_zeros(json):
    points = [point(1, as_double=4), point(11, as_double=math.nan), point(21, as_double=math.inf)]
    signal, data = metrics(
        "web", "load", "gauge", [*points, point(31, as_double=0, flags=1), point(41), point(51, as_double=5)]
    )
    seen = Seen((signal, as_json(signal, data) if json else data), json=json)
    assert seen.series(Channel.LEVEL) == [4, 5]
    assert seen.counts.accepted["metrics"] == 6


def test_scraped_container_metrics_belong_to_the_pod_in_their_labels():
    labels = {"pod": "cart-7d9f8c6b5-x2k4q", "namespace": "shop", "container": "app"}
    reordered = dict(reversed(labels.items()))
    points = [point(1, attributes=labels, as_double=1), point(11, attributes=reordered, as_double=3)]
    seen = Seen(
        metrics(
            "cadvisor", "container_cpu_usage_seconds_total", "sum", points, aggregation_temporality=2, is_monotonic=True
        )
    )
    assert seen.mean(Channel.RATE) == approx(
        {(labels["pod"], "container_cpu_usage_seconds_total\t", "container=app"): 0.2}
    )


def test_label_sets_are_capped_and_counted():
    seen = Seen(metrics("web", "hits", "gauge", [point(1, attributes={"queue": i}, as_int=1) for i in range(130)]))
    assert seen.counts.dropped == {"too_many_series": 30}


@pytest.mark.parametrize(("channel", "name", "labels", "evidence"), [
    (Channel.LEVEL, "k8s.pod.cpu.usage", "", Evidence.CPU),
    (Channel.LEVEL, "k8s.pod.cpu_limit_utilization", "", Evidence.CPU),
    (Channel.RATE, "container_cpu_cfs_throttled_seconds_total", "", Evidence.THROTTLING),
    (Channel.RATE, "process.cpu.time", "cpu.mode=user", Evidence.CPU),
    (Channel.LEVEL, "container_memory_working_set_bytes", "", Evidence.MEMORY),
    (Channel.LEVEL, "process.runtime.cpython.memory", "type=rss", Evidence.MEMORY),
    (Channel.LEVEL, "process.runtime.cpython.memory", "type=vms", Evidence.OTHER_METRIC),
    (Channel.RATE, "container_fs_writes_bytes_total", "", Evidence.DISK),
    (Channel.RATE, "k8s.pod.network.errors", "", Evidence.NETWORK),
    (Channel.RATE, "k8s.pod.network.io", "", Evidence.TRAFFIC),
    (Channel.MEAN, "http.server.request.duration", "", Evidence.REPORTED_LATENCY),
    (Channel.LEVEL, "jvm.memory.used", "", Evidence.OTHER_METRIC),
    (Channel.LEVEL, "system.cpu.utilization", "state=user", Evidence.OTHER_METRIC),
    (Channel.LEVEL, "orders_waiting", "", Evidence.OTHER_METRIC),
    (Channel.RATE, "user_info_requests_total", "", Evidence.TRAFFIC),
    (Channel.RATE, "rate_limit_requests_failed_total", "", Evidence.REPORTED_ERRORS),
    (Channel.MEAN, "credit_limit_request_duration_seconds", "", Evidence.REPORTED_LATENCY),
    (Channel.RATE, "orders_created_total", "", Evidence.OTHER_METRIC),
    (Channel.LEVEL, "queue_wait_seconds_max", "", Evidence.OTHER_METRIC),
    (Channel.LEVEL, "app_max_connections", "", Evidence.OTHER_METRIC),
    (Channel.LEVEL, "app_build_info", "", None),
    (Channel.LEVEL, "app_memory_limit_bytes", "", None),
    (Channel.LEVEL, "k8s.container.memory_limit", "", None),
    (Channel.LEVEL, "system.memory.usage", "state=free", None),
])  # fmt: skip
def test_meanings(channel, name, labels, evidence):
    found = Watching().kind(Key("pod:/shop/web", channel, f"{name}\t", labels))
    assert (found and found.evidence) == evidence


def test_a_counter_has_no_gap_when_its_place_is_renewed_or_other_streams_come():
    times = range(1, 2400, 60)
    others = [metrics(f"job-{t}", "load", "gauge", [point(t, as_int=1)]) for t in times]
    seen = Seen(counter([point(t, 0, as_int=5 * t) for t in times]), *others)
    assert seen.series(Channel.RATE) == approx([5] * (len(times) - 1))


def test_label_sets_that_have_stopped_make_room_for_others():
    def users(time, names):
        return metrics("web", "hits", "gauge", [point(time, attributes={"queue": i}, as_int=1) for i in names])

    seen = Seen(users(1, range(100)), users(61, range(100, 130)), users(5000, range(100, 130)))
    assert seen.counts.dropped == {"too_many_series": 30}
    assert [len(tick.keys) for tick in seen.ticks] == [101, 1, 31]
