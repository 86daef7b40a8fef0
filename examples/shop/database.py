"""A throwaway PostgreSQL server, and the fault that slows it."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg2

from .process import START_TIMEOUT, Process, ShopError, free_port

# The callers' spans give the host as localhost, so they name the database by its db.system.
NAME = "postgresql"

SCHEMA = """
CREATE TABLE products (id int PRIMARY KEY, name text NOT NULL, cents int NOT NULL);
CREATE TABLE cart_items (shopper text NOT NULL, product int NOT NULL, quantity int NOT NULL);
CREATE INDEX ON cart_items (shopper);
CREATE TABLE orders (id uuid PRIMARY KEY, shopper text NOT NULL, cents int NOT NULL);
CREATE TABLE charges (order_id uuid NOT NULL, token text NOT NULL, cents int NOT NULL);
INSERT INTO products SELECT n, 'Product ' || n, 199 + n * 137 % 9000 FROM generate_series(1, 200) AS n;
"""


@contextlib.contextmanager
def serve(output: Path, schema: str = SCHEMA) -> Iterator[str]:
    """Run the server with the tables of `schema`, and give its connection string."""
    programs, port, password = _programs(), free_port(), secrets.token_hex(16)
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shop-postgres-")))
        (home / "password").write_text(password)
        options: dict[str, Any] = {"cwd": home}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (home, home / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)

        flags = ["-D", "data", "-U", "shop", "--auth=scram-sha-256", "--pwfile=password", "--no-sync", "--no-locale"]
        initdb = Process("initdb", [programs / "initdb", *flags], output, **options)
        stack.callback(initdb.stop)
        initdb.wait()

        # With -F, another program's disk writes cannot stall a commit, which would be a fault without a label.
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-N", "200", "-F"]
        server = Process(NAME, [programs / "postgres", *flags], output, stop_signal=signal.SIGINT, **options)
        stack.callback(server.stop)
        server.wait_for(port)

        dsn = f"host=localhost hostaddr=127.0.0.1 port={port} dbname=postgres user=shop password={password}"
        _create_tables(dsn, schema, server)
        yield dsn


class TableLocks:
    """A batch job that locks `tables` again and again, for `seconds` each time. Queries queue behind it."""

    def __init__(self, dsn: str, seconds: float, tables: str = "products, cart_items, orders, charges") -> None:
        self._tables = tables
        self._connection = psycopg2.connect(dsn)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(seconds,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._connection.close()

    def _run(self, seconds: float) -> None:
        while not self._stopping.is_set():
            with self._connection, self._connection.cursor() as cursor:
                cursor.execute(f"LOCK TABLE {self._tables}")
                self._stopping.wait(seconds)


def _programs() -> Path:
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    # Debian and Ubuntu keep the server's programs off the PATH.
    if found := list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return max(found, key=lambda path: float(path.parts[-3])).parent
    raise ShopError("PostgreSQL is not installed. Run `apt-get install postgresql`, or put initdb on the PATH.")


def _create_tables(dsn: str, schema: str, server: Process) -> None:
    # The server opens its port a moment before it accepts sessions.
    deadline = time.monotonic() + START_TIMEOUT
    while True:
        try:
            connection = psycopg2.connect(dsn)
            break
        except psycopg2.OperationalError as error:
            if time.monotonic() > deadline:
                raise server.failure(f"refuses connections ({error})") from error
            time.sleep(0.1)
    with contextlib.closing(connection), connection, connection.cursor() as cursor:
        cursor.execute(schema)
