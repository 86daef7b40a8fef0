"""The store's SQLite file: its one writer, a full disk, and damage."""

import fcntl
import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from firstfault.errors import InputError

FILE = "firstfault.sqlite"
FORMAT = 5
MIGRATED = (4,)
"""The formats of earlier releases. They have the same tables."""
TABLES = ("summaries", "baselines", "waiting", "state", "incidents", "dossiers", "feedback", "deliveries")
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

log = logging.getLogger(__name__)


def is_damage(error: Exception) -> bool:
    """Whether an error in reading the file is the fault of what is in it, and not of the disk or the user."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE
    return not isinstance(error, InputError | MemoryError | OSError)


def insert(db: sqlite3.Connection, table: str, row: tuple[Any, ...]) -> None:
    db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


class Database:
    """A folder has one writer at a time, and any number of readers. Any thread may use it."""

    def __init__(self, folder: Path, writer: bool) -> None:
        self.path, self.lock, self._held = folder / FILE, threading.RLock(), ExitStack()
        self._made, self._writer = False, writer
        try:
            self._hold()
            self._connect()
        except (OSError, sqlite3.Error) as error:
            self._held.close()
            cause = "another firstfault is using it" if isinstance(error, BlockingIOError) else error
            raise InputError(f"cannot open {self.path}: {cause}") from error

    def _hold(self) -> None:
        if self._writer:
            self._held.close()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            file = self._held.enter_context(self.path.with_name(_LOCK).open("a"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _connect(self) -> None:
        self._db = sqlite3.connect(self.path, check_same_thread=False)
        self._file = self._identity()

    def _identity(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return (found := self.path.stat()).st_dev, found.st_ino
        return None

    def _return_if_moved(self) -> None:
        """A file that has been deleted, as with its folder, is still open. So all of it is copied back."""
        if self._identity() == self._file:
            return
        try:
            self._hold()
            if self.path.exists():  # It may be somebody's backup, so it is not overwritten.
                log.error("Another file has taken the store's place, and has been set aside as %s", self._move_aside())
            self.rewrite(lambda _, row: row)
        except OSError as error:
            raise sqlite3.OperationalError(f"{self.path} is gone, and cannot be made again: {error}") from error
        log.warning("%s had gone, and has been written again", self.path)

    def open(self, check: bool) -> int:
        """Returns the format of the file, or 0 if it is new."""
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version not in (0, *MIGRATED, FORMAT):
            raise InputError(f"{self.path} has format {version}, and this release reads {MIGRATED[0]} to {FORMAT}")
        if check and (found := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(found.split()))
        # Unlike a write-ahead log, a journal that stays in place lets a full disk be read, and rows be deleted from it.
        self._db.execute("PRAGMA journal_mode = PERSIST")
        self._made = bool(version)
        return int(version)

    def rewrite(self, change: Callable[[str, tuple[Any, ...]], tuple[Any, ...] | None]) -> None:
        """Puts a changed copy in the file's place, in one step. A reader gets a temporary copy, and changes nothing.

        A new file has none of the old text in its free pages or its journal.
        """
        copy = self.path.with_name(f"{FILE}.new")
        try:
            if self._writer:
                copy.unlink(missing_ok=True)
                copy.touch(self.path.stat().st_mode & 0o777 if self.path.exists() else 0o644)
            new = sqlite3.connect(copy if self._writer else "", check_same_thread=False)
            new.execute("PRAGMA journal_mode = OFF")
            new.executescript(_SCHEMA)
            for table in TABLES:
                # Each row is read alone, so that a reader does not hold up the writer.
                for (rowid,) in self.rows(f"SELECT rowid FROM {table} ORDER BY rowid"):
                    for row in self.rows(f"SELECT * FROM {table} WHERE rowid = ?", rowid):
                        if changed := change(table, row):
                            insert(new, table, changed)
            new.commit()
            self._db.close()
            self._db = new
            if self._writer:
                new.close()
                Path(f"{self.path}-journal").unlink(missing_ok=True)
                copy.replace(self.path)
                self._connect()
                self.open(check=False)
        finally:
            if self._writer:
                copy.unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. The tables are made by the first that finds room for them."""
        with self.lock:
            self._return_if_moved()
            with self._db as db:
                if not self._made:
                    db.executescript(_SCHEMA)
                    self._made = True
                yield db

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.lock:
            return self._db.execute(query, values).fetchall() if self._made else []

    def _move_aside(self) -> Path:
        aside = next(path for n in count(1) if not (path := self.path.with_name(f"{FILE}.damaged-{n}")).exists())
        for ending in ("-journal", ""):
            if (old := Path(f"{self.path}{ending}")).exists():
                old.rename(f"{aside}{ending}")
        return aside

    def set_aside(self) -> Path:
        """Moves the file to a name that nothing has, and begins an empty one."""
        self._db.close()
        aside = self._move_aside()
        self._connect()
        self.open(check=False)
        return aside

    def close(self) -> None:
        with self.lock:
            self._db.close()
            self._held.close()
