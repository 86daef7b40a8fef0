"""Spans in, rows of a summary out."""

import random
import re

import numpy as np
import pytest
from pytest import approx

from firstfault.errors import InputError
from firstfault.otlp.request import decode
from firstfault.simulation.emit import emit
from firstfault.simulation.scenarios import random_world
from firstfault.summary.summary import WEIGHT, Channel, concatenate
from telemetry import CLIENT, CONSUMER, MESSAGES, PRODUCER, Seen, as_json, assert_same, at, span, traces


def call(error=False):
    """web spends 0.5 s of 1 s waiting on a call, of which api takes 0.3 s."""
    return (
        traces("web", span(1, 1, 2, error=error), span(2, 1.25, 1.75, 1, "ask", CLIENT, error)),
        traces("api", span(3, 1.35, 1.65, 2, "answer", error=error)),
    )


def test_own_time_transit_and_calls():
    seen = Seen(*call())
    assert seen.mean(Channel.OWN_TIME) == approx({("web", "work"): 0.5, ("api", "answer"): 0.3})
    assert seen.mean(Channel.TRANSIT) == approx({("web", "api"): 0.2})
    assert seen.count(Channel.CALLED) == {("web", "work", "ask"): 1}


def test_overlapping_children_are_covered_once_and_cut_to_their_parent():
    children = [span(2, 1.1, 1.4, 1, kind=CLIENT), span(3, 1.2, 1.5, 1, kind=CLIENT), span(4, 1.9, 3, 1, kind=CLIENT)]
    assert Seen(traces("web", span(1, 1, 2, name="fan"), *children)).mean(Channel.OWN_TIME)["web", "fan"] == approx(0.5)


def test_only_the_deepest_error_counts():
    seen = Seen(*call(error=True))
    assert seen.count(Channel.OWN_ERRORS) == {("api", "answer"): 1}
    assert seen.count(Channel.FAILED_CALLS) == {}


def test_a_call_that_nobody_answers_is_charged_to_whoever_usually_does():
    url = {"http.url": "http://10.0.0.7:8080/cart/17"}
    seen = Seen(
        traces("web", span(1, 1, 2, 9, "GET", CLIENT, attributes=url), span(3, 21, 22, 9, "GET", CLIENT, True, url)),
        traces("api", span(2, 1, 2, 1)),
    )
    assert seen.count(Channel.FAILED_CALLS) == {("web", "api"): 1}


@pytest.mark.parametrize(("attributes", "failed"), [
    ({"http.status_code": 503}, True), ({"http.response.status_code": "500"}, True), ({"http.status_code": 404}, False),
    ({"rpc.grpc.status_code": 14}, True), ({"rpc.grpc.status_code": 5}, False),
])  # fmt: skip
def test_status_codes_under_old_and_new_names(attributes, failed):
    assert bool(Seen(traces("web", span(1, 1, 2, attributes=attributes))).count(Channel.OWN_ERRORS)) == failed


def test_spans_without_kinds_give_the_same_timings():
    seen = Seen(
        traces("web", span(1, 1, 2, kind=0), span(2, 1.25, 1.75, 1, "ask", 0)),
        traces("api", span(3, 1.35, 1.65, 2, "answer", 0)),
    )
    for channel in (Channel.OWN_TIME, Channel.TRANSIT, Channel.REQUEST_TIME):
        assert seen.mean(channel) == approx(Seen(*call()).mean(channel))


def test_children_join_a_parent_that_ends_ticks_later():
    seen = Seen(traces("api", span(2, 2, 3, 1)), traces("web", span(1, 1, 45, 9, kind=CLIENT)))
    assert seen.mean(Channel.TRANSIT) == approx({("web", "api"): 43})


def test_consumers_join_by_link_and_databases_are_instances():
    link = {"trace_id": (1).to_bytes(16), "span_id": (1).to_bytes(8)}
    query = span(2, 1, 1.5, 9, "SELECT", CLIENT, attributes={"db.system": "mysql", "net.peer.name": "10.1.2.3"})
    seen = Seen(
        traces("web", span(1, 1, 2, 9, kind=PRODUCER), query),
        traces("worker", span(7, 30, 31, kind=CONSUMER, trace=2, links=[link])),
    )
    assert seen.count(Channel.LINK) == {("web", "worker"): 1}
    assert seen.mean(Channel.TRANSIT) == approx({("web", "SELECT", "mysql"): 0.5})


def test_duplicates_cycles_and_bad_ids_or_times_cost_nothing_else():
    odd = [
        span(1, 1, 2, 1),  # its own parent
        span(2, 1, 2, 3),
        span(3, 1, 2, 2),  # a cycle
        span(4, 1, 2, span_id=b"short"),
        span(5, 1, 2, span_id=b"short"),
        span(6, 2, 1),  # ends before it starts
        span(7, 1, 2, start_time_unix_nano=0),
    ]
    seen = Seen(traces("web", *odd), traces("web", odd[0]))
    assert seen.count(Channel.REQUESTS) == {("web", "work"): 5}  # Each span of the cycle lies inside another.
    assert seen.count(Channel.REQUEST_TIME) == {("web", "work"): 3}


def test_a_long_stream_is_neither_latency_nor_an_error():
    seen = Seen(traces("flags", span(1, 1, 900, error=True)))
    assert seen.count(Channel.REQUESTS) == {("flags", "work"): 1}
    assert seen.count(Channel.REQUEST_TIME) == seen.count(Channel.REQUEST_ERRORS) == {}


def test_invalid_utf8_keeps_every_record():
    signal, data = traces("wXb", span(1, 1, 2, name="naXe", attributes={"http.route": "/X"}), span(2, 1, 2))
    seen = Seen((signal, data.replace(b"wXb", b"w\xffb").replace(b"naXe", b"na\xffe").replace(b"/X", b"/\xff")))
    assert seen.count(Channel.REQUESTS) == {("w\ufffdb", "na\ufffde"): 1, ("w\ufffdb", "work"): 1}


@pytest.mark.parametrize("bad", [b"\xff", rb"\ud83d", rb"\uDE00"])
def test_invalid_text_in_json_keeps_every_record(bad):
    data = as_json(*traces("web", span(1, 1, 2, name="naXe"), span(2, 1, 2, name="\U0001f600 \\ud"))).replace(
        b"naX", b"na" + bad
    )
    found = Seen(("traces", data), json=True).count(Channel.REQUESTS)
    assert found == {("web", "na\ufffde"): 1, ("web", "\U0001f600 \\ud"): 1}


@pytest.mark.parametrize("json", [False, True])
def test_a_deeply_nested_attribute_costs_neither_its_record_nor_its_resource(json):
    deep = "x"
    for _ in range(25):
        deep = {"in": deep}
    signal, data = traces({"deep": deep, "service.name": "web"}, span(1, 1, 2, attributes={"deep": deep}))
    seen = Seen((signal, as_json(signal, data) if json else data), json=json)
    assert seen.count(Channel.REQUESTS) == {("web", "work"): 1}


def test_routes_are_preferred_and_ids_are_masked():
    names = ["GET /v2/users/123", "GET /v2/users/9f8e7d6c5b4a", "GET /v2/users/ann@example.com"]
    spans = [span(i + 1, 1, 2, name=name) for i, name in enumerate(names)]
    routed = span(9, 1, 2, name="GET /cart/ann", attributes={"http.route": "/cart/{user}"})
    assert Seen(traces("web", *spans, routed)).count(Channel.REQUESTS) == {
        ("web", "GET /v2/users/<*>"): 3,
        ("web", "GET /cart/{user}"): 1,
    }


def test_operations_are_capped_for_each_workload():
    names = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ghijklmnop"), (900, 9))]
    counts = Seen(traces("noisy", *(span(i + 1, 1, 2, name=n, trace=2) for i, n in enumerate(names))), *call()).count(
        Channel.REQUESTS
    )
    assert counts["noisy", "(other)"] == 400
    assert counts["web", "work"] == 1


def test_sampled_spans_are_weighted():
    seen = Seen(traces("web", span(1, 1, 2, trace_state="a=b,ot=rv:1;th:c"), span(2, 1, 2)))
    assert seen.count(Channel.REQUESTS, WEIGHT) == {("web", "work"): 5}


def test_identities():
    senders = [
        {"service.name": "api", "k8s.namespace.name": "red", "k8s.pod.name": "api-0"},
        {"service.name": "api", "k8s.namespace.name": "blue", "k8s.pod.name": "api-0"},
        {"service.name": "unknown_service:java", "k8s.pod.name": "cart-7d9f8c6b5-x2k4q"},
        {"service.name": "job", "service.instance.id": "a1"},
        {"service.name": "job", "service.instance.id": "b2"},
        {"service.name": "firstfault", "firstfault.result": True},
    ]
    seen = Seen(*(traces(who, span(i + 1, 1, 2)) for i, who in enumerate(senders)))
    instances = seen.total.instances.values()
    assert sorted((each.service, each.name, each.namespace) for each in instances) == [
        ("api", "api-0", "blue"), ("api", "api-0", "red"), ("cart", "cart-7d9f8c6b5-x2k4q", ""),
        ("job", "a1", ""), ("job", "b2", ""),
    ]  # fmt: skip
    assert len({each.workload for each in instances}) == 4
    assert seen.counts.accepted["traces"] == 5


def test_records_without_a_plausible_time_are_counted_and_their_source_named():
    seen = Seen(traces("web", span(1, 1, 2), span(2, 1, 2, start_time_unix_nano=5, end_time_unix_nano=9)))
    assert seen.counts.sources == {("undated", "traces", "web", "web"): 1}
    assert [tick.end for tick in seen.ticks] == [at(10)]


@pytest.mark.parametrize(
    "data", [b"\xff" * 20, b"\x0a\x05ab", b"\x0a" + b"\xff" * 9 + b"\x01", b"{}", b"\x7b" * 1_000_000], ids=range(5)
)
def test_damaged_protobuf_is_refused(data):
    with pytest.raises(InputError, match="not OTLP traces"):
        decode("traces", data)


@pytest.fixture(scope="module")
def exports():
    return [(each.signal, each.data) for each in emit(random_world(1, minutes=3))]


def test_the_simulator_emits_what_the_official_classes_read(exports):
    spans = [
        each
        for signal, data in exports
        if signal == "traces"
        for group in MESSAGES[signal].FromString(data).resource_spans
        for each in group.scope_spans[0].spans
    ]
    assert len(spans) == Seen(*exports).counts.accepted["traces"] > 500
    assert all(len(each.trace_id) == 16 and each.end_time_unix_nano >= each.start_time_unix_nano for each in spans)


def test_order_and_resent_spans_change_nothing(exports):
    shuffled = exports + [each for each in exports if each[0] == "traces"][::3]
    random.Random(0).shuffle(shuffled)
    assert_same(Seen(*shuffled).ticks, Seen(*exports).ticks)


def test_json_gives_the_same_summaries_as_protobuf(exports):
    def loose(data):
        """Bare 64-bit numbers, and fields that no version has."""
        return re.sub(rb'(UnixNano": )"(\d+)"', rb'\1\2, "later": {"x": [null]}', data)

    expected = Seen(*exports).ticks
    assert_same(Seen(*((s, as_json(s, data)) for s, data in exports), json=True).ticks, expected)
    assert_same(Seen(*((s, loose(as_json(s, data, str.upper))) for s, data in exports), json=True).ticks, expected)


def test_summaries_of_separate_traces_add_up_to_the_whole():
    other = traces("web", span(1, 3, 5, trace=2))
    merged, whole = concatenate([Seen(*call()).total, Seen(other).total]).summed(), Seen(*call(), other).total
    assert list(merged.keys) == list(whole.keys)
    np.testing.assert_allclose(merged.values, whole.values)
    assert merged.examples == whole.examples


@pytest.mark.parametrize("url", [
    "http://ledger:80", "https://ann:secret@ledger/a@b", "http://ledger?next=http://other/x",
    "http://ledger/".ljust(ord("/"), "x"), "http://ledger/".ljust(300, "x"),
])  # fmt: skip
def test_a_dependency_is_named_by_the_host_in_its_url(url):
    seen = Seen(traces("web", span(1, 1, 2, 9, "GET", CLIENT, attributes={"url.full": url})))
    assert seen.count(Channel.CALLS) == {("web", "ledger"): 1}
