"""Past a limit comes a quick refusal or a counted drop, and it falls on whoever sends too much."""

import gzip
import json
import zlib

import grpc
import numpy as np
import pytest
import pyzstd
import requests
from google.rpc.error_details_pb2 import RetryInfo
from grpc_status import rpc_status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

import bombs
from firstfault.base.limits import Limits
from firstfault.graph.builder import GraphBuilder
from firstfault.offline.playback import Playback
from firstfault.receiver import intake
from firstfault.serve import grpc_server
from firstfault.serve.server import otlp_application
from firstfault.settings import Settings
from firstfault.summary import templates
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Channel
from running import eventually, post, serving, total
from stories import Sidecar
from telemetry import MESSAGES, Seen, as_json, framed, line, logs, metrics, point, span, traces

GOOD = traces("web", span(1, 1, 2))[1]
SMALL = Limits(memory=(256 << 20) + 16384 * 400, instances=100)


def words(count, length=9):
    return ["".join(each) for each in np.random.default_rng(0).choice(list("ghijklmnop"), (count, length))]


def test_bombs_are_turned_away_live_and_in_files(tmp_path):
    (good := tmp_path / "good-traces").write_bytes(framed([GOOD]))
    with serving(tmp_path) as sidecar:
        for title, *request in bombs.requests():
            wanted = (
                (200, "OK")
                if "protobuf value" in title
                else (400, "INVALID_ARGUMENT")
                if "deep" in title
                else (413, "RESOURCE_EXHAUSTED")
            )
            assert bombs.over_http(sidecar, *request) == wanted[0], title
            assert request[-1] or bombs.over_grpc(sidecar, *request) == wanted[1], title
            if path := bombs.as_file(tmp_path, *request):
                assert list(playback := Playback([good, path], Settings()))
                assert len(playback.problems) == (wanted[0] != 200), title
        with grpc.insecure_channel(sidecar.grpc, compression=grpc.Compression.Gzip) as channel:
            TraceServiceStub(channel).Export(MESSAGES["traces"].FromString(GOOD))
        for encoding, compress in (("gzip", gzip.compress), ("zstd", pyzstd.compress), ("deflate", zlib.compress)):
            assert bombs.over_http(sidecar, "traces", compress(GOOD), encoding, False) == 200
            assert bombs.over_http(sidecar, "traces", compress(GOOD)[:-4], encoding, False) == 400
        eventually(lambda: total(sidecar.web, "firstfault_received_records_total", signal="traces") == 4)
        assert total(sidecar.web, "firstfault_dropped_total", reason="too_large") == 14
        assert bombs.peak(sidecar.process) < 1024


def test_records_that_cannot_be_filed_are_a_partial_success():
    sidecar = Sidecar()
    sidecar.at(5, traces("web", span(1, 1, 2)))
    sidecar.at(200, traces("web", span(2, 189, 190)))
    times = [195, -115, 200 + 7200, -1_767_236_399]
    sent = {
        "rejectedSpans": traces("web", *(span(9 + n, time - 1, time) for n, time in enumerate(times))),
        "rejectedLogRecords": logs("web", *(line("x", time) for time in times), line("x", time_unix_nano=0)),
        "rejectedDataPoints": metrics("web", "load", "gauge", [point(t, as_int=1) for t in [195, -200, *times[2:]]]),
    }
    with sidecar.listening(application=otlp_application) as address:
        for field, (signal, data) in sent.items():
            status, body = post(address, f"/v1/{signal}", as_json(signal, data), Content_Type="application/json")
            answer = json.loads(body)["partialSuccess"]
            assert (status, answer[field]) == (200, "3")
            assert "1 dropped because their tick closed over two minutes ago" in answer["errorMessage"]
    sidecar.live.work(sidecar.live.feed.intake.queue.take(0))
    assert sidecar.live.status.dropped == {"late": 3, "future": 3, "undated": 3}


def test_a_full_queue_asks_the_sender_to_try_again(monkeypatch):
    monkeypatch.setattr(intake, "PATIENCE", 0.05)
    sidecar, message = Sidecar(memory_limit="512MiB"), MESSAGES["traces"].FromString(GOOD)
    large = traces("web", span(1, 1, 2, attributes={"filler": "x" * (9 << 20)}))[1]
    server, port = grpc_server.start(sidecar.live, "127.0.0.1:0")
    with (
        grpc.insecure_channel(f"127.0.0.1:{port}") as channel,
        sidecar.listening(application=otlp_application) as address,
    ):
        for _ in range(2):
            assert post(address, "/v1/traces", large, Content_Type="application/x-protobuf")[0] == 200
        with pytest.raises(grpc.RpcError) as refusal:
            TraceServiceStub(channel).Export(message)
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        assert RetryInfo.FromString(rpc_status.from_call(refusal.value).details[0].value).retry_delay.seconds == 2
        answer = requests.post(f"http://{address}/v1/traces", GOOD, headers={"Content-Type": "application/x-protobuf"})
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
        sidecar.live.work(sidecar.live.feed.intake.queue.take(0))
        assert not TraceServiceStub(channel).Export(message).HasField("partial_success")
    server.stop(0).wait()
    assert (sidecar.live.status.throttled, sidecar.live.status.dropped) == (2, {})


@pytest.mark.parametrize("varied", ["service.instance.id", "service.name"])
def test_a_flood_of_instances_leaves_room_for_a_known_services_new_pod(varied):
    def pod(name, time):
        return traces({"service.name": "quiet", "service.instance.id": name}, span(1, time, time, trace=time))

    flood = [traces({"service.name": "noisy", varied: name}, span(n + 1, 1, 2)) for n, name in enumerate(words(300))]
    seen = Seen(pod("old", 3), *flood, pod("new", 4), summarizer=Summarizer(10, SMALL))
    assert {"old", "new"} <= {each.name for each in seen.total.instances.values()}
    assert seen.counts.dropped["too_many_instances"] == 302 - len(seen.total.instances)
    assert 50 <= len(seen.total.instances) <= 100
    assert len(Seen(pod("later", 700), summarizer=seen.summarizer).total.instances) == 1
    # Once the others have left, one that was turned away gets in.
    late = traces({"service.name": "noisy", varied: words(300)[-1]}, span(1, 800, 801))
    assert len(Seen(late, summarizer=seen.summarizer).total.instances) == 1


def test_a_flood_of_series_is_bounded_and_leaves_the_quiet_whole(monkeypatch):
    monkeypatch.setattr(Settings, "limits", SMALL)
    summarizer, builder, names = Summarizer(10, SMALL), GraphBuilder(Settings()), words(2000)
    for tick in range(5):
        now, own = 10 * tick + 1, names[400 * tick : 400 * tick + 400]
        flood = [metrics("noisy", name, "gauge", [point(now, as_int=1)]) for name in own]
        flood.append(traces("noisy", *(span(n + 1, now, now, name=name, trace=now) for n, name in enumerate(own))))
        quiet = [
            traces(f"quiet{tick}", span(1, now, now, trace=999)),
            metrics(f"quiet{tick}", "cpu", "gauge", [point(now, as_int=1)]),
        ]
        seen = Seen(*flood, *quiet, summarizer=summarizer)
        builder.build(seen.total)
        assert len(seen.total.keys) <= SMALL.series
        assert seen.count(Channel.OWN_TIME)[f"quiet{tick}", "work"] == 1
        watched = builder.state()["keys"]
        assert len(watched) <= SMALL.series
        assert {key.channel for key in watched if f"quiet{tick}" in key.instance} >= {Channel.OWN_TIME, Channel.LEVEL}
    assert summarizer.counts.dropped["too_many_series"] > 2000


def test_templates_give_up_their_places_after_a_day(monkeypatch):
    monkeypatch.setattr(templates, "MAX_TEMPLATES", 50)
    summarizer = Summarizer(10)
    Seen(logs("web", *map(line, words(100)), line("daily job ran")), logs("job", line("done")), summarizer=summarizer)
    kept = next(
        key[-1]
        for key in Seen(logs("web", line("daily job ran", 80_000)), summarizer=summarizer).count(Channel.UNTRACED_LINE)
    )
    later = Seen(logs("web", line("a new statement", 100_000)), summarizer=summarizer)
    assert later.count(Channel.UNTRACED_LINE) == {("web", "chatty", "a new statement"): 1}
    assert (kept, list(summarizer.templates.counts.values())) == ("daily job ran", [2])


@pytest.mark.parametrize(("memory", "instances"), [("512MiB", 1024), ("1GiB", 5120), ("2GiB", 10_000)])
def test_a_small_memory_limit_has_room_for_fewer_instances(memory, instances):
    assert Settings(memory_limit=memory).limits.instances == instances
