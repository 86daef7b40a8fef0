"""What `doctor` finds, and that its advice can be pasted."""

import json

import pytest

from firstfault.cli import reading
from firstfault.conventions.records import read
from firstfault.doctor import parentage
from firstfault.otlp.request import decode
from firstfault.settings import Settings
from running import lines, run
from stories import Sidecar, calls
from telemetry import CLIENT, line, logs, metrics, point, span, traces, write


def test_it_names_who_lacks_what_the_share_joined_and_the_skewed_clock(tmp_path):
    folder = write(tmp_path, [*calls(1, 200, ahead=-2.5, lost=2), logs("cart", line("loaded cart", 5))])
    (report,) = lines("doctor", folder)
    assert report["lacking"] == {
        "traces": [],
        "logs": ["stock", "web"],
        "resources": ["cart", "stock", "web"],
        "traced logs": ["cart"],
    }
    assert report["joined"] == pytest.approx(600 / 700, abs=1e-4)
    assert report["skews"] == {"cart": pytest.approx(-2.5, abs=0.002)}
    assert all(advice["paste"] for advice in report["advice"])
    text = run("doctor", folder).stdout
    for expected in (
        "their parent: 85.7%",
        "parent in cart (75%)",
        "cart (2.5 s behind)",
        "\nreceivers:\n  file_log:\n",
    ):
        assert expected in text


def test_sound_tracing_gets_no_advice_on_it(recording):
    (report,) = lines("doctor", recording)
    assert report["joined"] > 0.99
    assert (report["skews"], [each for each in report["advice"] if "parent" in each["text"]]) == ({}, [])


def test_a_bounded_sample_keeps_traces_whole(monkeypatch):
    monkeypatch.setattr(parentage, "MAX_SPANS", 1000)
    sample = parentage.Parentage()
    for first in range(1, 4000, 200):
        for request in calls(first, 200, ahead=120):
            sample.add(*read([decode(*request)]))
    found = sample.examine()
    assert 200 < found.sampled.total() == found.joined.total() <= 1000
    assert {instance.name: round(skew) for instance, skew in found.skews.items()} == {"cart": 120}


def test_a_live_sidecar_waits_for_parents_and_forgets_a_clock_that_was_mended():
    sidecar, held = Sidecar(), []
    for second in range(10, 600, 10):
        web, *others = calls(10 * second - 99, 100, ahead=0.4 * (second < 200))
        sidecar.at(second, *others, *held)  # The callers' spans come ten seconds after the rest.
        held = [web]
        if second in (190, 590):
            report = sidecar.live.examine()
            assert (report.joined, list(report.skews)) == (1, ["cart"] * (second == 190))


@pytest.mark.parametrize("ahead", [300, -200, 0])
@pytest.mark.parametrize("signal", ["traces", "logs", "metrics"])
def test_a_clock_that_is_minutes_off_is_named_without_any_calls(signal, ahead, tmp_path, capsys):
    sidecar, requests = Sidecar(), []
    for second in range(1000, 1400, 15):
        for number, who in enumerate(["web", "cart", "stock", "mail"]):
            time, name = second + ahead * (who == "cart"), {"service.name": who, "k8s.pod.name": who}
            choices = {
                "traces": traces(name, span(1, time - 1, time, trace=second + number)),
                "logs": logs(name, line("working", time)),
                "metrics": metrics(name, "load", "gauge", [point(time, as_int=1)]),
            }
            requests.append(choices[signal])
        sidecar.at(second, *requests[-4:])
    reading.doctor([write(tmp_path, requests)], Settings(), json=True)
    for skews in (sidecar.live.examine().skews, json.loads(capsys.readouterr().out)["skews"]):
        assert skews == ({"cart": pytest.approx(ahead, rel=0.35)} if ahead else {})


def test_services_on_one_host_are_told_apart_in_its_calls(tmp_path):
    web, cart = ({"service.name": name, "host.name": "vm"} for name in ("web", "cart"))
    folder = write(tmp_path, [traces(web, span(1, 1, 4, kind=CLIENT)), traces(cart, span(2, 2, 3, parent=1))])
    assert "web (vm) → cart (vm) (1)" in run("doctor", folder).stdout


def test_it_lists_what_each_metric_is_taken_for_and_its_advice_declares_one(tmp_path):
    names = ("process.memory.usage", "worker_cpu_percent", "orders_waiting", "app_build_info")
    (folder := tmp_path / "recording").mkdir()
    write(folder, [metrics("web", name, "gauge", [point(1, as_int=1)]) for name in names])
    (report,) = lines("doctor", folder)
    assert [tuple(each.values()) for each in report["metrics"]] == [
        ("app_build_info", "ignored", []),
        ("orders_waiting", "unknown", ["other_metric"]),
        ("process.memory.usage", "listed", ["memory"]),
        ("worker_cpu_percent", "guessed", ["cpu"]),
    ]
    (settings := tmp_path / "settings.yaml").write_text(report["advice"][-1]["paste"])
    assert (
        "Metrics\n  memory: orders_waiting, process.memory.usage\n  cpu, by a guess: worker_cpu_percent\n"
        "  not watched: app_build_info\n"
    ) in run("doctor", folder, "--config", settings).stdout
