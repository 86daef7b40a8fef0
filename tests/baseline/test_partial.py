"""The state is `healthy` only while firstfault sees what it used to, and a planned departure does not spoil that."""

import json

import pytest

from firstfault.base.limits import Limits
from firstfault.settings import Settings
from firstfault_exporters.samples import missing
from running import eventually, get, samples, serving
from stories import Sidecar, failing_cart
from telemetry import CLIENT, at, line, logs, metrics, point, span, traces

STOP = 300
PODS = {"web": 1, "cart": 2, "pay": 4, "stock": 2, "mail": 1, "report": 1}


def pod(service, number, **more):
    return {"service.name": service, "k8s.pod.name": f"{service}-{number}", "k8s.node.name": f"node-{service}"} | more


def system(second, pods=PODS, lost=lambda service, number, signal: False, **more):
    """One tick of a system in which web calls all but report. What is `lost` happens, and is not sent."""
    sent = []
    for service, size in pods.items():
        numbers = size if isinstance(size, range) else range(size)
        for call in range(12):
            number, trace = numbers[call % len(numbers)], 1000 * second + 20 * list(PODS).index(service) + call
            who = pod(service, number, **more.get(service, {}))
            if called := service not in ("web", "report"):
                asked = span(1, second - 1, second - 0.98, 0, "GET", CLIENT, False, {"server.address": service}, trace)
                sent.append(("web", 0, traces(pod("web", 0), asked)))
            sent.append((service, number, traces(who, span(2, second - 0.995, second - 0.985, called, trace=trace))))
            sent.append((service, number, logs(who, line("served", second - 1))))
            if call < len(numbers) and second % 60 == 5:
                sent.append((service, number, metrics(who, "load", "gauge", [point(second, as_int=1)])))
    joined = dict.fromkeys(("traces", "logs", "metrics"), b"")
    for service, number, (signal, data) in sent:
        joined[signal] += b"" if lost(service, number, signal) else data
    return [pair for pair in joined.items() if pair[1]]


def story(until, before=None, sidecar=None, **change):
    """The seconds after STOP at which the state is partial, and the sidecar."""
    sidecar, partial = sidecar or Sidecar(), []
    for second in range(5, STOP + until, 10):
        status = sidecar.at(second, *system(second, **(change if second > STOP else before or {})))
        partial += [second - STOP] * (status.state == "partial")
    assert status.incidents == []
    return partial, sidecar


@pytest.mark.parametrize(("lost", "said"), [
    (lambda service, *_: service not in ("web", "mail"), "No logs, metrics or traces from cart since"),
    (lambda service, *_: service == "mail", "No logs, metrics or traces from mail since"),
    (lambda service, number, _: (service, number) == ("pay", 3), "from pay (pay-3) since"),
    (lambda service, _, signal: (service, signal) == ("cart", "traces"), "No traces from cart since"),
    (lambda _, __, signal: signal == "metrics", "No metrics from stock since"),
    (lambda _, __, signal: signal == "logs", "No logs from web since"),
], ids=["nine of eleven", "a service", "a pod", "one signal", "all metrics", "all logs"])  # fmt: skip
def test_lost_telemetry_is_partial_within_three_minutes_and_stays_so(lost, said):
    partial, sidecar = story(900, lost=lost)
    assert partial == list(range(partial[0], 900, 10))
    assert 0 < partial[0] <= 180
    with sidecar.listening() as address:
        assert said in get(address, "/")
    assert str(sidecar.live.examine()).startswith("No ")
    assert "instrument" not in str(sidecar.live.examine())
    for second in range(STOP + 905, STOP + 1000, 10):
        status = sidecar.at(second, *system(second))
    assert (status.state, status.missing) == ("healthy", [])


@pytest.mark.parametrize(("before", "pods", "longest"), [
    ({}, PODS | {"pay": 2}, 0),
    ({}, {service: range(10, 10 + size) for service, size in PODS.items()} | {"web": 1}, 0),
    ({"report": {"k8s.job.name": "report"}}, {k: v for k, v in PODS.items() if k != "report"}, 0),
    ({}, {k: v for k, v in PODS.items() if k != "mail"}, 320),
    ({}, dict.fromkeys(PODS, 1), 620),
], ids=["scale-down", "rollout", "finished job", "retired service", "everything scales down"])  # fmt: skip
def test_a_planned_departure_is_not_partial_for_long(before, pods, longest):
    partial, _ = story(700, before, pods=pods)
    assert max(partial, default=0) <= longest


def test_what_is_missing_is_still_missing_after_a_restart(tmp_path):
    def lost(service, *_):
        return service == "mail"

    story(1300, sidecar=Sidecar(state_dir=tmp_path), lost=lost)[1].live.close()
    status = Sidecar(STOP + 1300, state_dir=tmp_path).at(STOP + 1305, *system(STOP + 1305, lost=lost))
    assert (status.state, status.heard) == ("partial", 10)
    assert dict(missing(status))["mail", "traces"] == pytest.approx(at(STOP - 30) / 1e9, abs=60)


@pytest.mark.parametrize(("shift", "reason"), [(-600, "late"), (7200, "future")])
def test_data_that_arrives_and_is_dropped_is_said_first(shift, reason):
    sidecar = Sidecar()
    for second in range(1005, 1200, 10):
        spans = [request for request in system(second + shift) if request[0] == "traces"]
        status = sidecar.at(second, *system(second, lost=lambda *source: source[2] == "traces"), *spans)
    assert status.state in ("partial", "blind")
    report = sidecar.live.examine()
    assert (report.lacking["traces"], str(report).split(" ")[0]) == ([], "Dropped")
    with sidecar.listening() as address:
        main = get(address, "/").partition("<main")[2]
    assert main.index(f" as {reason}: ") < main.index("<h1>")


def test_when_all_telemetry_stops_an_open_incident_ends_and_does_not_claim_to_have_recovered(tmp_path):
    sidecar, told = Sidecar(state_dir=tmp_path), []
    sidecar.live.exporters.append(type("Spy", (), {"export": lambda _, __, changed: told.extend(changed)})())
    failing_cart(sidecar, 0, 220)
    assert [len(sidecar.at(second).open) for second in (240, 1100, 1150)] == [1, 1, 0]
    assert (told[-1].ended_at, told[-1].blind[-1]) == (
        "2026-01-01T03:03:40Z",
        "its telemetry stopped, so it is not known to have recovered",
    )
    sidecar.live.close()
    assert Sidecar(1200, state_dir=tmp_path).live.status.open == []


@pytest.mark.parametrize("jobs_a_tick", [4, 40])
def test_short_jobs_give_their_room_back_and_a_rollout_is_watched(jobs_a_tick, monkeypatch):
    monkeypatch.setattr(Settings, "limits", Limits(memory=(256 << 20) + 16384 * 1200))
    sidecar = Sidecar()
    for second in range(5, 900, 10):
        slow, jobs = second > 700, []
        for number in range(jobs_a_tick):
            who = {"k8s.pod.name": f"task{second}x{number}", "k8s.job.name": f"task{second}x{number}"}
            jobs += [traces(who, span(1, second - 1, second, trace=1000 * second + 500 + number))]
            jobs += [logs(who, line("done", second)), metrics(who, "cpu", "gauge", [point(second, as_int=1)])]
        spans = [span(n + 1, second - 1, second - 0.99 + 0.6 * slow, trace=second) for n in range(20)]
        status = sidecar.at(second, *jobs, traces(pod("pay", int(slow)), *spans))
    assert [each.causes[0].instance for each in status.incidents] == ["pay-1"]
    assert bool(status.dropped) == (jobs_a_tick == 40)


def test_the_running_sidecar_says_partial_and_names_the_silent_services(tmp_path):
    def state():
        return json.loads(get(sidecar.web, "/healthz"))["state"]

    with serving(tmp_path) as sidecar:
        for second in range(5, STOP + 180, 10):
            sidecar.post(system(second, lost=lambda service, *_: second > STOP and service not in ("web", "mail")))  # noqa: B023
        eventually(lambda: state() == "partial")
        found = samples(sidecar.web, "firstfault_missing_since_time_seconds")
        assert {each.labels["service_name"] for each in found} == {"cart", "pay", "stock", "report"}
        eventually(lambda: "Hearing from 2 instances" in get(sidecar.web, "/"))
