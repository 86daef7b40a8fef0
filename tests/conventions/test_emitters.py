"""What the shipped tables make of each emitter's metrics."""

import pytest

from firstfault.base.known_metric import KnownMetric
from firstfault.graph.evidence import Evidence
from firstfault.graph.watching import Watching
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel
from running import lines
from telemetry import metrics, point, write

POD, NODE, SERVER = "pod:/shop/web", "node:a", "dependency:db"


def meaning(instance, name, labels="", channel=Channel.LEVEL):
    """The kind of evidence and the unit, or None for a metric that is not watched."""
    watching, key = Watching(), Key(instance, channel, f"{name}\t", labels)
    return (kind := watching.kind(key)) and (Evidence(kind.evidence).name.lower(), watching.unit(key))


@pytest.mark.parametrize(("instance", "name"), [
    (POD, "k8s.pod.memory.usage"), (POD, "k8s.pod.memory_limit_utilization"), (NODE, "k8s.node.memory.usage"),
    (POD, "container_memory_usage_bytes"), (POD, "container_memory_cache"), (POD, "app_memory_cached_bytes"),
    (POD, "container.memory.file"), (NODE, "node_memory_Cached_bytes"), (NODE, "node_memory_Active_file_bytes"),
])  # fmt: skip
def test_the_page_cache_is_no_memory_pressure(instance, name):
    assert (meaning(instance, name) or [None])[0] in ("other_metric", None)


@pytest.mark.parametrize(("instance", "name", "labels", "expected"), [
    (POD, "container.cpu.utilization", "", ("cpu", "%")),
    (POD, "container.cpu.utilization", "container=app", ("cpu", "cores")),
    (POD, "container.memory.rss", "", ("memory", "bytes")),
    (POD, "container.memory.page_faults", "", None),
    (POD, "container.cpu.throttling_data.throttled_periods", "", ("throttling", "/s")),
    (POD, "kube_pod_container_status_restarts_total", "", ("restarts", "/s")),
    (POD, "kube_pod_container_resource_requests", "resource=memory", None),
    (POD, "process_cpu_usage", "", ("cpu", "share")),
    (POD, "system_cpu_usage", "", ("other_metric", "share")),
    (POD, "jvm_gc_overhead_percent", "", ("gc", "share")),
    (POD, "grpc_server_handled_total", "grpc_code=Unavailable", ("reported_errors", "/s")),
    (POD, "grpc_server_handled_total", "grpc_code=NotFound", ("traffic", "/s")),
    (POD, "node_worker_threads", "", ("other_metric", "")),
    (NODE, "node_nf_conntrack_stat_search_restart", "", None),
    (NODE, "node_memory_AnonPages_bytes", "", ("memory", "bytes")),
    (SERVER, "pg_settings_work_mem_bytes", "", None),
    (SERVER, "pg_stat_activity_count", "state=idle in transaction", ("tasks", "")),
    (SERVER, "redis_mem_fragmentation_ratio", "", None),
    (SERVER, "redis.cpu.time", "state=user", ("cpu", "cores")),
    (SERVER, "redis.cpu.time", "state=user_children", None),
    (SERVER, "kafka_topic_partition_current_offset", "", None),
])  # fmt: skip
def test_meanings(instance, name, labels, expected):
    assert meaning(instance, name, labels) == expected


def test_a_users_prefix_comes_before_the_shipped_names_and_after_their_own():
    own = [KnownMetric(name="redis_*", evidence="none"), KnownMetric(name="redis_db_keys", evidence="memory")]
    kinds = [
        Watching(own).kind(Key(SERVER, Channel.LEVEL, f"{name}\t"))
        for name in ("redis_memory_used_bytes", "redis_db_keys")
    ]
    assert [kind and kind.evidence for kind in kinds] == [None, Evidence.MEMORY]


def test_a_node_whose_memory_runs_out_at_once_is_named(tmp_path):
    requests = [
        metrics({"host.name": host}, f"node_memory_Mem{part}_bytes", "gauge", [point(second, as_double=value)])
        for second in range(5, 900, 15)
        for host in "abc"
        for part, value in (("Total", 16e9), ("Available", 1e8 if host == "b" and second > 600 else 9e9))
    ]
    (verdict,) = lines("replay", write(tmp_path, requests))
    assert verdict["causes"][0]["instance"] == "b"
    assert "03:10:00" <= verdict["started_at"][11:19] <= "03:10:40"
    assert "99% full (it was 44%)" in verdict["causes"][0]["evidence"][0]["text"]
