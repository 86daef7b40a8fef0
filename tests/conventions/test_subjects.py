"""Metrics that describe something else than their sender."""

import pytest
from sending import entries, measured, pod, served

from telemetry import CLIENT, Seen, span, traces


def target(job, address, **more):
    return {"service.name": job, "service.instance.id": address} | {k.replace("_", "."): v for k, v in more.items()}


def query(system, host, time=1):
    attributes = {"db.system.name": system, "server.address": host}
    return traces("web", span(1, time, time + 1, kind=CLIENT, attributes=attributes, trace=hash(host) % 2**64))


def owners(*requests):
    """The instance of each metric that is kept."""
    return {(key.subject.strip(), key.instance) for key in Seen(*requests).total.keys if "\t" in key.subject}


@pytest.mark.parametrize(("who", "nodename", "name"), [
    (target("nodes", "10.0.0.5:9100", k8s_node_name="a"), "other", "a"),
    (target("nodes", "10.0.0.5:9100", host_name="collector"), "a", "a"),
    (target("nodes", "a:9100", host_name="collector"), "", "a"),
    (target("nodes", "localhost:9100", host_name="a"), "", "a"),
    ({"host.name": "a"}, "", "a"),
])  # fmt: skip
def test_node_exporter_describes_a_node(who, nodename, name):
    requests = [measured(who, 1, each) for each in ("node_load1", "go_goroutines", "up")]
    found = owners(*requests, measured(who, 1, "node_uname_info", {"nodename": nodename}))
    assert found == {("node_load1", f"node:{name}"), ("node_uname_info", f"node:{name}")}


def test_an_application_keeps_the_metrics_that_only_look_like_an_exporters():
    names = ("redis_pool_hits", "node_cache_size", "system.memory.usage", "go_goroutines")
    found = owners(*(measured(target("web", "a:80"), 1, name) for name in names))
    assert found == {(name, "////web/a:80") for name in names}


def test_hostmetrics_in_an_agents_pod_describe_its_node():
    assert owners(measured(pod("agent-0", k8s_node_name="a"), 1, "system.memory.usage")) == {
        ("system.memory.usage", "node:a")
    }


def test_a_process_is_a_services_or_nobodys():
    def process(pid):
        return {"host.name": "a", "process.pid": pid, "process.executable.name": "java"}

    found = owners(
        served(process(7) | {"service.name": "pay"}, 1),
        measured(process(7), 1, "process.memory.usage"),
        measured(process(8), 1, "process.memory.virtual"),
    )
    assert found == {("process.memory.usage", "////pay/a")}


def test_a_deployment_is_no_instance():
    deployment = {"k8s.deployment.name": "pay", "k8s.namespace.name": "shop"}
    assert list(entries(measured(deployment, 1, "k8s.deployment.available"), served(pod("pay-0"), 1))) == [
        "pod:/shop/pay-0"
    ]


def test_kube_state_metrics_leaves_pods_on_their_nodes():
    state = pod("state-0", k8s_node_name="b")
    labels = {"pod": "state-0", "namespace": "monitoring", "exported_pod": "pay-0", "exported_namespace": "shop"}
    found = entries(
        served(pod("pay-0", k8s_node_name="a"), 1),
        measured(state, 11, "kube_pod_container_status_ready", labels),
        measured(state, 11, "kube_node_status_condition", {"node": "c"}),
    )
    assert {name: each.instance.node for name, each in found.items()} == {"pod:/shop/pay-0": "a", "node:c": ""}


def test_cadvisor_on_docker_describes_the_service_in_the_container():
    labels = {"id": f"/system.slice/docker-{'ab' * 32}.scope", "name": "shop-pay-1"}
    found = owners(
        served({"service.name": "pay", "container.id": "ab" * 32}, 1),
        measured(target("cadvisor", "cadvisor:8080"), 1, "container_memory_rss", labels),
    )
    assert found == {("container_memory_rss", "////pay/pay")}


@pytest.mark.parametrize(("who", "metric", "system", "host", "name"), [
    (target("pg", "exporter:9187"), "pg_up", "postgresql", "db.example.com", "db.example.com"),
    (target("pg", "localhost:9187"), "pg_up", "postgresql", "127.0.0.1", "postgresql"),
    (pod("cache-0"), "redis_up", "redis", "cache", "cache"),
    ({"redis.version": "7"}, "redis.memory.used", "redis", "cache", "cache"),
    ({}, "kafka.consumer_group.members", "kafka", "bus", "bus"),
])  # fmt: skip
def test_a_servers_metrics_belong_to_the_dependency_that_is_called(who, metric, system, host, name):
    assert owners(query(system, host), measured(who, 1, metric)) == {(metric, f"dependency:{name}")}


def test_two_databases_are_told_apart_and_an_early_name_is_forgotten():
    def scrapes(time):
        yield measured(target("pg", "orders-db-exporter:9187"), time, "pg_up")
        yield measured(target("pg", "10.0.0.9:9187"), time, "pg_static", {"server": "users-db:5432"})

    requests = [*scrapes(1), *(query("postgresql", host, 11) for host in ("orders-db", "users-db")), *scrapes(21)]
    assert sorted(entries(*requests)) == ["////web/web", "dependency:orders-db", "dependency:users-db"]
    assert owners(*requests[2:]) == {("pg_up", "dependency:orders-db"), ("pg_static", "dependency:users-db")}


def test_a_server_that_nobody_calls_and_that_has_only_an_address_is_named_by_its_system():
    static = measured(target("pg", "127.0.0.1:9187"), 1, "pg_static", {"server": "127.0.0.1:5432"})
    assert owners(static) == {("pg_static", "dependency:postgresql")}


def test_the_replicas_of_a_server_keep_their_own_metrics():
    found = owners(query("redis", "cache"), *(measured(pod(f"cache-{n}"), 1, "redis_up") for n in range(2)))
    assert found == {("redis_up", "pod:/shop/cache-0"), ("redis_up", "pod:/shop/cache-1")}
