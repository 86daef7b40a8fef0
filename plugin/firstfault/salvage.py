"""Takes from a damaged store what no warm-up can bring back."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from firstfault.database import Database
from firstfault.incidents.dossier import Dossier
from firstfault.incidents.feedback import Feedback
from firstfault.incidents.verdict import Verdict
from firstfault.packing import unpack


def _ended(key: str, detected_at: str, text: str) -> tuple[str, str, str]:
    """Nothing follows an open incident any longer, so it ends. A fault that goes on is raised anew."""
    verdict = msgspec.json.decode(text, type=Verdict)
    verdict.ended_at = verdict.ended_at or verdict.detected_at
    return key, detected_at, msgspec.json.encode(verdict).decode()


_CHECKS: dict[str, Callable[..., Any]] = {
    "incidents": _ended,
    "feedback": lambda key, text: msgspec.json.decode(text, type=Feedback) and (key, text),
    "dossiers": lambda key, muted, data: msgspec.convert(unpack(data), Dossier) and (key, muted, data),
    "deliveries": lambda *row: msgspec.convert(row, tuple[str, str, str]),
}


def _sound_rows(db: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    with suppress(sqlite3.Error, UnicodeError):
        for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid"):
            with suppress(Exception):  # A damaged row can fail in any way.
                yield _CHECKS[table](*row)


def salvage(damaged: Path, database: Database) -> None:
    """It only reads the `damaged` file."""
    with closing(sqlite3.connect(f"{damaged.resolve().as_uri()}?immutable=1", uri=True)) as old:
        for table in _CHECKS:
            with suppress(sqlite3.Error), database.writing() as db:
                for row in _sound_rows(old, table):
                    db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
