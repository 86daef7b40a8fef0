"""Traces from a real Jaeger, through its API and through the files that its UI saves."""

import json
from collections import Counter

import pytest
from fetches import fetch, requests_in, ticks_in
from servers import Gateway, Jaeger

from firstfault.cli.fetching import record
from firstfault.errors import InputError
from firstfault.offline.playback import Playback
from firstfault.settings import Settings
from running import lines, run
from telemetry import CLIENT, CONSUMER, MESSAGES, T0, Seen, assert_same, span, traces

WEB = {"service.name": "web", "k8s.pod.name": "web-0", "k8s.namespace.name": "shop", "service.version": "1.2"}


def calls(times, first=1):
    """web calls cart. Every tenth call fails."""
    web, cart = [], []
    for trace, time in enumerate(times, first):
        web += [span(1, time, time + 0.5, trace=trace), span(2, time + 0.1, time + 0.4, 1, kind=CLIENT, trace=trace)]
        route = {"http.route": "/cart/{id}", "http.response.status_code": 200}
        cart.append(span(3, time + 0.2, time + 0.3, 2, "GET", error=not trace % 10, attributes=route, trace=trace))
    return [traces(WEB, *web), traces("cart", *cart)]


DEPTH, BURST = 30, 50
# Some calls begin on, or lie across, the edge between two files. More begin in one second than a search gives.
SENT = calls([*range(1, 299, 7), 299.85, 300, *(400 + number / 1000 for number in range(BURST)), *range(410, 590, 7)])
CRUSH = calls([1000] * BURST, first=10_000)


@pytest.fixture(scope="module")
def jaeger(tmp_path_factory):
    with Jaeger(tmp_path_factory.mktemp("jaeger")) as server:
        for _, data in SENT + CRUSH:
            server.send(data)
        yield server


@pytest.fixture(autouse=True)
def shallow_searches(monkeypatch):
    monkeypatch.setattr("firstfault.backends.jaeger.SEARCH_DEPTH", DEPTH)


def spans_in(folder):
    groups = (
        group for each in requests_in(folder) for group in MESSAGES["traces"].FromString(each.data).resource_spans
    )
    return Counter(
        (each.trace_id, each.span_id) for group in groups for scope in group.scope_spans for each in scope.spans
    )


@pytest.mark.parametrize("services", [[], ["web"], ["cart"]])
def test_a_search_that_is_cut_short_is_split_until_every_span_has_come_once(jaeger, tmp_path, services):
    assert fetch(tmp_path, 600, jaeger_url=jaeger.url, jaeger_services=services) == ""
    assert set(spans_in(tmp_path).values()) == {1}
    ticks, live = ticks_in(tmp_path), Seen(*SENT).ticks
    assert_same(ticks, live)
    assert ticks[0].instances == live[0].instances


def test_a_search_that_cannot_be_split_any_further_is_reported(jaeger, tmp_path, capsys):
    assert not record(tmp_path, str(T0 + 990), str(T0 + 1010), Settings(jaeger_url=jaeger.url, jaeger_services="web"))
    assert (
        "cut a search short: more spans of web began within a millisecond of 2026-01-01T03:16:"
        in capsys.readouterr().err
    )
    assert len(spans_in(tmp_path)) >= 3 * DEPTH
    assert "lacks some of its data" in run("doctor", tmp_path).stderr


def test_an_empty_answer_names_its_cause(jaeger, tmp_path):
    with pytest.raises(InputError, match="has no service called crat; it has cart, web"):
        fetch(tmp_path, jaeger_url=jaeger.url, jaeger_services="crat")
    with pytest.raises(InputError, match=r"has no traces from .*how long it keeps its data"):
        fetch(tmp_path, -600, -900, jaeger_url=jaeger.url)
    with pytest.raises(InputError, match="check the URL's path"):
        fetch(tmp_path, jaeger_url=f"{jaeger.url}/search")
    with pytest.raises(InputError, match="check the URL's path"):
        fetch(tmp_path, prometheus_url=jaeger.url)


def test_an_answer_that_breaks_off_is_not_taken_for_a_whole_one(jaeger, tmp_path):
    def failing(request):
        return "/traces" in request.path and (200, {}, {"error": {"message": "the storage went away"}})

    with Gateway(jaeger, failing) as gateway, pytest.raises(InputError, match=r"broke off.*the storage went away"):
        fetch(tmp_path, 10, jaeger_url=gateway.url, jaeger_tenant="team-a", jaeger_token="abc")
    assert {(each.headers["x-tenant"], each.headers["Authorization"]) for each in gateway.taken} == {
        ("team-a", "Bearer abc")
    }


@pytest.mark.parametrize("indent", [None, 2])
def test_what_the_ui_saves_is_a_recording(jaeger, tmp_path, indent):
    saved = [json.loads(jaeger.download(f"{trace:032x}")) for trace in range(1, 21)]
    many = {"data": [each["data"][0] for each in saved[2:]]}
    for name, content in {"one": saved[0], "bare": saved[1]["data"][0], "search": many}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content, indent=indent))
    assert_same(ticks_in(tmp_path), Seen(*calls(range(1, 141, 7))).ticks)
    (report,) = lines("doctor", tmp_path)
    assert (report["spans"], report["joined"], report["dropped"]) == (60, 1, {})


def test_the_ui_format_gives_links_sampling_and_hosts_and_a_bad_file_is_named(tmp_path):
    def saved(trace, service, kind, *references):
        tags = {"span.kind": kind, "w3c.tracestate": "ot=th:8", "otel.status_code": "ERROR"}
        own = {"traceID": trace, "spanID": "1", "operationName": "work", "startTime": T0 * 10**6, "duration": 10**6}
        own |= {"references": references, "processID": "p1", "logs": None}
        own["tags"] = [{"key": key, "type": "string", "value": value} for key, value in tags.items()]
        process = {"serviceName": service, "tags": [{"key": "hostname", "value": f"{service}-host"}]}
        return {"traceID": trace, "spans": [own], "processes": {"p1": process}}

    link = {"refType": "FOLLOWS_FROM", "traceID": "1", "spanID": "1"}
    data = [saved("1", "web", "producer"), saved("2", "mail", "consumer", link)]
    (tmp_path / "good.json").write_text(json.dumps({"data": data}))
    (tmp_path / "bad.json").write_text('{"data": [{"traceID": "1", "spans": [{"startTime": "noon"}]}]}')
    common = {"error": True, "trace_state": "ot=th:8"}
    links = [{"trace_id": (1).to_bytes(16), "span_id": (1).to_bytes(8)}]
    live = Seen(
        traces({"service.name": "web", "host.name": "web-host"}, span(1, 0, 1, kind=4, **common)),
        traces(
            {"service.name": "mail", "host.name": "mail-host"},
            span(1, 0, 1, kind=CONSUMER, trace=2, links=links, **common),
        ),
    )
    assert_same(list(playback := Playback([tmp_path], Settings())), live.ticks)
    (problem,) = playback.problems
    assert "bad.json, line 1: not Jaeger's JSON" in problem
