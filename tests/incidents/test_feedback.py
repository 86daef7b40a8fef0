"""Feedback by API and command, and what the store makes of it."""

import json
import sqlite3
from contextlib import closing

import pytest

from firstfault.base.time import parse_time
from firstfault.incidents.feedback import Remark
from firstfault.incidents.labels import HEALTHY, UNSURE, Label
from firstfault.store import database, store
from running import get, lines, post, run
from stories import Sidecar
from telemetry import at, span, traces

JSON = {"Content_Type": "application/json"}


@pytest.fixture(scope="module")
def ended(fault, tmp_path_factory):
    """A sidecar whose one incident has ended, its address, and that incident."""
    sidecar = Sidecar(state_dir=tmp_path_factory.mktemp("state"), public_url="https://ff.example/incidents")
    (verdict,) = sidecar.play(fault[1]).incidents
    with sidecar.listening() as address:
        yield sidecar, address, verdict


def test_each_answer_of_the_command_replaces_the_label(ended, fault):
    sidecar, address, verdict = ended
    stretch, web = (
        (parse_time(verdict.started_at), parse_time(verdict.ended_at)),
        sidecar.live.status.frame.graph.instances[-1],
    )
    cases = {
        ("--right",): ("payment", fault[0], verdict.kind),
        ("--wrong", web.name, "--kind", "CPU"): ("web", web.name, "cpu"),
        ("--wrong", "Checkout"): ("checkout", "", ""),
        ("--wrong", "dns"): ("", "", UNSURE),
        ("--not-an-incident",): ("", "", HEALTHY),
    }
    for arguments, expected in cases.items():
        (receipt,) = lines("feedback", verdict.id, *arguments, "--url", address)
        assert receipt["saved"]
        assert sidecar.live.store.labels() == [Label(*stretch, *expected)]
    assert json.loads(get(address, f"/api/v1/incidents/{verdict.id}"))["feedback"]["answer"] == "not_an_incident"
    assert (
        "did you mean checkout?" in run("feedback", verdict.id, "--wrong", "chekout", "--url", address, status=2).stderr
    )
    assert "there is no incident 'x'" in run("feedback", "x", "--right", "--url", address, status=2).stderr
    assert "give one of" in run("feedback", verdict.id, "--right", "--not-an-incident", status=2).stderr


@pytest.mark.parametrize(("body", "headers", "status", "message"), [
    (b'{"answer": "wrong"}', JSON, 400, "say which instance"),
    (b'{"answer": "maybe"}', JSON, 400, "'maybe'"),
    (b'{"answer": "wrong", "service": "web"}', JSON, 400, "unknown field `service`"),
    (b'{"answer": "right", "kind": "gremlins"}', JSON, 400, "not a kind of fault"),
    (b'{"answer": "not_an_incident", "cause": "web"}', JSON, 400, "no cause"),
    (b'{"answer": "right", "cause": "\xff"}', JSON, 400, "UTF-8"),
    (b"answer=right", {}, 415, "Content-Type"),
    (b'{"answer": "right"}', JSON | {"Origin": "https://other.example"}, 403, "own page"),
    (b'{"answer": "right"}', JSON | {"Origin": "https://ff.example.other.example"}, 403, "own page"),
    (b'{"answer": "right"}', JSON | {"Origin": "http://127.0.0.1:1"}, 403, "own page"),
    (b'{"answer": "right"}', JSON | {"Origin": "null"}, 403, "own page"),
])  # fmt: skip
def test_what_is_refused_says_why_and_changes_nothing(ended, body, headers, status, message):
    sidecar, address, verdict = ended
    before = sidecar.live.store.labels()
    found, reply = post(address, f"/api/v1/incidents/{verdict.id}/feedback", body, **headers)
    assert found == status
    assert message in json.loads(reply)["error"]
    assert sidecar.live.store.labels() == before


def test_the_page_behind_a_proxy_is_known_by_public_url(ended):
    _, address, verdict = ended
    path = f"/api/v1/incidents/{verdict.id}/feedback"
    assert post(address, path, b'{"answer": "right"}', Origin="https://ff.example", **JSON)[0] == 200


@pytest.mark.parametrize("answer", [None, "right", "not_an_incident"])
def test_only_summaries_with_feedback_outlive_retention(answer, fault, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "KEPT_BEFORE", 100 * 10**9)
    sidecar = Sidecar(state_dir=tmp_path, retention="10m")
    (verdict,) = sidecar.play(fault[1], until=350).incidents
    if answer:  # It is given while the incident is open, and covers the rest of it too.
        sidecar.live.history.hear(verdict, Remark(answer), at(350))
    (verdict,) = sidecar.play(fault[1], 350).incidents
    for second in range(610, 5000, 40):
        sidecar.at(second, traces("other", span(second, second - 1, second)))
    sidecar.live.close()
    with closing(sqlite3.connect(tmp_path / database.FILE)) as db:
        old = [end for (end,) in db.execute("SELECT end FROM summaries WHERE end <= ?", [at(1000)])]
    first, last = parse_time(verdict.started_at) - store.KEPT_BEFORE, parse_time(verdict.ended_at) + store.KEPT_AFTER
    written = map(at, [*range(10, 601, 10), *range(620, 1000, 40)])
    assert old == [end for end in written if answer and first <= end <= last]

    book = Sidecar(5000, state_dir=tmp_path).live.history
    assert [each.answer for each in book.feedback.values()] == [answer] * bool(answer)
    assert book.dossier(verdict.id).timeline
