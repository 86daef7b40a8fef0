"""The store's SQLite file: its one writer, a full disk, and damage."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from firstfault.errors import InputError

FILE = "firstfault.sqlite"
FORMAT = 4
_LOCK = "firstfault.lock"
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE summaries (end INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE baselines (end INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE waiting (end INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE TABLE state (name TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE incidents (id TEXT PRIMARY KEY, detected_at TEXT NOT NULL, verdict TEXT NOT NULL);
    CREATE TABLE dossiers (id TEXT PRIMARY KEY, muted TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE feedback (id TEXT PRIMARY KEY, data TEXT NOT NULL);
    CREATE TABLE deliveries (destination TEXT, id TEXT, told TEXT NOT NULL, PRIMARY KEY (destination, id));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def is_damage(error: Exception) -> bool:
    """Whether an error in reading the file is the fault of what is in it, and not of the disk or the user."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE
    return not isinstance(error, InputError | MemoryError | OSError)


class Database:
    """A folder has one writer at a time, and any number of readers. Any thread may use it."""

    def __init__(self, folder: Path, writer: bool) -> None:
        self.path, self.lock, self._held = folder / FILE, threading.RLock(), ExitStack()
        self._made = False
        try:
            if writer:
                folder.mkdir(parents=True, exist_ok=True)
                fcntl.flock(self._held.enter_context((folder / _LOCK).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._db = sqlite3.connect(self.path, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            self._held.close()
            cause = "another firstfault is using it" if isinstance(error, BlockingIOError) else error
            raise InputError(f"cannot open {self.path}: {cause}") from error

    def open(self, check: bool) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version not in (0, FORMAT):
            raise InputError(f"{self.path} has format {version}, and this release reads format {FORMAT}")
        if check and (found := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(found.split()))
        # Unlike a write-ahead log, a journal that stays in place lets a full disk be read, and rows be deleted from it.
        self._db.execute("PRAGMA journal_mode = PERSIST")
        self._made = bool(version)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. The tables are made by the first that finds room for them."""
        with self.lock, self._db as db:
            if not self._made:
                db.executescript(_SCHEMA)
                self._made = True
            yield db

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.lock:
            return self._db.execute(query, values).fetchall() if self._made else []

    def set_aside(self) -> Path:
        """Moves the file to a name that nothing has, and begins an empty one."""
        self._db.close()
        aside = next(path for n in count(1) if not (path := self.path.with_name(f"{FILE}.damaged-{n}")).exists())
        for ending in ("-journal", ""):
            if (old := Path(f"{self.path}{ending}")).exists():
                old.rename(f"{aside}{ending}")
        self._db = sqlite3.connect(self.path, check_same_thread=False)
        self.open(check=False)
        return aside

    def close(self) -> None:
        with self.lock:
            self._db.close()
            self._held.close()
