"""The commands, as users call them."""

import subprocess
import sys

import pytest

from firstfault.base.time import format_time
from firstfault.incidents.labels import read_labels
from running import lines, run


def test_the_demo_names_its_fault_in_real_units_and_never_imports_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "firstfault", "demo"], capture_output=True, text=True, check=True
    )
    assert "Likely cause: payment (1 of 4 instances), memory" in done.stdout
    assert "GiB (usual" in done.stdout
    assert "OutOfMemoryError" in done.stdout
    assert "Models run on " in done.stderr
    assert "| onnxruntime" in done.stderr
    assert "torch" not in done.stderr


def test_diagnose_answers_in_the_order_asked(story, recording):
    (label,) = story[0].labels
    fault, quiet = lines("diagnose", recording, "--at", format_time(label.start), "--at", "2026-01-01T04:00:00+01:00")
    assert (fault["causes"][0]["instance"], fault["kind"], len(fault["causes"])) == (label.instance, "memory", 5)
    assert quiet["kind"] == "unknown"
    (early,) = lines("diagnose", recording, "--at", format_time(label.start - 60 * 10**9), "--window", "50s")
    assert early["kind"] == "unknown"


def test_evaluate_counts_hits_misses_and_false_incidents(story, recording, tmp_path):
    (label,) = story[0].labels
    start, end = format_time(label.start), format_time(label.end)
    cases = {
        f"{start},{end},payment,{label.instance},memory": (1, 1, 1, 0),
        f"{start},{end},cart,,memory": (0, 1, 0, 0),
        "2026-01-01T03:01:00Z,2026-01-01T03:02:00Z,none,,cpu": (0, 0, 0, 1),
    }
    for row, expected in cases.items():
        (tmp_path / "labels.csv").write_text(f"start,end,service,instance,kind\n{row}\n")
        (result,) = lines("evaluate", recording, "--labels", tmp_path / "labels.csv")
        assert (result["top1"], result["caught"], result["named"], result["false_incidents"]) == expected


@pytest.mark.parametrize(("arguments", "message"), [
    (["replay", "no-such-folder"], "no-such-folder does not exist"),
    (["diagnose", ".", "--at", "3am"], "'3am' is not an RFC 3339 time"),
    (["diagnose", ".", "--at", "2026-01-01T03:00:00Z", "--window", "long"], "--window: 'long' is not a duration"),
    (["serve", "--web", "nowhere"], "--web: 'nowhere' is not HOST:PORT"),
    (["replay", ".", "--report", "nowhere/report.html"], "there is no folder nowhere"),
    (["doctor"], "either a recording or --url"),
])  # fmt: skip
def test_mistakes_get_a_message_and_no_traceback(arguments, message):
    done = run(*arguments, status=2)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""


def test_train_ticket(data):
    recording, labels = data / "otlp/trainticket", read_labels(data / "otlp/trainticket-labels.csv")
    culprits = [label.instance for label in labels]
    answers = lines("diagnose", recording, *(f"--at={format_time(label.start)}" for label in labels))
    assert [answer["causes"][0]["instance"] for answer in answers] == culprits
    (result,) = lines("evaluate", recording, "--labels", data / "otlp/trainticket-labels.csv")
    replayed = {incident["id"]: incident["causes"][0]["instance"] for incident in lines("replay", recording)}
    assert [replayed[outcome["incident"]] for outcome in result["outcomes"]] == culprits


def test_real_sdk_captures_are_read_whole(data):
    (report,) = lines("doctor", data / "otlp/captures")
    assert (report["spans"], report["points"], report["dropped"]) == (64_151, 208_352, {})
    service = {each["instance"]: each["service"] for each in report["instances"]}
    assert {(service[edge["caller"]], service[edge["callee"]]) for edge in report["edges"]} >= {
        ("loadgenerator", "frontend-proxy"),
        ("frontend-proxy", "frontend"),
        ("frontend", "checkoutservice"),
        ("frontend", "cartservice"),
        ("recommendationservice", "productcatalogservice"),
    }
    assert lines("replay", data / "otlp/captures") == []
