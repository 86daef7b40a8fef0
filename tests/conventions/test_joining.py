"""Resources that name one instance in different ways."""

import pytest
from sending import entries, measured, pod, served

from firstfault.base.packing import pack, unpack
from firstfault.graph.builder import GraphBuilder
from firstfault.settings import Settings
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Channel
from telemetry import Seen

EU, US = {"k8s.cluster.name": "eu"}, {"k8s.cluster.name": "us"}
PAY = {"service.name": "pay", "service.instance.id": "a"}
CONTAINER = {"container.id": "c0ffee" * 10}
DOCKER = CONTAINER | {"container.name": "shop-pay-1"}


@pytest.mark.parametrize(("of_spans", "of_metrics", "expected"), [
    (pod("pay-0"), pod("pay-0") | EU, "pod:/shop/pay-0"),
    (pod("pay-0") | EU, pod("pay-0"), "pod:eu/shop/pay-0"),
    (PAY | CONTAINER, DOCKER, "////pay/a"),
    (PAY | CONTAINER, pod("pay-0", container_id=f"containerd://{CONTAINER['container.id']}"), "////pay/a"),
    (PAY | {"k8s.pod.uid": "u"}, pod("pay-0", k8s_pod_uid="u"), "////pay/a"),
    (pod("pay-0") | CONTAINER, DOCKER, "pod:/shop/pay-0"),
])  # fmt: skip
def test_metrics_join_the_spans_of_their_instance_even_if_they_came_first(of_spans, of_metrics, expected):
    assert list(entries(measured(of_metrics, 1), served(of_spans, 11), measured(of_metrics, 21))) == [expected]


@pytest.mark.parametrize("requests", [
    [served(pod("pay-0"), 1), served(pod("pay-0") | EU, 1)],
    [served(pod("pay-0") | US, 1), measured(pod("pay-0") | EU, 1)],
    [served(pod("pay-0", k8s_node_name="a"), 1), measured(pod("pay-0", k8s_node_name="b") | EU, 1)],
    [measured(pod("pay-0") | each, 1) for each in ({}, EU, US)],
    [served(PAY | CONTAINER, 1), measured({"service.name": "cron", "telemetry.sdk.language": "go"} | CONTAINER, 1)],
])  # fmt: skip
def test_what_may_be_different_stays_apart(requests):
    assert len(entries(*requests)) == len(requests)


def test_a_pod_without_spans_is_in_the_workload_of_its_siblings():
    found = entries(served(pod("pay-0"), 1), *(measured(pod(name) | EU, 1) for name in ("pay-0", "pay-1")))
    assert {name: each.instance.workload for name, each in found.items()} == {
        "pod:/shop/pay-0": "/shop/pay",
        "pod:/shop/pay-1": "/shop/pay",
    }


def test_a_service_whose_spans_have_stopped_keeps_its_metrics():
    seen = Seen(served(PAY | CONTAINER, 1), *(measured(DOCKER, time) for time in range(1, 1800, 60)))
    assert list(seen.total.instances) == ["////pay/a"]


def test_a_container_that_proves_to_be_a_service_has_not_gone_missing():
    builder, missing = GraphBuilder(Settings()), []
    requests = [measured(DOCKER, time) for time in range(1, 900, 10)]
    for summary in Seen(*requests, *(served(PAY | CONTAINER, time) for time in range(601, 900, 10))).ticks:
        builder.build(summary)
        missing += builder.presence.missing
    assert (missing, builder.presence.heard) == ([], 1)


def test_a_join_outlasts_a_restart():
    before, after = Summarizer(10), Summarizer(10)
    Seen(served(PAY | CONTAINER, 1), summarizer=before)
    after.restore(unpack(pack(before.state())))
    assert list(Seen(measured(DOCKER, 11), summarizer=after).total.instances) == ["////pay/a"]


def test_a_process_for_each_request_or_on_a_node_takes_no_room_of_its_own():
    def process(pid):
        return {"host.name": "a", "process.pid": pid, "process.executable.name": "cgi"}

    seen = Seen(
        *(served(process(pid) | {"service.name": "web"}, 1 + pid / 20) for pid in range(1, 500)),
        *(measured(process(pid), 1, "process.memory.usage") for pid in range(500, 1000)),
        summarizer=Summarizer(10),
    )
    assert sum(seen.count(Channel.REQUESTS).values()) == 499
    assert len(seen.summarizer.state()["directory"]["heard"]) < 70
