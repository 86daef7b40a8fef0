"""What is fetched from a real Prometheus is read as the same data would be if it came live."""

import math

import pytest
from fetches import ALL_SAMPLES, GAUGE, KUBELET, every, fetch, memory_of_pods, metrics_in, samples_in, ticks_in
from servers import STALE, Prometheus

from firstfault.backends.families import families
from firstfault.base.known_metric import KnownMetric
from firstfault.conventions.meaning import shipped
from firstfault.errors import InputError
from running import eventually, get, lines, run
from telemetry import T0, Seen, assert_same, metrics, point

CUMULATIVE = {"aggregation_temporality": 2}
COUNTER = CUMULATIVE | {"is_monotonic": True}


@pytest.fixture
def prometheus(tmp_path):
    with Prometheus(tmp_path / "prometheus") as server:
        yield server


def points(samples, attributes=None, fields=lambda value: {"as_double": value}):
    """A stale marker becomes a point with no recorded value, as it does in the Collector."""
    return [
        point(time - T0, attributes=attributes, **({"flags": 1} if value is STALE else fields(value)))
        for time, value in samples
    ]


def test_scraped_series_are_read_as_the_prometheus_receiver_gives_them(prometheus, tmp_path):
    pod = {"namespace": "shop", "pod": "cart-0"}
    app = {"job": "cart", "instance": "10.1.0.5:8080", "node": "node-a"} | pod
    state = {"job": "kube-state-metrics", "instance": "10.1.0.9:8080", "namespace": "monitoring", "pod": "state-0"}
    kubelet = KUBELET | {"namespace": "shop"}
    restarting = every(15, lambda time: time % 400 / 10)
    ending = [*every(15, 2e8, 300), (T0 + 315, STALE), (T0 + 605, math.nan), (T0 + 620, math.inf), (T0 + 635, 3e8)]
    prometheus.write(
        [
            *(("up", target, every(15, 1)) for target in (kubelet, app, state)),
            ("up", app | {"pod": "had-the-address-before"}, every(15, 1, 15)),
            ("container_cpu_usage_seconds_total", KUBELET | pod | {"container": "app"}, restarting),
            (GAUGE, KUBELET | pod, ending),
            ("process_cpu_seconds_total", app, restarting),
            (
                "kube_pod_container_status_restarts_total",
                state | {"exported_namespace": "shop", "exported_pod": "cart-0"},
                restarting,
            ),
            ("queue_wait_seconds_sum", app, every(15, lambda time: time / 2)),
            ("queue_wait_seconds_count", app, every(15, float)),
            ("queue_wait_seconds_bucket", app | {"le": "+Inf"}, every(15, float)),
            ("queue_size_bytes", app, every(15, lambda time: (time, time / 4))),
            ("unknown_to_the_conventions", app, every(15, 1)),
        ]
    )
    fetch(tmp_path / "out", prometheus_url=prometheus.url, prometheus_metrics=["queue_*"])

    def resource(target):
        names = {"job": "service.name", "instance": "service.instance.id"}
        return {names.get(key, f"k8s.{key}.name"): value for key, value in target.items()}

    def means(share):
        return points(every(15, int), fields=lambda count: {"count": count, "sum": count * share})

    cpu = points(restarting, pod | {"container": "app"})
    live = Seen(
        metrics(resource(kubelet), "container_cpu_usage_seconds_total", "sum", cpu, **COUNTER),
        metrics(resource(kubelet), GAUGE, "gauge", points(ending, pod)),
        metrics(resource(app), "process_cpu_seconds_total", "sum", points(restarting), **COUNTER),
        metrics(resource(state), "kube_pod_container_status_restarts_total", "sum", points(restarting, pod), **COUNTER),
        metrics(resource(app), "queue_wait_seconds", "histogram", means(1 / 2), **CUMULATIVE),
        metrics(resource(app), "queue_size_bytes", "histogram", means(1 / 4), **CUMULATIVE),
    )
    ticks = ticks_in(tmp_path / "out")
    assert_same([each for each in ticks if len(each.values)], [each for each in live.ticks if len(each.values)])
    assert {(each.id, each.service, each.node) for each in ticks[-1].instances.values()} >= {
        ("pod:/shop/cart-0", "cart", "node-a")
    }


@pytest.mark.parametrize("prefix", ["", "exported_"])
def test_opentelemetry_metrics_get_their_names_labels_and_resource_back(prometheus, tmp_path, prefix):
    sender = {f"{prefix}job": "shop/cart", f"{prefix}instance": "3f2a"}
    collector = {"job": "collector", "instance": "10.1.0.2:8889", "namespace": "otel", "pod": "collector-0"}
    sender |= collector if prefix else {}
    info = sender | {"k8s_pod_name": "cart-0", "k8s_namespace_name": "shop"}
    request = sender | {"http_response_status_code": "500", "http_route": "/cart", "otel_scope_name": "flask"}
    prometheus.write(
        [
            ("up", collector, every(15, 1)),
            ("target_info", info | {"service_version": "1.0"}, every(15, 1, 435)),
            ("target_info", info | {"service_version": "1.1"}, every(15, 1)[29:]),
            ("http_server_request_duration_seconds_sum", request, every(15, lambda time: time / 2)),
            ("http_server_request_duration_seconds_count", request, every(15, float)),
            ("process_cpu_time_seconds_total", sender | {"cpu_mode": "user"}, every(15, float)),
            ("process_cpu_utilization_ratio", sender, every(15, 0.5)),
        ]
    )
    fetch(tmp_path / "out", prometheus_url=prometheus.url)
    sent = []
    for version, samples in (("1.0", every(15, int, 435)), ("1.1", every(15, int)[29:])):
        who = {"service.namespace": "shop", "service.name": "cart", "service.instance.id": "3f2a"}
        who |= {"k8s.pod.name": "cart-0", "k8s.namespace.name": "shop", "service.version": version}
        labels = {"http.response.status_code": 500, "http.route": "/cart"}
        means = points(samples, labels, lambda count: {"count": count, "sum": count / 2})
        sent += [
            metrics(who, "http.server.request.duration", "histogram", means, "s", **CUMULATIVE),
            metrics(who, "process.cpu.time", "sum", points(samples, {"cpu.mode": "user"}), "s", **COUNTER),
            metrics(who, "process.cpu.utilization", "gauge", points(samples, None, lambda _: {"as_double": 0.5}), "1"),
        ]
    ticks, live = ticks_in(tmp_path / "out"), Seen(*sent).ticks
    assert_same(ticks, live)
    assert [each.instances for each in ticks] == [each.instances for each in live]


def test_the_metadata_of_a_real_scrape_gives_the_types(tmp_path):
    server = Prometheus(tmp_path / "prometheus")
    server.scrape("own", server.address)
    with server:
        eventually(lambda: "value" in get(server.address, "/api/v1/query?query=up"))
        more = ["--metric", "go_gc_duration_seconds", "--metric", "prometheus_tsdb_compaction_duration_seconds"]
        run("record", "--prometheus", server.url, "--from", "1m ago", *more, "--out", tmp_path / "out")
    kinds = {metric.name: metric.WhichOneof("data") for _, metric in metrics_in(tmp_path / "out")}
    assert kinds.items() >= {
        ("process_cpu_seconds_total", "sum"),
        ("go_goroutines", "gauge"),
        ("go_gc_duration_seconds", "summary"),
        ("prometheus_tsdb_compaction_duration_seconds", "histogram"),
    }
    (report,) = lines("doctor", tmp_path / "out")
    assert [(each["service"], each["instance"]) for each in report["instances"]] == [("own", server.address)]


def test_each_sample_comes_once_and_an_empty_answer_names_its_cause(prometheus, tmp_path):
    def empty(**settings):
        with pytest.raises(InputError, match=r"Prometheus at 127\S+ has no metrics from 2026-01-01T03:00:00Z") as error:
            fetch(tmp_path / "out", prometheus_url=prometheus.url, **settings)
        return str(error.value)

    assert "how long it keeps its data" in empty()
    prometheus.write([("unheard_of", KUBELET, every(15, 1))])
    assert "the conventions know none of its 1 metrics, so name some with --metric" in empty()
    prometheus.write(memory_of_pods())
    assert 'no series matches {namespace="shpo"}' in empty(prometheus_selector="namespace=shpo")

    notes = fetch(tmp_path / "out", since=-600, prometheus_url=prometheus.url, prometheus_metrics=["typo*"])
    assert samples_in(tmp_path / "out") == ALL_SAMPLES
    assert "has no metrics from 2026-01-01T02:50:00Z to 2026-01-01T03:00:00Z" in notes
    assert "has no metric that matches typo*" in notes
    fetch(tmp_path / "other", prometheus_url=prometheus.url, prometheus_selector="namespace=other,pod=~'cart-.*'")
    assert samples_in(tmp_path / "other") == dict.fromkeys(ALL_SAMPLES, 1)


OWN = [
    KnownMetric(name="app.workers.busy", evidence="tasks"),
    KnownMetric(name="app_calls_seconds.count", evidence="traffic"),
    KnownMetric(name="go_goroutines", evidence="none"),
]


@pytest.mark.parametrize(("names", "types", "expected"), [
    ("k8s_pod_network_io_bytes_total", {}, ("counter", "k8s.pod.network.io", "By")),
    ("k8s_pod_network_io", {}, ("counter", "k8s.pod.network.io", "")),
    ("k8s.pod.cpu.time_seconds_total", {}, ("counter", "k8s.pod.cpu.time", "s")),
    ("k8s.pod.cpu.time", {}, ("counter", "k8s.pod.cpu.time", "")),
    ("process_thread_count", {}, ("gauge", "process.thread.count", "")),
    ("app_workers_busy", {}, ("gauge", "app.workers.busy", "")),
    ("app_workers_busy", {"app_workers_busy": "counter"}, ("counter", "app.workers.busy", "")),
    ("app_calls_seconds_sum app_calls_seconds_count", {}, ("histogram", "app_calls_seconds", "")),
    ("rpc_server_duration_milliseconds_sum rpc_server_duration_milliseconds_count", {},
     ("histogram", "rpc.server.duration", "ms")),
    ("go_goroutines kube_pod_info process_uptime_seconds http_server_duration_milliseconds_bucket", {}, None),
])  # fmt: skip
def test_stored_names_are_matched_to_the_conventions(names, types, expected):
    found = families(set(names.split()), types, [*OWN, *shipped()], [])
    assert [each[1:] for each in found] == ([expected] if expected else [])


def test_an_exporters_metrics_are_fetched_with_those_that_tell_their_subject(prometheus, tmp_path):
    target = {"job": "cache", "instance": "10.0.0.3:9121"}
    names = ("up", "redis_up", "redis_memory_used_bytes", "redis_db_keys", "redis_config_maxclients")
    prometheus.write([(name, target, every(15, 1)) for name in names])
    fetch(tmp_path / "out", prometheus_url=prometheus.url, metrics=[{"name": "redis_db_*", "evidence": "memory"}])
    assert {(key.instance, key.subject.strip()) for tick in ticks_in(tmp_path / "out") for key in tick.keys} == {
        ("dependency:redis", name) for name in names[1:4]
    }
