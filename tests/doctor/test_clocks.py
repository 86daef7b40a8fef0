"""`doctor` names a wrong clock, and nothing that only looks like one."""

import json
import random

import pytest

from firstfault.cli import reading
from firstfault.settings import Settings
from stories import Sidecar, calls
from telemetry import CLIENT, as_json, line, logs, metrics, point, span, traces, write

SIGNALS = ["traces", "logs", "metrics"]
OTHERS = ["web", "stock", "mail"]


def sent(who, signal, seconds=range(1000, 1600, 15), ahead=0, delay=0):
    """For each request, when it arrives, who sent it, and the request. Metrics come in three types."""
    for second in seconds:
        time, name = second + ahead, {"service.name": who, "k8s.pod.name": who}
        if signal == "metrics":
            types = {"gauge": {"as_int": 1}, "sum": {"as_int": second}, "histogram": {"count": second, "sum": 1}}
            request = signal, b"".join(metrics(name, k, k, [point(time, **more)])[1] for k, more in types.items())
        elif signal == "logs":
            request = logs(name, line("working", time))
        else:
            request = traces(name, span(1, time - 1, time, trace=int.from_bytes(who.encode()) + second))
        yield second + delay, who, request


def system(signal, *more, **how):
    return sorted([*(each for who in OTHERS for each in sent(who, signal, **how)), *more], key=lambda each: each[0])


@pytest.fixture
def doctor(tmp_path, capsys):
    def examine(requests=()):
        reading.doctor([write(tmp_path, requests)], Settings(), json=True)
        return json.loads(capsys.readouterr().out)

    return examine


def live(arrivals):
    sidecar = Sidecar()
    for second in sorted({each[0] for each in arrivals})[-30:]:
        sidecar.at(second, *(request for arrival, _, request in arrivals if arrival == second))
    return sidecar.live.examine().skews


def recorded(doctor, arrivals):
    return doctor([request for *_, request in arrivals])["skews"]


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("how", [
    {"seconds": range(1570, 1600, 5)},
    {"seconds": range(1000, 1030, 5)},
    {"seconds": range(1000, 1600, 110)},
    {"delay": 170, "seconds": range(900, 1420, 15)},
], ids=["starts late", "stops early", "reports rarely", "is delayed"])  # fmt: skip
def test_an_instance_with_a_right_clock_is_not_named(how, signal, doctor):
    arrivals = system(signal, *sent("cart", signal, **how))
    assert (recorded(doctor, arrivals), live(arrivals)) == ({}, {})


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_latecomer_among_instances_that_report_once_a_minute_is_not_named(signal, doctor):
    arrivals = system(signal, *sent("cart", signal, range(2700, 3000, 60)), seconds=range(1000, 3000, 60))
    assert (recorded(doctor, arrivals), live(arrivals)) == ({}, {})


@pytest.mark.parametrize("delay", [45, 170])
def test_spans_behind_tail_sampling_are_no_skew_even_beside_some_that_bypass_it(delay, doctor):
    prompt = [*sent("cart", "traces"), *system("logs"), *sent("cart", "logs")]
    arrivals = system("traces", *prompt, delay=delay, seconds=range(800, 1600 - delay, 15))
    assert (recorded(doctor, arrivals), live(arrivals)) == ({}, {})


def test_one_signal_that_is_long_delayed_is_no_skew_if_another_is_on_time(doctor):
    arrivals = system("logs", *system("metrics"), *sent("cart", "logs", ahead=-600), *sent("cart", "metrics"))
    assert (recorded(doctor, arrivals), live(arrivals)) == ({}, {})


def test_a_stale_gauge_is_no_skew(doctor):
    stale = [(second, *next(sent("cart", "metrics", [700]))[1:]) for second in range(1000, 1600, 15)]
    arrivals = system("metrics", *stale)
    assert (recorded(doctor, arrivals), live(arrivals)) == ({}, {})


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("layout", ["a file for each pod", "one pod after another", "shuffled"])
def test_the_layout_of_a_recording_is_no_skew(layout, signal, doctor, tmp_path):
    arrivals = system(signal, *sent("cart", signal, range(1560, 1600, 2)), *sent("job", signal, range(1000, 1040, 2)))
    if layout == "a file for each pod":
        for who in (*OTHERS, "cart", "job"):
            (tmp_path / who).write_bytes(b"\n".join(as_json(*each[2]) for each in arrivals if each[1] == who))
        arrivals = []
    elif layout == "shuffled":
        random.Random(0).shuffle(arrivals)
    else:
        arrivals.sort(key=lambda each: each[1])
    assert recorded(doctor, arrivals) == {}


@pytest.mark.parametrize(("ahead", "signals", "every"), [
    (90, ["logs"], 15), (-100, ["logs", "metrics"], 15), (-300, ["traces"], 3), (3000, ["metrics"], 60),
], ids=["a little ahead", "a little behind in two signals", "the busiest sender", "a rare sender"])  # fmt: skip
def test_a_wrong_clock_is_named_with_no_transform(ahead, signals, every, doctor):
    both = [system(signal, *sent("cart", signal, range(1000, 1600, every), ahead)) for signal in signals]
    arrivals = [each for part in both for each in part]
    report, expected = doctor([each[2] for each in arrivals]), {"cart": pytest.approx(ahead, abs=15)}
    assert (report["skews"], live(arrivals)) == (expected, expected)
    assert [advice["paste"] for advice in report["advice"] if "Clocks" in advice["text"]] == [""]


def test_the_transform_shifts_only_the_clock_that_calls_prove_wrong(doctor):
    report = doctor([*calls(1, 50, ahead=3), *(each[2] for each in system("logs", *sent("job", "logs", ahead=300)))])
    (paste,) = (advice["paste"] for advice in report["advice"] if "Clocks" in advice["text"])
    assert (sorted(report["skews"]), '"cart"' in paste, "job" in paste) == (["cart", "job"], True, False)


def test_calls_clear_an_instance_whose_spans_are_long_delayed(doctor):
    arrivals = [
        (first / 10 + 300 * (number == 1), request)
        for first in range(1, 9000, 150)
        for number, request in enumerate(calls(first, 3))
    ]
    assert doctor([request for _, request in sorted(arrivals, key=lambda each: each[0])])["skews"] == {}


@pytest.mark.parametrize("why", ["the caller gave up", "the work waited in a queue"])
def test_an_answer_after_its_call_is_not_always_a_skew(why, doctor):
    kinds, asked, answered = ({"kind": CLIENT, "error": True}, {}) if "gave up" in why else ({"kind": 0},) * 2, [], []
    for trace in range(1, 100):
        wait = 2 if "gave up" in why else 1 + trace % 10
        asked.append(span(1, trace, trace + 1, trace=trace, **kinds[0]))
        answered.append(span(2, trace + wait, trace + wait + 0.5, 1, trace=trace, **kinds[1]))
    assert doctor([traces("web", *asked), traces("cart", *answered)])["skews"] == {}
