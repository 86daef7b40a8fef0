"""Stores that earlier releases wrote open whole, and lose only what should never have been kept.

Release 0.1.0 wrote both stores of format 4: one from `test_store.make_store`, and one from the first 220 s of
`Planter(4, all_fields=False)`, with feedback and a delivery.
"""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from firstfault.baseline.history import SUM, History, N
from firstfault.errors import InputError
from firstfault.store import database
from firstfault.store.database import FILE, FORMAT, TABLES
from firstfault.store.migration import baselines
from firstfault.store.migration.texts import Rewrite
from firstfault.store.store import Store
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel
from planting import Planter, stored
from stories import Sidecar, failing_cart
from telemetry import line, logs, pairs, span, traces

LEAKY = Path(__file__).parent / "stored" / "format-4-secrets.sqlite"


@pytest.fixture
def planted(tmp_path):
    """What was planted in the store that is now in `tmp_path`, and the requests that follow on from it."""
    shutil.copy(LEAKY, tmp_path / FILE)
    planter = Planter(4, all_fields=False)
    later = [(second, sent) for second, sent in planter.requests() if second > 220]
    assert len(planter.leaked(stored(tmp_path))) > 80
    return planter, later


def sizes(folder):
    with closing(sqlite3.connect(folder / FILE)) as db:
        counts = {table: db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in TABLES}
        return db.execute("PRAGMA user_version").fetchone()[0], counts


def test_every_row_is_kept_and_masked_and_the_incident_goes_on(planted, tmp_path):
    (planter, later), (_, before) = planted, sizes(tmp_path)
    assert all(before.values())
    with closing((sidecar := Sidecar(220, state_dir=tmp_path)).live) as live:
        assert sizes(tmp_path) == (FORMAT, before)
        assert planter.leaked(stored(tmp_path)) == []
        (old,) = live.status.incidents
        assert "(usual 0%)" in str(old)
        assert live.store.deliveries("slack") == {old.id: f"{old.causes[0].instance} {old.kind}"}
        assert live.history.feedback[old.id].instance == old.causes[0].instance
        for second, sent in later:
            status = sidecar.at(second, *sent)
        assert [(each.id, each.ended_at, each.causes[0].service) for each in status.incidents] == [
            (old.id, None, "cart")
        ]
        assert status.incidents[0].causes[0].instance == old.causes[0].instance


def test_a_reader_gets_the_masked_summaries_and_leaves_the_file_alone(planted, tmp_path):
    with closing(Store(tmp_path, writer=False)) as store:
        summaries = [each.state() for each in store.summaries(lambda _: None)]
        assert (len(summaries), len(store.labels())) == (sizes(tmp_path)[1]["summaries"], 1)
    assert planted[0].leaked(repr(summaries)) == []
    assert (tmp_path / FILE).read_bytes() == LEAKY.read_bytes()


def test_a_migration_that_cannot_finish_changes_nothing(planted, tmp_path, monkeypatch):
    def fill(db, table, row):
        db.execute("PRAGMA max_page_count = 1")
        insert(db, table, row)

    insert = database.insert
    monkeypatch.setattr(database, "insert", fill)
    with pytest.raises(InputError, match="disk is full"):
        Sidecar(state_dir=tmp_path)
    assert (tmp_path / FILE).read_bytes() == LEAKY.read_bytes()
    assert not (tmp_path / f"{FILE}.new").exists()


def test_what_is_salvaged_from_a_damaged_old_store_is_masked(planted, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db, db:
        db.execute("UPDATE baselines SET data = x'00'")
    with closing(Sidecar(state_dir=tmp_path).live) as live:
        assert len(live.status.incidents) == 1
    (tmp_path / f"{FILE}.damaged-1").unlink()
    assert planted[0].leaked(stored(tmp_path)) == []


@pytest.mark.parametrize("text", [False, True])
def test_changing_log_text_takes_the_text_out_and_raises_nothing(text, tmp_path):
    for after, until, log_text in ((0, 220, not text), (220, 300, text)):
        with closing((sidecar := Sidecar(after, state_dir=tmp_path, log_text=log_text)).live):
            status = failing_cart(sidecar, after, until)
        assert ("out of carts" in stored(tmp_path)) == log_text
        assert len(status.incidents) == 1


def test_turning_log_text_off_takes_out_the_messages_of_exceptions(tmp_path):
    thrown = [{"attributes": pairs({"exception.type": "KeyError", "exception.message": "the shelf is bare"})}]
    with closing((sidecar := Sidecar(state_dir=tmp_path)).live):
        for second in range(5, 230, 10):
            more = {"error": True, "events": thrown} if second > 150 else {}
            spans = [span(100 * second + n, second - 1, second - 0.99, **more) for n in range(30)]
            status = sidecar.at(second, traces("cart", *spans))
    assert status.incidents[0].errors[0].startswith("KeyError: the shelf is bare, ")
    with closing(Sidecar(230, state_dir=tmp_path, log_text=False).live) as live:
        assert re.fullmatch(r"KeyError, \d+ times, not seen before", live.status.incidents[0].errors[0])
    assert "shelf" not in stored(tmp_path)


@pytest.mark.parametrize(("migrated", "incidents"), [(True, 0), (False, 1)])
def test_lines_that_a_migration_leaves_under_other_templates_are_no_fault(migrated, incidents, tmp_path):
    for after, until, written in (
        (0, 300, ("loaded the cart", "WARN stale")),
        (300, 500, ("done", "ERROR old")),
    ):
        with closing((sidecar := Sidecar(after, state_dir=tmp_path)).live):
            for second in range(after + 5, until, 10):
                numbers = range(100 * second, 100 * second + 30)
                lines = [line(text, second - 1, number) for number in numbers for text in written]
                spans = [span(number, second - 1, second - 0.99) for number in numbers]
                status = sidecar.at(second, traces("cart", *spans), logs("cart", *lines))
            sidecar.at(until + 10)
        with closing(sqlite3.connect(tmp_path / FILE)) as db:
            db.execute(f"PRAGMA user_version = {4 if migrated else FORMAT}")
    assert len(status.incidents) == incidents


@pytest.mark.parametrize(("old", "new"), [
    ('new error log, 42 times: "login failed pass=tulip"', 'new error log, 42 times: "login failed pass=<*>"'),
    ("GET /a?tulip fails in 12% of 1,200 requests (usual 0%)", "GET /a?<*> fails in 12% of 1,200 requests (usual 0%)"),
    ("AUTH tulip to redis takes 451 ms (usual 3 ms)", "AUTH <*> to redis takes 451 ms (usual 3 ms)"),
    ("own time in AUTH tulip 1.2 s (usual 36 ms)", "own time in AUTH <*> 1.2 s (usual 36 ms)"),
    ("GET /a calls AUTH tulip in 0% of 12 runs (usual 77%)", "GET /a calls AUTH <*> in 0% of 12 runs (usual 77%)"),
    ('GET /a logs "by=tulip" in 0% of 12 runs (usual 77%)', 'GET /a logs "by=<*>" in 0% of 12 runs (usual 77%)'),
    ("web GET /u/ann@example.org: p95 3.1 s (usual 240 ms)", "web GET /u/<*>: p95 3.1 s (usual 240 ms)"),
    ("rss (state=used, who=tulip) 1 GiB (usual 425 MiB)", "rss (state=used, who=<*>) 1 GiB (usual 425 MiB)"),
    ("57% of 74 calls to pay-2 fail with no error at the far end (usual 0%)",) * 2,
])  # fmt: skip
def test_a_stored_sentence_loses_its_secrets_and_keeps_its_figures(old, new):
    assert Rewrite().sentence(old, []) == new


def test_series_that_become_one_keep_what_was_usual():
    series = {
        Key("a", Channel.LEVEL, "rss\t", "who=ann"): 100,
        Key("a", Channel.LEVEL, "rss\t", "who=bo"): 300,
        Key("a", Channel.ERROR_LINE, "chatty", "pass=ann"): 0.1,
        Key("a", Channel.ERROR_LINE, "chatty", "pass=bo"): 0.2,
        Key("a", Channel.OWN_ERRORS, "AUTH ann"): 0.1,
        Key("a", Channel.OWN_ERRORS, "AUTH bo"): 0.3,
    }
    history = {name: np.zeros((*each.shape[:-1], len(series)), each.dtype) for name, each in vars(History()).items()}
    history["baseline"][N], history["baseline"][SUM] = 50, 50 * np.array(list(series.values()))
    state = {"progress": [], "roster": {"entries": []}, "routines": {}, "keys": list(series), "history": history}
    new = baselines.rewritten(state, Rewrite())
    usual = new["history"]["baseline"]
    assert dict(zip([key[1:] for key in new["keys"]], usual[SUM] / usual[N], strict=True)) == pytest.approx({
        (Channel.LEVEL, "rss\t", "who=<*>"): 200,
        (Channel.ERROR_LINE, "chatty", "pass=<*>"): 0.3,
        (Channel.OWN_ERRORS, "AUTH <*>", ""): 0.2,
    })  # fmt: skip
