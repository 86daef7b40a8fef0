"""The one SQLite file that lets `serve` restart with no new warm-up, and with nobody told twice."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import pyzstd

from firstfault.errors import InputError
from firstfault.incidents.dossier import Dossier
from firstfault.incidents.engine import MEMORY, Engine
from firstfault.incidents.feedback import Feedback
from firstfault.incidents.labels import Label
from firstfault.incidents.tracker import Incident
from firstfault.incidents.verdict import Verdict
from firstfault.otlp.columns import SECOND
from firstfault.packing import pack, unpack
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

FILE = "firstfault.sqlite"
_LOCK = "firstfault.lock"
MAX_LISTED = 1000
KEPT_BEFORE, KEPT_AFTER = 1800 * SECOND, 300 * SECOND
"""The summaries around a label that outlive retention. Those before it are enough to learn what was usual."""
_MIGRATIONS = [
    """
    CREATE TABLE summaries (end INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE baselines (end INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE state (name TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE incidents (id TEXT PRIMARY KEY, detected_at TEXT NOT NULL, verdict TEXT NOT NULL);
    """,
    """
    CREATE TABLE dossiers (id TEXT PRIMARY KEY, muted TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE feedback (id TEXT PRIMARY KEY, data TEXT NOT NULL);
    CREATE TABLE deliveries (destination TEXT, id TEXT, told TEXT NOT NULL, PRIMARY KEY (destination, id));
    """,
]
FORMAT = len(_MIGRATIONS)


class Store:
    """Each tick is one transaction. Baselines are large, so they are saved seldom and caught up from summaries."""

    def __init__(self, folder: Path, retention: float = 0, writer: bool = True) -> None:
        """A folder has one writer at a time, and any number of readers."""
        self._path, self._retention = folder / FILE, round(retention * SECOND)
        self._unsaved_ticks, self._learned, self._lock = MEMORY, (0, 0), threading.RLock()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._claim = sqlite3.connect(folder / _LOCK if writer else ":memory:", timeout=0, check_same_thread=False)
            self._claim.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
            self._db = sqlite3.connect(self._path, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if not 0 <= version <= FORMAT:
                raise InputError(f"{self._path} has format {version}, and this release reads format {FORMAT}")
            self._db.execute("PRAGMA journal_mode = WAL")
            if steps := "".join(_MIGRATIONS[version:]):
                self._db.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")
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

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """The page and the destinations use the store from threads of their own."""
        with self._lock, self._db as db:
            yield db

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def incidents(self) -> list[Verdict]:
        """The latest, oldest first."""
        rows = self._rows("SELECT verdict FROM incidents ORDER BY rowid DESC LIMIT ?", MAX_LISTED)
        return [msgspec.json.decode(verdict, type=Verdict) for (verdict,) in reversed(rows)]

    def summaries(self, progress: Callable[[float], None]) -> Iterator[Summary]:
        """Oldest first. Each is read alone, so that a slow reader does not make the writer's log grow."""
        ends = self._rows("SELECT end FROM summaries ORDER BY end")
        for number, (end,) in enumerate(ends):
            progress(number / len(ends))
            for (data,) in self._rows("SELECT data FROM summaries WHERE end = ?", end):
                yield Summary.restore(unpack(data))

    def dossier(self, incident: str) -> Dossier | None:
        rows = self._rows("SELECT data FROM dossiers WHERE id = ?", incident)
        return msgspec.convert(unpack(rows[0][0]), Dossier) if rows else None

    def muted(self) -> dict[str, str]:
        """The reason for each muted incident."""
        return dict(self._rows("SELECT id, muted FROM dossiers WHERE muted != ''"))

    def feedback(self) -> dict[str, Feedback]:
        return {
            key: msgspec.json.decode(data, type=Feedback) for key, data in self._rows("SELECT id, data FROM feedback")
        }

    def save_feedback(self, feedback: Feedback) -> None:
        self._rows("REPLACE INTO feedback VALUES (?, ?)", feedback.incident, msgspec.json.encode(feedback).decode())

    def labels(self) -> list[Label]:
        """What feedback says, in order of time. A stretch without an incident has the kind HEALTHY."""
        rows = self._rows(
            "SELECT data, verdict, (SELECT max(end) FROM summaries) FROM feedback JOIN incidents USING (id)"
        )
        return sorted(
            msgspec.json.decode(data, type=Feedback).label(msgspec.json.decode(verdict, type=Verdict), now)
            for data, verdict, now in rows
        )

    def deliveries(self, destination: str) -> dict[str, str]:
        """What a destination was last told of each incident whose end it has yet to hear."""
        return dict(self._rows("SELECT id, told FROM deliveries WHERE destination = ?", destination))

    def save_delivery(self, destination: str, incident: str, told: str | None) -> None:
        """None means that nothing more is owed."""
        if told is None:
            self._rows("DELETE FROM deliveries WHERE destination = ? AND id = ?", destination, incident)
        else:
            self._rows("REPLACE INTO deliveries VALUES (?, ?, ?)", destination, incident, told)

    def save(
        self,
        summary: Summary,
        changed: Iterable[Verdict],
        dossiers: Mapping[str, Dossier],
        summarizer: Summarizer,
        engine: Engine,
    ) -> None:
        states = {"tracker": {"open": engine.tracker.open}}
        due, learned = self._unsaved_ticks >= MEMORY, summarizer.learned()
        if due or learned != self._learned:
            states["summarizer"] = summarizer.state()
        verdicts = [(each.id, each.detected_at, msgspec.json.encode(each).decode()) for each in changed]
        packed = [(key, each.muted, pack(msgspec.structs.asdict(each))) for key, each in dossiers.items()]
        with self._transaction() as db:
            db.executemany("REPLACE INTO dossiers VALUES (?, ?, ?)", packed)
            db.execute("REPLACE INTO summaries VALUES (?, ?)", [summary.end, pack(summary.state())])
            db.executemany("REPLACE INTO state VALUES (?, ?)", [(name, pack(state)) for name, state in states.items()])
            db.executemany(
                "INSERT INTO incidents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET verdict = excluded.verdict", verdicts
            )
            if due:
                db.execute("DELETE FROM baselines WHERE end < (SELECT max(end) FROM baselines)")
                db.execute("REPLACE INTO baselines VALUES (?, ?)", [summary.end, pack(engine.builder.state())])
        self._unsaved_ticks, self._learned = 1 if due else self._unsaved_ticks + 1, learned
        if due:
            self._prune(summary.end - self._retention)

    def _prune(self, expired: int) -> None:
        with self._lock:
            expired = min(expired, self._rows("SELECT min(end) FROM baselines")[0][0])
            kept, free = [(each.start - KEPT_BEFORE, each.end + KEPT_AFTER) for each in self.labels()], 0
            for begins, ends in [*kept, (expired, expired)]:
                self._rows("DELETE FROM summaries WHERE end > ? AND end < ?", free, min(begins, expired))
                free = max(free, ends)
            latest = "SELECT id FROM incidents ORDER BY rowid DESC LIMIT ?"
            self._rows(f"DELETE FROM dossiers WHERE id NOT IN ({latest})", MAX_LISTED)

    def close(self) -> None:
        with self._lock:
            self._db.close()
            self._claim.close()
