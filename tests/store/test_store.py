"""The store through stops, crashes, damage and a full disk. Run this file to write a store of the current format."""

import json
import resource
import shutil
import signal
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import crashes
import week
from firstfault.errors import InputError
from firstfault.incidents.feedback import Remark
from firstfault.store import store
from firstfault.store.database import FILE, FORMAT, MIGRATED, Database
from running import eventually, get, post, serving, total
from stories import Sidecar, failing_cart
from telemetry import assert_same, at

STORED = Path(__file__).parent / "stored" / f"format-{FORMAT}.sqlite"


def make_store(folder):
    with closing((sidecar := Sidecar(state_dir=folder)).live) as live:
        (verdict,) = failing_cart(sidecar, 0, 220).incidents
        live.history.hear(verdict, Remark("right"), at(220))
        live.drain()


def summaries(folder):
    with closing(store.Store(folder, writer=False)) as opened:
        return list(opened.summaries(lambda _: None))


@pytest.mark.parametrize("version", [*MIGRATED, FORMAT])
def test_a_store_of_each_released_format_opens_whole(version, tmp_path):
    shutil.copy(STORED.with_name(f"format-{version}.sqlite"), tmp_path / FILE)
    sidecar = Sidecar(220, state_dir=tmp_path)
    (before,) = sidecar.live.status.open
    status = failing_cart(sidecar, 220, 300)
    (after,) = status.incidents
    assert (after.id, after.ended_at, status.frame.graph.end) == (before.verdict.id, None, at(280))
    assert "usual 0%)" in after.causes[0].evidence[0].text
    assert sidecar.live.history.dossier(after.id).charts
    assert [label.instance for label in sidecar.live.store.labels()] == ["cart"]
    assert [each.end for each in summaries(tmp_path)] == [at(second) for second in range(10, 290, 10)]


def test_a_store_from_a_later_release_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(InputError, match="has format 99"):
        Sidecar(state_dir=tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


def _flip_a_bit_of_the_baseline(path):
    with closing(sqlite3.connect(path)) as db, db:
        (data,) = db.execute("SELECT data FROM baselines").fetchone()
        db.execute("UPDATE baselines SET data = ?", [data[:-20] + bytes([data[-20] ^ 1]) + data[-19:]])


def _overwrite_the_summaries(path):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'summaries'").fetchone()
    with path.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xaa" * 4096)


@pytest.mark.parametrize(("damage", "salvaged"), [
    (lambda path: path.write_bytes(b"garbage" * 1000), False),
    (lambda path: path.write_bytes(path.read_bytes()[:6000]), False),
    (_flip_a_bit_of_the_baseline, True),
    (_overwrite_the_summaries, True),
], ids=["garbage", "cut short", "a bit", "a page"])  # fmt: skip
def test_a_damaged_store_is_set_aside_and_what_can_be_read_is_kept(damage, salvaged, tmp_path, caplog):
    (tmp_path / f"{FILE}.damaged-1").write_text("an earlier one")
    damage(Path(shutil.copy(STORED, tmp_path / FILE)))
    damaged = (tmp_path / FILE).read_bytes()
    with closing((sidecar := Sidecar(state_dir=tmp_path)).live) as live:
        assert f"set aside as {tmp_path / FILE}.damaged-2" in caplog.text
        assert [each.answer for each in live.history.feedback.values()] == ["right"] * salvaged
        assert [bool(each.ended_at) for each in live.status.incidents] == [True] * salvaged
        assert failing_cart(sidecar, 0, 50).saving
    assert (tmp_path / f"{FILE}.damaged-2").read_bytes() == damaged
    assert (tmp_path / f"{FILE}.damaged-1").read_text() == "an earlier one"


def test_sigterm_keeps_every_record_that_was_acknowledged(fault, tmp_path):
    exports = [each for each in fault[1] if each.second <= 60]
    with serving(tmp_path, "--state-dir", tmp_path) as running:
        running.send(exports)
        running.process.send_signal(signal.SIGTERM)
        assert running.process.wait(60) == 0
    for sidecar, sent in ((Sidecar(60, state_dir=tmp_path), []), (Sidecar(state_dir=tmp_path / "whole"), exports)):
        sidecar.play(sent)
        assert sidecar.at(600).dropped == {}
    kept, whole = ({tick.end: tick for tick in summaries(folder)} for folder in (tmp_path, tmp_path / "whole"))
    assert len(whole) == 6
    assert_same(kept.values(), whole.values())


def test_without_a_store_sigterm_scores_what_has_arrived(fault, tmp_path):
    with serving(tmp_path) as sidecar:
        sidecar.send(each for each in fault[1] if each.second <= 330)
        sidecar.process.send_signal(signal.SIGTERM)
        assert sidecar.process.wait(60) == 0
    assert "opened: " in sidecar.log.read_text()


def test_a_disk_that_takes_no_more_stops_saving_and_not_diagnosing(fault, tmp_path):
    def health():
        return json.loads(get(sidecar.web, "/healthz"))

    def allow(size):
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with serving(tmp_path, "--state-dir", tmp_path) as sidecar:
        allow(4000)
        sidecar.send(each for each in fault[1] if each.second <= 350)
        (incident,) = eventually(sidecar.incidents)
        assert incident["causes"][0]["instance"] == fault[0]
        assert (health()["saving"], bool(health()["store_error"])) == (False, True)
        assert total(sidecar.web, "firstfault_failed_saves_total") > 0
        assert "Not saving" in get(sidecar.web, "/")
        path = f"/api/v1/incidents/{incident['id']}/feedback"
        assert post(sidecar.web, path, b'{"answer": "right"}', Content_Type="application/json")[0] == 503
        allow(resource.RLIM_INFINITY)
        sidecar.send(each for each in fault[1] if 350 < each.second <= 380)
        eventually(lambda: health()["saving"])
    assert sidecar.log.read_text().count("Cannot save") == 1
    assert [each.verdict.id for each in Sidecar(state_dir=tmp_path).live.status.open] == [incident["id"]]


def test_an_open_incident_outlives_a_restart_after_the_only_save_that_worked(tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with closing((sidecar := Sidecar(state_dir=tmp_path)).live):
        with monkeypatch.context() as patch:
            patch.setattr(Database, "writing", full)
            (before,) = failing_cart(sidecar, 0, 220).incidents
        failing_cart(sidecar, 220, 230)
    assert len(summaries(tmp_path)) == 1
    (after,) = failing_cart(Sidecar(230, state_dir=tmp_path), 230, 300).incidents
    assert (after.id, after.ended_at) == (before.id, None)


@pytest.mark.parametrize("afterwards", [lambda _: None, Path.mkdir, lambda folder: make_store(folder)])
def test_saving_resumes_with_nothing_lost_when_the_folder_is_deleted_or_made_anew(afterwards, tmp_path):
    with closing((sidecar := Sidecar(state_dir=(folder := tmp_path / "state"))).live):
        (before,) = failing_cart(sidecar, 0, 220).incidents
        shutil.rmtree(folder)
        afterwards(folder)
        assert failing_cart(sidecar, 220, 260).saving
        with pytest.raises(InputError, match="another firstfault"):
            Sidecar(state_dir=folder)
    assert len(summaries(folder)) == 24
    assert [each.verdict.id for each in Sidecar(state_dir=folder).live.status.open] == [before.id]


def test_kills_at_random_moments_lose_nothing(tmp_path):
    found = crashes.run(tmp_path, kills=3, faults=1, seed=1)
    assert found["incidents"] == 1
    assert found["feedback acknowledged"]
    assert [name for name, count in found.items() if count and name.endswith(("lost", "warm-ups"))] == []


def test_days_of_churn_leave_the_store_flat(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_LISTED", 1)
    sizes = [
        (size, len(status.frame.graph.instances))
        for _, size, status in week.days(tmp_path, 4, minutes=3, retention="1h")
    ]
    assert sizes[3][0] <= 1.15 * sizes[1][0]
    assert sizes[3][1] == sizes[1][1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_store(Path(scratch))
        shutil.copy(Path(scratch) / FILE, STORED)
