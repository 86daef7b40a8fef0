"""Takes from a damaged store what no warm-up can bring back."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from firstfault.incidents.verdict import Verdict
from firstfault.store.database import Database, insert
from firstfault.store.migration.rows import Row, rewritten
from firstfault.store.migration.texts import Rewrite


def _ended(key: str, detected_at: str, text: str) -> tuple[str, str, str]:
    """Nothing follows an open incident any longer, so it ends. A fault that goes on is raised anew."""
    verdict = msgspec.json.decode(text, type=Verdict)
    verdict.ended_at = verdict.ended_at or verdict.detected_at
    return key, detected_at, msgspec.json.encode(verdict).decode()


_SALVAGED = ("incidents", "feedback", "dossiers", "deliveries")


def _sound_rows(db: sqlite3.Connection, table: str, rewrite: Rewrite) -> Iterator[Row]:
    """Rewriting a row checks it, and brings it up to date if the file is an earlier release's."""
    with suppress(sqlite3.Error, UnicodeError):
        for old in db.execute(f"SELECT * FROM {table} ORDER BY rowid"):
            with suppress(Exception):  # A damaged row can fail in any way.
                if row := rewritten(rewrite, table, old):
                    yield _ended(*row) if table == "incidents" else row


def salvage(damaged: Path, database: Database, rewrite: Rewrite) -> None:
    """It only reads the `damaged` file."""
    with closing(sqlite3.connect(f"{damaged.resolve().as_uri()}?immutable=1", uri=True)) as old:
        for table in _SALVAGED:
            with suppress(sqlite3.Error), database.writing() as db:
                for row in _sound_rows(old, table, rewrite):
                    insert(db, table, row)
