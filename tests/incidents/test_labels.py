"""Labels and times that do not fit the data are answered in words."""

import json
from datetime import UTC, datetime

import pytest

from firstfault import api
from firstfault.base.time import format_time
from firstfault.cli import reading
from firstfault.cli.fetching import Inputs
from firstfault.incidents.engine import Engine
from firstfault.incidents.labels import Label, checked
from firstfault.offline.evaluation import evaluate
from firstfault.settings import Settings
from telemetry import at, record

RANGE = "the data runs from 2026-01-01T03:00:10Z to 2026-01-01T03:07:00Z"
EXTREMES = ["9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+14:00", "2262-04-12T00:00:00Z", "1970-01-01T00:00:00Z"]
SEEN = {("Pay", "Pay-0"), ("pay", "pay-0"), ("payment", "payment-x2k4q"), ("cache-west-1", "w\u00e9st")}


@pytest.fixture(scope="module")
def folder(fault, tmp_path_factory):
    return record(tmp_path_factory.mktemp("fault"), [each for each in fault[1] if each.second <= 420])


@pytest.fixture(scope="module")
def summaries(folder):
    return api.read(folder)


@pytest.mark.parametrize(("typed", "spelled", "hint", "mistyped"), [
    (("PAYMENT", ""), ("payment", ""), None, False),
    (("", "Payment-X2K4Q"), ("", "payment-x2k4q"), None, False),
    (("", "We\u0301st"), ("", "w\u00e9st"), None, False),
    (("Pay", ""), ("Pay", ""), None, False),
    (("PAY", ""), ("PAY", ""), "Pay or pay", True),
    (("paymnet", ""), ("paymnet", ""), "payment", True),
    (("paymnet", "payment-x2k4q"), ("paymnet", "payment-x2k4q"), None, False),
    (("payment", "payment-x2k4z"), ("payment", "payment-x2k4z"), "payment-x2k4q", False),
    (("cache-west-2", ""), ("cache-west-2", ""), "cache-west-1", False),
    (("ledger", ""), ("ledger", ""), "", False),
])  # fmt: skip
def test_a_labels_names_are_checked_against_the_data(typed, spelled, hint, mistyped):
    found = checked(Label(0, 1, *typed, ""), SEEN)
    assert (found.label[2:4], found.mistyped) == (spelled, mistyped)
    assert (found.problem.partition("did you mean ")[2][:-1] if found.problem else None) == hint


def test_evaluate_scores_a_silent_pod_as_a_miss_and_leaves_out_what_it_cannot_score(fault, folder, tmp_path, capsys):
    rows = [
        (at(-900), at(-600), "payment", ""),
        (at(100), at(120), "payment", "payment-silent"),
        (at(130), at(140), "paymnet", ""),
        (at(240), at(360), "Payment", fault[0].upper()),
        (at(450), at(500), "payment", ""),
    ]
    text = [f"{format_time(start)},{format_time(end)},{service},{pod}" for start, end, service, pod in rows]
    text += [f"{time},{time},payment," for time in EXTREMES]
    (file := tmp_path / "labels.csv").write_text("\n".join(["start,end,service,instance", *text]))
    reading.evaluate([folder], file, Settings(), json=True)
    result = json.loads((output := capsys.readouterr()).out)
    assert [result[key] for key in ("faults", "top1", "named", "false_incidents")] == [2, 1, 1, 0]
    assert sorted(RANGE in each["note"] for each in result["unscored"]) == [False] + [True] * 6
    reading.evaluate([folder], file, Settings(), json=False)
    for shown in (output.err, capsys.readouterr().out):
        assert "Scored as a miss: the label at 2026-01-01T03:01:40Z names 'payment-silent', which is not in" in shown
        assert "Not scored: the label at 2026-01-01T03:02:10Z names 'paymnet'" in shown
        assert "did you mean payment?" in shown


def test_an_incident_during_a_label_that_is_not_scored_is_not_false(summaries, models):
    result = evaluate(summaries, Engine(Settings(), models), [Label(at(240), at(360), "paymnet", "", "")])
    assert (result.faults, result.false_incidents, len(result.unscored)) == (0, 0, 1)


def test_diagnose_gives_the_range_for_each_time_outside_it_and_answers_the_rest(fault, folder, capsys):
    reading.diagnose(Inputs([folder]), [*EXTREMES, format_time(at(240))], "1m", Settings(), json=True)
    *outside, inside = map(json.loads, capsys.readouterr().out.splitlines())
    times = ["9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z", *EXTREMES[2:]]
    assert [each["summary"] for each in outside] == [f"No data around {time}: {RANGE}" for time in times]
    assert inside["causes"][0]["instance"] == fault[0]


def test_an_endless_window_takes_all_the_data(fault, folder, capsys):
    reading.diagnose(Inputs([folder]), [format_time(at(240)), *EXTREMES], "9" * 400 + "d", Settings(), json=True)
    first, *others = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["causes"][0]["instance"], len(others)) == (fault[0], len(EXTREMES))


def test_the_api_gives_the_range_too(summaries):
    for time in (EXTREMES[0], datetime.min.replace(tzinfo=UTC)):
        assert api.diagnose(summaries, time).summary.endswith(RANGE)
    assert api.diagnose([], EXTREMES[0]).summary.endswith("there is no data at all")


def test_a_mute_may_last_from_the_first_time_to_the_last_and_one_for_nobody_is_warned_of(summaries):
    mutes = [{"service": "PAYMENT", "start": EXTREMES[1], "end": EXTREMES[0]}, {"service": "chekout"}]
    with pytest.warns(UserWarning, match="'chekout' matches nothing in the data; did you mean checkout") as caught:
        assert api.replay(summaries, Settings(mutes=mutes)) == []
    assert len(caught) == 1
