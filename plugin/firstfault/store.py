"""The one SQLite file that lets `serve` restart with no new warm-up."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

import msgspec
import pyzstd

from firstfault.errors import InputError
from firstfault.incidents.engine import MEMORY, Engine
from firstfault.incidents.tracker import Incident
from firstfault.incidents.verdict import Verdict
from firstfault.otlp.columns import SECOND
from firstfault.packing import pack, unpack
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

FORMAT = 1
FILE = "firstfault.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE summaries (end INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE baselines (end INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE state (name TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE incidents (id TEXT PRIMARY KEY, detected_at TEXT NOT NULL, verdict TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    """Each tick is one transaction. Baselines are large, so they are saved seldom and caught up from summaries."""

    def __init__(self, folder: Path, retention: float) -> None:
        self._path, self._retention = folder / FILE, round(retention * SECOND)
        self._unsaved_ticks, self._learned = MEMORY, (0, 0)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version not in (0, FORMAT):
                raise InputError(f"{self._path} has format {version}, and this release reads format {FORMAT}")
            self._db.execute("PRAGMA journal_mode = WAL")
            if version == 0:
                self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            cause = "another firstfault is using it" if "locked" in str(error) else error
            raise InputError(f"cannot open {self._path}: {cause}") from error

    def restore(self, summarizer: Summarizer, engine: Engine) -> None:
        try:
            # The older of the two baselines leaves enough ticks to refill what the engine remembers.
            for (data,) in self._db.execute("SELECT data FROM baselines ORDER BY end LIMIT 1"):
                engine.builder.restore(unpack(data))
            for (data,) in self._db.execute(
                "SELECT data FROM summaries WHERE end > ? ORDER BY end", [engine.builder.end]
            ):
                engine.learn(Summary.restore(unpack(data)))
                engine.score()
            state = {name: unpack(data) for name, data in self._db.execute("SELECT name, data FROM state")}
            if state:
                summarizer.restore(state["summarizer"])
                engine.tracker.open = msgspec.convert(state["tracker"]["open"], list[Incident])
        except (sqlite3.Error, pyzstd.ZstdError, msgspec.MsgspecError) as error:
            raise InputError(f"{self._path} is damaged ({error}); move it away to start afresh") from error
        summarizer.buffer.closed = engine.builder.end

    def incidents(self, limit: int) -> list[Verdict]:
        """The latest, oldest first."""
        rows = self._db.execute("SELECT verdict FROM incidents ORDER BY rowid DESC LIMIT ?", [limit]).fetchall()
        return [msgspec.json.decode(verdict, type=Verdict) for (verdict,) in reversed(rows)]

    def save(self, summary: Summary, changed: Iterable[Verdict], summarizer: Summarizer, engine: Engine) -> None:
        states = {"tracker": {"open": engine.tracker.open}}
        due, learned = self._unsaved_ticks >= MEMORY, summarizer.learned()
        if due or learned != self._learned:
            states["summarizer"] = summarizer.state()
        verdicts = [(each.id, each.detected_at, msgspec.json.encode(each).decode()) for each in changed]
        with self._db as db:
            db.execute("REPLACE INTO summaries VALUES (?, ?)", [summary.end, pack(summary.state())])
            db.executemany("REPLACE INTO state VALUES (?, ?)", [(name, pack(state)) for name, state in states.items()])
            db.executemany(
                "INSERT INTO incidents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET verdict = excluded.verdict", verdicts
            )
            if due:
                db.execute("DELETE FROM baselines WHERE end < (SELECT max(end) FROM baselines)")
                db.execute("REPLACE INTO baselines VALUES (?, ?)", [summary.end, pack(engine.builder.state())])
                expired = summary.end - self._retention
                db.execute("DELETE FROM summaries WHERE end < min(?, (SELECT min(end) FROM baselines))", [expired])
        self._unsaved_ticks, self._learned = 1 if due else self._unsaved_ticks + 1, learned

    def close(self) -> None:
        self._db.close()
