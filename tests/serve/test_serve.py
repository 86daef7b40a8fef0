"""The running sidecar, through its ports."""

import gzip
import json
import signal

import grpc
import pytest
from google.rpc.status_pb2 import Status

import sdk
from firstfault.v1.incidents_pb2 import Loss, Member, OpenIncidents
from running import eventually, get, lines, post, run, samples, serving
from telemetry import as_json, span, traces

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def send_json(sidecar, exports):
    for each in exports:
        body = gzip.compress(as_json(each.signal, each.data))
        reply = post(sidecar.http, f"/v1/{each.signal}", body, Content_Type="application/json", Content_Encoding="gzip")
        assert reply == (200, b"{}")


@pytest.fixture(scope="module")
def replayed(recording, story):
    (incident,) = lines("replay", recording)
    assert incident["causes"][0]["instance"] == story[0].labels[0].instance
    return [incident]


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_sdk_exporters_give_the_same_incidents_as_replay(protocol, story, recording, replayed, tmp_path):
    with serving(tmp_path) as sidecar:
        sdk.send(protocol, getattr(sidecar, protocol), story[1])
        eventually(lambda: sidecar.incidents() == replayed)
        (report,) = lines("doctor", recording)
        received = {
            each.labels["signal"]: each.value for each in samples(sidecar.web, "firstfault_received_records_total")
        }
        assert received == {"traces": report["spans"], "logs": report["logs"], "metrics": report["points"]}
        assert samples(sidecar.web, "firstfault_dropped_total") == []


def test_json_one_signal_at_a_time_and_everything_that_shows_the_verdict(story, replayed, tmp_path):
    culprit = story[0].labels[0].instance
    with serving(tmp_path) as sidecar, grpc.insecure_channel(sidecar.grpc) as channel:
        assert json.loads(get(sidecar.web, "/readyz"))["state"] == "blind"
        watch = channel.unary_stream("/firstfault.v1.Incidents/Watch", None, OpenIncidents.FromString)(b"", timeout=120)
        assert not next(watch).incidents
        send_json(sidecar, sorted(story[1], key=lambda each: each.signal))
        eventually(lambda: sidecar.incidents() == replayed)

        (incident,) = next(m for m in watch if m.incidents and len(m.incidents[0].members) >= 5).incidents
        assert incident.suspect == culprit
        names = {"instance": culprit, "service": "payment", "namespace": "shop", "scope": "/shop"}
        assert incident.members[0] == Member(role="ROLE_SUSPECT", **names)
        assert {member.service for member in incident.members[1:]} >= {"checkout", "frontend"}
        (suspect,) = samples(sidecar.web, "firstfault_suspect_score")
        assert suspect.labels["instance_name"] == culprit
        chances = {
            each.labels["instance_name"]: each.value for each in samples(sidecar.web, "firstfault_anomaly_probability")
        }
        assert chances[culprit] > 0.9 > max(chance for name, chance in chances.items() if name.startswith("cart"))
        assert culprit in get(sidecar.web, "/")
        assert "<*>" not in get(sidecar.web, "/?refresh")
        (report,) = lines("doctor", "--url", f"http://{sidecar.web}")
        assert (culprit, "postgres") in {(edge["caller"], edge["callee"]) for edge in report["edges"]}


def test_a_killed_sidecar_goes_on_from_its_store(story, replayed, tmp_path):
    state = ["--state-dir", tmp_path / "state"]
    with serving(tmp_path, *state) as sidecar:
        sdk.send("http", sidecar.http, [each for each in story[1] if each.second <= 460])
        (before,) = eventually(sidecar.incidents)
        assert "another firstfault is using it" in run("serve", *state, status=2).stderr
    with serving(tmp_path, *state) as sidecar:
        assert [each["id"] for each in sidecar.incidents()] == [before["id"]]
        sdk.send("http", sidecar.http, [each for each in story[1] if each.second > 400])
        eventually(lambda: sidecar.incidents()[0]["causes"][0]["evidence"] != before["causes"][0]["evidence"])
        (after,) = sidecar.incidents()
        assert (after["id"], after["started_at"]) == (replayed[0]["id"], replayed[0]["started_at"])
        sidecar.process.send_signal(signal.SIGTERM)
        assert sidecar.process.wait(20) == 0


def test_grpc_on_a_unix_socket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unix")
    with serving(folder, "--grpc", f"unix://{folder}/otlp") as sidecar, grpc.insecure_channel(sidecar.grpc) as channel:
        assert "it is in use" in run("serve", "--grpc", sidecar.grpc, status=2).stderr
        channel.unary_unary(EXPORT)(traces("web", span(1, 1, 2))[1])
        eventually(lambda: any(each.value == 1 for each in samples(sidecar.web, "firstfault_received_records_total")))


def test_bad_requests_are_refused_with_a_reason_and_cost_nothing_else(tmp_path):
    good, protobuf = traces("web", span(1, 1, 2))[1], "application/x-protobuf"
    with serving(tmp_path) as sidecar, grpc.insecure_channel(sidecar.grpc) as channel:
        with pytest.raises(grpc.RpcError) as refusal:
            channel.unary_unary(EXPORT)(good[:-3])
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        status, body = post(sidecar.http, "/v1/traces", good[:-3], Content_Type=protobuf)
        assert (status, Status.FromString(body).message[:15]) == (400, "not OTLP traces")
        assert post(sidecar.http, "/v1/logs", b"[" * 100_000, Content_Type="application/json")[0] == 400
        assert post(sidecar.http, "/v1/traces", good, Content_Type="text/plain")[0] == 415
        assert post(sidecar.http, "/v1/traces", good, Content_Type=protobuf, Content_Encoding="gzip")[0] == 400
        large = gzip.compress(bytes(65 << 20))
        assert post(sidecar.http, "/v1/traces", large, Content_Type=protobuf, Content_Encoding="gzip")[0] == 413
        assert post(sidecar.http, "/v1/metrics", b"", Content_Type=protobuf) == (200, b"")
        assert post(sidecar.http, "/v1/traces", good, Content_Type=protobuf, Content_Encoding="br")[0] == 415
        assert post(sidecar.http, "/v1/spans", good, Content_Type=protobuf)[0] == 404
        assert channel.unary_unary(EXPORT)(good) == b""
        channel.unary_unary("/firstfault.v1.Incidents/ReportLoss")(Loss(spans=5, logs=2).SerializeToString())

        def counts(name):
            return {(*each.labels.values(), each.value) for each in samples(sidecar.web, name)}

        eventually(lambda: ("traces", 1) in counts("firstfault_received_records_total"))
        eventually(lambda: ("collector_queue", 7) in counts("firstfault_dropped_total"))
        assert f"cannot listen for OTLP/gRPC on {sidecar.grpc}" in run("serve", "--grpc", sidecar.grpc, status=2).stderr
