"""Request metrics alone give routes, edges and harm."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np
import pytest

from firstfault.conventions.exchanges import Exchange, meters
from firstfault.conventions.outcomes import DECLINED, FAILED, FINE, REFUSED
from firstfault.conventions.records import read
from firstfault.incidents.engine import Engine
from firstfault.offline.analysis import analyse
from firstfault.otlp.request import decode
from firstfault.settings import Settings
from firstfault.simulation import scenarios
from firstfault.simulation.emit import Export
from firstfault.summary.summary import TOTAL, WEIGHT, Channel, bucket_of
from telemetry import Seen, metrics, point, span, traces

BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]
CUMULATIVE = {"aggregation_temporality": 2}
ONSET = 300
ISTIO = "istio_request_duration_milliseconds"


def pod(service):
    return {"k8s.pod.name": f"{service}-7d9f8c6b5-x2k4q", "k8s.namespace.name": "shop"}


def istio(service, peer, status):
    labels = {"reporter": "source", "destination_workload": peer} if peer else {"reporter": "destination"}
    return pod(service), ISTIO, 1000, labels | {"response_code": "200", "grpc_response_status": str(14 * status)}


def linkerd(service, peer, status):
    labels = {"direction": "outbound", "dst_deployment": peer} if peer else {"direction": "inbound"}
    return pod(service), "response_latency_ms", 1000, labels | {"status_code": "503" if status else "200"}


def sdk(service, peer, status):
    labels = {"server.address": f"{peer}.shop.svc.cluster.local"} if peer else {"http.route": "/work"}
    name = f"http.{'client' if peer else 'server'}.request.duration"
    return pod(service), name, 1, labels | {"http.response.status_code": 503 if status else 200}


def service_graph(service, peer, status):
    labels = {"client": service, "server": peer} if peer else {"client": "any", "server": service}
    name = f"traces_service_graph_request_{'client' if peer else 'server'}_seconds"
    return {}, name, 1, labels | {"failed": str(bool(status)).lower()}


def scraped(emitter, slow=0.0, transit=0.0, failing=0.0, bounds=BOUNDS, silent=(), seconds=480):
    """web calls cart, and cart calls stock. From ONSET on, stock is slow or failing, or the way to it is slow."""
    rng, taken = np.random.default_rng(0), defaultdict(list)
    for now in range(15, seconds, 15):
        after = now > ONSET
        for _ in range(60):
            time, status = after * slow, after and rng.random() < failing
            for service, caller in (("stock", "cart"), ("cart", "web"), ("web", "")):
                taken[service, "", status].append(time := time + rng.lognormal(-4.5, 0.3))
                if caller:
                    taken[caller, service, status].append(time := time + 0.001 + after * transit * (service == "stock"))
        for key, times in taken.items():
            who, name, scale, labels = emitter(*key)
            counts = np.bincount([bisect_left(bounds, each) for each in times], minlength=len(bounds) + 1).tolist()
            shape = {"explicit_bounds": [scale * each for each in bounds], "bucket_counts": counts}
            sample = point(now, 0, labels, count=len(times), sum=scale * sum(times), **shape)
            if key[0] not in silent:
                yield Export(now, *metrics(who, name, "histogram", [sample], **CUMULATIVE))


def incidents(exports, models):
    return analyse(scenarios.summaries(exports), Engine(Settings(), models)).incidents


@pytest.mark.parametrize("emitter", [istio, linkerd, sdk, service_graph])
@pytest.mark.parametrize(("fault", "kind"), [({"slow": 0.6}, "slow"), ({"failing": 0.4}, "error")])
def test_harm_is_followed_down_the_edges_of_each_emitter(emitter, fault, kind, models):
    (incident,) = incidents(scraped(emitter, **fault), models)
    assert (incident.causes[0].service, incident.kind, incident.severity) == ("stock", kind, "critical")
    assert incident.path == ["stock", "cart", "web"]


def test_the_callers_view_less_the_callees_is_the_network(models):
    (incident,) = incidents(scraped(istio, transit=0.6), models)
    assert (incident.causes[0].service, incident.kind) == ("stock", "network")


def test_a_callee_that_sends_nothing_is_a_dependency(models):
    (incident,) = incidents(scraped(istio, slow=0.6, silent=["stock"]), models)
    assert (incident.causes[0].service, incident.kind) == ("stock", "dependency")


def test_a_series_that_begins_with_the_first_failure_is_counted_from_zero(models):
    (incident,) = incidents(scraped(sdk, failing=1), models)
    assert incident.impact == ["web /work: 660 of 660 requests failed (100%; usual 0%)"]


def test_without_buckets_only_the_mean_is_quoted(models):
    (incident,) = incidents(scraped(istio, slow=0.6, bounds=[]), models)
    assert incident.causes[0].service == "stock"
    assert "on average" in incident.impact[0]
    assert "p95" not in incident.impact[0]


def test_a_workload_that_sends_spans_is_not_counted_twice(models):
    exports = list(scraped(sdk, failing=1))
    for now in range(5, 480, 10):
        spans = (span(100 * now + n, now - 0.02, now, error=now > ONSET) for n in range(20))
        exports.append(Export(now, *traces(pod("web"), *spans)))
    (incident,) = incidents(sorted(exports), models)
    assert [line for line in incident.impact if line.startswith("web")] == [
        "web work: 360 of 360 requests failed (100%; usual 0%)"
    ]


def test_buckets_give_the_tail_and_add_up_to_the_sum():
    def sample(time, fast, slow):
        shape = {"explicit_bounds": [0.01, 1, 2.5], "bucket_counts": [fast, 0, slow, 0]}
        return point(time, 0, count=fast + slow, sum=0.005 * fast + 2 * slow, **shape)

    request = metrics(
        "web", "http.server.request.duration", "histogram", [sample(1, 7, 0), sample(11, 102, 5)], **CUMULATIVE
    )
    seen = Seen(request)
    counts = {int(key[-1]): count for key, count in seen.count(Channel.METERED_TIME, WEIGHT).items()}
    assert sorted(counts.values()) == [5, 95]
    assert counts[int(bucket_of(np.array(2.0)))] == 5
    assert sum(seen.count(Channel.METERED_TIME, TOTAL).values()) == pytest.approx(0.005 * 95 + 10)


@pytest.mark.parametrize(("name", "labels", "other", "outcome"), [
    ("http_server_requests_seconds", {"method": "GET", "uri": "/a/{id}", "status": "429"}, "GET /a/{id}", REFUSED),
    ("http_server_requests_seconds", {"uri": "/actuator/health", "status": "503"}, None, None),
    ("http_client_requests_seconds", {"client_name": "pay", "status": "IO_ERROR"}, "pay", FAILED),
    ("http_requests_total", {"handler": "/a", "status": "5xx"}, "/a", FAILED),
    ("grpc_server_handled_total", {"grpc_method": "Get", "grpc_code": "DeadlineExceeded"}, "Get", FAILED),
    ("grpc_server_handled_total", {"grpc_method": "Get", "grpc_code": "NotFound"}, "Get", DECLINED),
    ("grpc_server_handled_total", {"grpc_service": "grpc.health.v1.Health", "grpc_method": "Check"}, None, None),
    ("http.client.request.duration", {"server.address": "pay", "error.type": "timeout"}, "pay", FAILED),
    ("http.server.request.duration", {"http.route": "/u/ann@example.org"}, "/u/<*>", FINE),
    ("response_total", {"direction": "inbound", "status_code": "200", "classification": "failure"}, "", FAILED),
    ("envoy_cluster_upstream_rq_xx", {"envoy_cluster_name": "pay", "envoy_response_code_class": "5"}, "pay", FAILED),
    ("traces.span.metrics.duration", {"span.kind": "SPAN_KIND_CLIENT", "span.name": "GET"}, None, None),
    ("traces.span.metrics.duration", {"span.kind": "SPAN_KIND_SERVER", "status.code": "STATUS_CODE_ERROR"}, "", FAILED),
    (ISTIO, {"reporter": "source", "destination_workload": "unknown", "destination_service": "a.io"}, "a.io", FINE),
])  # fmt: skip
def test_what_a_point_counts(name, labels, other, outcome):
    (points,) = read([decode(*metrics("web", name, "histogram", [point(1, 0, labels, count=1, sum=1)]))])
    (exchange,) = points.exchange.tolist()
    assert exchange == Exchange() if other is None else (exchange.other, exchange.outcome) == (other, outcome)


def test_each_meter_of_calls_can_name_the_callee():
    assert [key for key, each in meters().items() if (each.side == "asked") != bool(each.peer)] == []
