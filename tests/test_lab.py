"""The lab's plans, its rule for hurt users and its scorer. None of this starts the lab."""

import json
import math
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from benchmarks.lab import harmless, live, plan, score
from benchmarks.lab.hurt import Experience, Visit
from benchmarks.lab.kinds import KINDS, REPLICAS
from benchmarks.lab.truth import Truth, stamp


def test_a_seed_fixes_the_plan():
    assert plan.faults(1) == plan.faults(1) != plan.faults(2)
    assert plan.quiet(1) == plan.quiet(1) != plan.quiet(2)


@pytest.mark.parametrize("count", [None, 30, 60])
def test_every_kind_comes_and_none_is_favoured(count):
    steps = plan.faults(3, count).steps
    counts = Counter(step.kind for step in steps)
    assert len(steps) == (count or len(KINDS))
    assert set(counts) == set(KINDS)
    assert max(counts.values()) - min(counts.values()) <= 1
    for step in steps:
        kind = KINDS[step.kind]
        assert step.service in kind.targets
        assert step.replica < REPLICAS.get(step.service, 1)
        assert kind.sizes[0] <= step.size <= kind.sizes[1]


def test_a_count_too_small_for_every_kind_is_refused():
    with pytest.raises(ValueError, match=f"{len(KINDS)} or more"):
        plan.faults(1, 5)


def test_the_quiet_plan_is_an_hour_with_every_harmless_event_and_no_fault():
    quiet = plan.quiet(1)
    assert quiet.quiet + sum(step.seconds + quiet.gap for step in quiet.steps) == 3600
    assert {step.kind for step in quiet.steps} - {"nothing"} == set(plan.HARMLESS) == set(harmless.EVENTS)


def test_the_docs_list_every_kind():
    page = (Path(__file__).parent.parent / "docs" / "lab.md").read_text()
    assert [name for name in (*KINDS, *plan.HARMLESS) if f"| `{name}` |" not in page] == []


def browsing(start, count, status=200, seconds=0.02):
    return [Visit(start + number / count * 60, "GET /", status, seconds) for number in range(count)]


@pytest.mark.parametrize(
    ("good", "count", "status", "seconds", "hurt"),
    [
        (95, 5, 502, 0.02, True),
        (95, 5, 0, 20, True),
        (95, 5, 401, 0.02, True),
        (95, 5, 200, 0.3, True),
        (95, 4, 502, 0.02, False),
        (995, 5, 502, 0.02, False),
        (50, 50, 404, 0.02, False),
        (0, 100, 200, 0.2, False),
    ],
)
def test_users_are_hurt_by_enough_failed_or_slow_requests(good, count, status, seconds, hurt):
    visits = browsing(0, 100) + browsing(100, good) + browsing(100, count, status, seconds)
    assert Experience(visits, {}, quiet_until=60).hurt(100, 160) == ["GET /"] * hurt


def test_failures_at_their_usual_share_hurt_nobody():
    visits = [visit for start in (0, 100) for visit in browsing(start, 90) + browsing(start, 10, 500)]
    assert Experience(visits, {}, quiet_until=60).hurt(100, 160) == []


@pytest.mark.parametrize(("delay", "hurt"), [(2, []), (30, ["shipments"]), (None, ["shipments"])])
def test_orders_that_ship_late_or_never_hurt(delay, hurt):
    visits = [Visit(100 + number, "POST /checkout", 201, 0.1, f"order-{number}") for number in range(10)]
    shipped = {visit.order: visit.start + delay for visit in visits if delay}
    assert Experience(visits, shipped, quiet_until=60).hurt(100, 160) == hurt


def test_labels_and_truth_are_written_from_logs_that_are_still_growing(tmp_path):
    rows = [f"{at},GET /,{502 if 100 <= at < 164 else 200},0.02,\n" for at in range(200)]
    (tmp_path / "visits.csv").write_text("".join(rows) + "200,GET")
    (tmp_path / "shipped.csv").touch()
    truth, step = Truth(tmp_path, {"seed": 1}, quiet_until=60), plan.Step("exception", 60, "catalog", 1, 0.5)
    truth.label(step, "catalog-2", 100, 160)
    truth.add_fault(step, "catalog-2", 100, 160)
    assert (tmp_path / "labels.csv").read_text().splitlines() == [
        "start,end,service,instance,kind",
        "1970-01-01T00:01:40.000Z,1970-01-01T00:02:40.000Z,catalog,catalog-2,exception",
    ]
    [written] = json.loads((tmp_path / "truth.json").read_text())["faults"]
    assert (written["hurt"], written["fact"], written["seconds_to_recover"]) == (True, "KeyError", 3)


def fault(start=1000, instance="catalog-2"):
    times = {"start": stamp(start), "end": stamp(start + 60)}
    return {**times, "kind": "exception", "service": "catalog", "instance": instance, "hurt": True, "fact": "KeyError"}


def verdict(instance="catalog-2", text="", **fields):
    cause = {"service": instance.split("-")[0], "instance": instance, "evidence": [{"text": text}]}
    return {"id": "a", "kind": "error", "summary": "Failing", "causes": [cause], **fields}


def matched(faults, *incidents):
    return score.match({"faults": faults, "until": stamp(5000)}, list(incidents))


@pytest.mark.parametrize(("at", "caught"), [(909, False), (910, True), (1120, True), (1121, False)])
def test_an_incident_catches_a_fault_only_within_its_window(at, caught):
    [outcome], others = matched([fault()], [(at, verdict())])
    assert (outcome.named, len(others)) == (caught, not caught)


def test_only_the_first_incident_counts_and_for_one_fault():
    [outcome], others = matched([fault()], [(1030, verdict())], [(1010, verdict("orders-1"))])
    assert (outcome.named, len(others)) == (False, 1)
    outcomes, _ = matched([fault(), fault(1135)], [(1050, verdict())])
    assert [outcome.named for outcome in outcomes] == [True, False]


def test_incidents_beyond_a_partial_truth_are_left_out():
    assert matched([], [(5001, verdict())]) == ([], [])


@pytest.mark.parametrize(
    ("label", "answer", "named"),
    [
        ("catalog-2", verdict("catalog-1"), False),
        ("", verdict("catalog-1"), True),
        ("", verdict("orders-1"), False),
        ("", verdict(kind="unknown"), False),
        ("", verdict(causes=[]), False),
    ],
)
def test_what_names_a_fault(label, answer, named):
    assert score.Outcome(fault(instance=label), [(1010, answer)]).named == named


def test_a_fact_counts_only_in_the_account_of_a_right_first_cause():
    def explained(answer):
        return score.Outcome(fault(), [(1010, answer)]).explained

    assert explained(verdict(text="KeyError: 'currency'"))
    assert explained(verdict(a_later_field={"type": "KeyError"}))
    assert not explained(verdict("orders-1", "KeyError"))
    assert not explained(verdict(causes=verdict()["causes"] + verdict("orders-1", "KeyError")["causes"]))


def test_no_fact_is_in_a_verdict_that_says_nothing():
    text = "Likely cause: catalog, orders, fulfilment, postgresql, redis. Requests are slow, and have changed."
    assert [name for name, kind in KINDS.items() if re.search(kind.fact, text, re.IGNORECASE)] == []


def test_live_time_runs_until_the_name_is_right_and_stays_right(tmp_path):
    log = live.Log(tmp_path / live.LOG)
    wrong, right, worse = verdict("orders-1"), verdict(severity="warning"), verdict(severity="critical")
    for at, answer in enumerate([right, wrong, wrong, right, right, worse], start=1010):
        log.note([answer], at)
    [incident] = score.watched(tmp_path)
    assert [at for at, _ in incident] == [1010, 1011, 1013, 1015]
    assert score.Outcome(fault(), incident).seconds_to_name == 13
    assert score.Outcome(fault(), incident).critical
    assert score.Outcome(fault(), incident[:2]).seconds_to_name == math.inf


def test_replay_leaves_out_signals_and_the_report_adds_up(tmp_path):
    answers = [
        verdict(text="KeyError", severity="critical", detected_at=stamp(1020)),
        verdict(severity="warning", detected_at=stamp(3000)),
    ]
    command = tmp_path / "firstfault"
    command.write_text(
        f"#!{sys.executable}\nimport sys\n"
        f"assert sys.argv[1:] == ['replay', {str(tmp_path / 'telemetry' / 'metrics.jsonl')!r}, '--json']\n"
        f"print(*{list(map(json.dumps, answers))!r}, sep='\\n')\n"
    )
    command.chmod(0o755)
    incidents = score.replayed(tmp_path, str(command), without=["traces", "logs"])
    assert {
        "| 00:16:40 | exception | catalog-2 | yes | yes | catalog-2 | yes | critical | 20 | yes |",
        "Caught and named: 1 of 2",
        "Hurt users and critical: 1 of 2",
        "Named with the explaining fact: 1 of 1",
        "Other incidents: 0 critical, 1 warnings, 0 without a severity",
    } <= set(score.report(*matched([fault(), fault(2000)], *incidents)))
