"""What lets `serve` restart with no new warm-up, and with nobody told twice."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
import pyzstd

from firstfault.base.packing import State, pack, unpack
from firstfault.base.time import SECOND
from firstfault.conventions.records import Records, restored, state_of
from firstfault.errors import InputError
from firstfault.incidents.feedback import Feedback
from firstfault.incidents.labels import Label
from firstfault.incidents.verdict import Verdict
from firstfault.report.dossier import Dossier
from firstfault.store.database import MIGRATED, Database, is_damage
from firstfault.store.migration.rows import rewritten
from firstfault.store.migration.texts import Rewrite
from firstfault.store.salvage import salvage
from firstfault.summary.summary import Summary

T = TypeVar("T")
MAX_LISTED = 1000
MAX_KEPT, KEPT_BEFORE, KEPT_AFTER = 200, 1800 * SECOND, 300 * SECOND
"""The summaries around the latest labels outlive retention. Those before one are enough to learn what was usual."""

log = logging.getLogger(__name__)


class Store:
    """Each tick is one transaction."""

    def __init__(self, folder: Path, retention: float = 0, writer: bool = True, log_text: bool = True) -> None:
        self._db, self._retention, self._writer = Database(folder, writer), round(retention * SECOND), writer
        self._rows = self._db.rows
        self._told: dict[tuple[str, str], str | None] = {}
        self._log_text = log_text
        self.mending(self._open)

    def _open(self) -> None:
        is_old = self._db.open(check=self._writer) in MIGRATED
        had_text = (self._blob("state", "name", "settings") or {}).get("log_text", True)
        # With the text and without it, the same lines have other templates. So either change begins logs anew.
        switched = self._writer and had_text != self._log_text and bool(self._rows("SELECT 1 FROM state"))
        if is_old or switched:
            log.info("Rewriting the store, because %s", "log_text has changed" if switched else "it is of format 4")
            end = self._rows("SELECT max(end) FROM summaries")[0][0] or 0
            self._db.rewrite(partial(rewritten, Rewrite(not switched, self._log_text, end)))

    def mending(self, read: Callable[[], T]) -> T:
        """Runs `read`. If it finds the file damaged, that is set aside and it runs again."""
        try:
            return read()
        except Exception as error:
            if not (self._writer and is_damage(error)):
                self.close()
                if isinstance(error, InputError):
                    raise
                raise InputError(f"cannot open {self._db.path}: {error}") from error
            salvage(aside := self._db.set_aside(), self._db, Rewrite(keep_quotes=self._log_text))
            kept = "The incidents and feedback that could be read are kept, and the warm-up begins again."
            log.error("The store is damaged (%s), and has been set aside as %s. %s", error, aside, kept)
        return read()

    def oldest_baseline(self) -> State | None:
        return next((unpack(data) for (data,) in self._rows("SELECT data FROM baselines ORDER BY end LIMIT 1")), None)

    def ticks_since_baseline(self) -> int:
        return int(self._rows("SELECT count(*) FROM summaries WHERE end >= (SELECT max(end) FROM baselines)")[0][0])

    def summaries_after(self, moment: int) -> Iterator[Summary]:
        """Unlike `summaries`, it raises an error at one that is damaged."""
        for (end,) in self._rows("SELECT end FROM summaries WHERE end > ? ORDER BY end", moment):
            yield Summary.restore(unpack(self._rows("SELECT data FROM summaries WHERE end = ?", end)[0][0]))

    def states(self) -> dict[str, State]:
        return {name: unpack(data) for name, data in self._rows("SELECT name, data FROM state")}

    def waiting(self) -> list[Records]:
        """The records whose ticks were open at the last orderly stop."""
        return [restored(unpack(data)) for (data,) in self._rows("SELECT data FROM waiting ORDER BY end")]

    def save_waiting(self, parts: Mapping[int, list[Records]]) -> None:
        with self._db.writing() as db:
            db.execute("DELETE FROM waiting")
            rows = ((end, pack(state_of(part))) for end, tick in parts.items() for part in tick)
            db.executemany("INSERT INTO waiting VALUES (?, ?)", rows)

    def incidents(self) -> list[Verdict]:
        """The latest, oldest first."""
        rows = self._rows("SELECT verdict FROM incidents ORDER BY rowid DESC LIMIT ?", MAX_LISTED)
        return [msgspec.json.decode(verdict, type=Verdict) for (verdict,) in reversed(rows)]

    def _blob(self, table: str, column: str, key: object) -> State | None:
        try:
            rows = self._rows(f"SELECT data FROM {table} WHERE {column} = ?", key)
            return unpack(rows[0][0]) if rows else None
        except (sqlite3.Error, pyzstd.ZstdError) as error:
            log.warning("Passing over %s in the store's %s: %s", key, table, error)
            return None

    def summaries(self, progress: Callable[[float], None]) -> Iterator[Summary]:
        """Oldest first. Each is read alone, so that a slow reader does not hold up the writer."""
        ends = self._rows("SELECT end FROM summaries ORDER BY end")
        for number, (end,) in enumerate(ends):
            progress(number / len(ends))
            if state := self._blob("summaries", "end", end):
                yield Summary.restore(state)

    def dossier(self, incident: str) -> Dossier | None:
        return msgspec.convert(state, Dossier) if (state := self._blob("dossiers", "id", incident)) else None

    def muted(self) -> dict[str, str]:
        """The reason for each muted incident."""
        return dict(self._rows("SELECT id, muted FROM dossiers WHERE muted != ''"))

    def feedback(self) -> dict[str, Feedback]:
        rows = self._rows("SELECT id, data FROM feedback")
        return {key: msgspec.json.decode(data, type=Feedback) for key, data in rows}

    def save_feedback(self, feedback: Feedback) -> None:
        with self._db.writing() as db:
            db.execute(
                "REPLACE INTO feedback VALUES (?, ?)", [feedback.incident, msgspec.json.encode(feedback).decode()]
            )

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
        """None means that nothing more is owed. If it cannot be written now, the next tick that is saved takes it."""
        with self._db.lock, suppress(sqlite3.Error):
            self._told[destination, incident] = told
            self._save_deliveries()

    def _save_deliveries(self) -> None:
        with self._db.lock:
            with self._db.writing() as db:
                for key, told in self._told.items():
                    db.execute("DELETE FROM deliveries WHERE destination = ? AND id = ?", key)
                    db.executemany("INSERT INTO deliveries VALUES (?, ?, ?)", [(*key, told)] * (told is not None))
            self._told.clear()

    def save(
        self,
        end: int,
        summary: Summary | None,
        changed: Iterable[Verdict],
        dossiers: Mapping[str, Dossier],
        states: dict[str, State],
        baseline: State | None,
    ) -> None:
        states = states | {"settings": {"log_text": self._log_text}}
        if baseline:  # It comes first, since it is what makes room on a disk that the store has filled.
            self._prune(end - self._retention)
        verdicts = [(each.id, each.detected_at, msgspec.json.encode(each).decode()) for each in changed]
        packed = [(key, each.muted, pack(msgspec.structs.asdict(each))) for key, each in dossiers.items()]
        with self._db.writing() as db:
            db.execute("DELETE FROM waiting WHERE end <= ?", [end])
            db.executemany("REPLACE INTO dossiers VALUES (?, ?, ?)", packed)
            if summary:
                db.execute("REPLACE INTO summaries VALUES (?, ?)", [end, pack(summary.state())])
            db.executemany("REPLACE INTO state VALUES (?, ?)", [(name, pack(state)) for name, state in states.items()])
            db.executemany(
                "INSERT INTO incidents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET verdict = excluded.verdict", verdicts
            )
            if baseline:
                db.execute("REPLACE INTO baselines VALUES (?, ?)", [end, pack(baseline)])
        if self._told:
            self._save_deliveries()

    def _prune(self, expired: int) -> None:
        kept, free = [(each.start - KEPT_BEFORE, each.end + KEPT_AFTER) for each in self.labels()[-MAX_KEPT:]], 0
        with self._db.writing() as db:
            db.execute("DELETE FROM baselines WHERE end < (SELECT max(end) FROM baselines)")
            expired = min(expired, db.execute("SELECT min(end) FROM baselines").fetchone()[0] or 0)
            for begins, ends in [*kept, (expired, expired)]:
                db.execute("DELETE FROM summaries WHERE end > ? AND end < ?", [free, min(begins, expired)])
                free = max(free, ends)
            old = f"id NOT IN (SELECT id FROM incidents ORDER BY rowid DESC LIMIT {MAX_LISTED})"
            for table in ("dossiers", "deliveries"):
                db.execute(f"DELETE FROM {table} WHERE {old}")
            db.execute(f"DELETE FROM incidents WHERE {old} AND id NOT IN (SELECT id FROM feedback)")

    def close(self) -> None:
        self._db.close()
