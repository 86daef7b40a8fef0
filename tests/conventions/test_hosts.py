"""Who is at the host that a call names, when nobody answers it."""

import pytest
from sending import pod, served

from firstfault.summary.summary import Channel
from telemetry import CLIENT, Seen, span, traces

WEB, API = pod("web-0"), pod("api-0")


def call(host, time=1):
    attributes = {"server.address": host, "server.port": 8080}
    return traces(WEB, span(1, time, time + 1, kind=CLIENT, attributes=attributes, trace=time))


def called(*requests):
    return [key.subject for key in Seen(*requests).ticks[-1].keys if key.channel == Channel.CALLS]


@pytest.mark.parametrize(
    "host", ["api", "api.shop", "api.shop.svc.cluster.local", "api-0.api.shop.svc", "api.internal"]
)
def test_a_local_name_is_the_service(host):
    elsewhere = API | {"k8s.namespace.name": "test"}
    assert called(call(host), served(API, 2), served(elsewhere, 2)) == ["/shop/api"]


@pytest.mark.parametrize("host", ["api.cards.example", "api.com", "api.billing.svc.cluster.local"])
def test_an_outside_host_is_not_its_local_namesake(host):
    assert called(call(host), served(API, 2)) == [f"dependency:{host}"]


@pytest.mark.parametrize("host", ["10.1.2.3", "localhost"])
def test_a_bare_address_is_a_dependency(host):
    assert called(call(host)) == [f"dependency:{host}:8080"]


def test_a_new_address_on_a_port_that_a_service_answers_is_that_service():
    answer = traces(API, span(2, 1.1, 1.9, parent=1))
    assert called(call("10.1.2.3"), answer, call("10.1.2.4", 11)) == ["/shop/api"]
