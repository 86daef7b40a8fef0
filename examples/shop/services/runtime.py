"""What every service is given: its request's input, the other services and the database."""

import itertools
import logging
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

import requests
from flask import abort, make_response, request
from psycopg2.pool import ThreadedConnectionPool
from requests.adapters import HTTPAdapter

from .. import registry
from .bugs import Bugs

THREADS = 16
TIMEOUT = 5.0

Json = dict[str, Any]

log = logging.getLogger("shop.client")


class Runtime:
    def __init__(self, registry_file: Path, dsn: str) -> None:
        self.bugs = Bugs()
        self._registry_file = registry_file
        self._turns: defaultdict[str, itertools.count[int]] = defaultdict(itertools.count)
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.mount("http://", HTTPAdapter(pool_maxsize=THREADS))
        self._dsn = dsn
        self._pool: ThreadedConnectionPool | None = None
        self._pool_lock = threading.Lock()

    def given(self) -> Json:
        """The request's path parameters and JSON body. The error fault loses them, so the handler itself throws."""
        if self.bugs.loses_input():
            return {}
        return {**(request.view_args or {}), **(request.get_json(silent=True) or {})}

    def call(self, service: str, method: str, path: str, body: Json | None = None) -> Json:
        """Call another service. Its 4xx answer becomes ours, and its failure becomes a 502."""
        try:
            response = self._send(service, method, path, body)
            if 400 <= response.status_code < 500:
                abort(make_response(response.json(), response.status_code))
            response.raise_for_status()
        except requests.RequestException as error:
            log.error("Call to %s failed: %s", service, error)
            abort(make_response({"error": f"{service} is unavailable"}, 502))
        answer: Json = response.json()
        return answer

    def query(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self._pool_lock:
            pool = self._pool = self._pool or ThreadedConnectionPool(3, THREADS, self._dsn)
        connection = pool.getconn()
        try:
            connection.set_session(autocommit=True)
            with connection.cursor() as cursor:
                cursor.execute(statement, values)
                return list(cursor.fetchall()) if cursor.description else []
        finally:
            pool.putconn(connection)

    def _send(self, service: str, method: str, path: str, body: Json | None) -> requests.Response:
        """Take the replicas in turn, and try the next one once if the connection fails."""
        addresses = registry.read(self._registry_file)[service]
        turn = next(self._turns[service])

        def attempt(replica: int) -> requests.Response:
            url = f"http://{addresses[replica % len(addresses)]}{path}"
            return self._session.request(method, url, json=body, timeout=TIMEOUT)

        try:
            return attempt(turn)
        except requests.ConnectionError:
            log.warning("Could not reach %s at %s, retrying", service, addresses[turn % len(addresses)])
            return attempt(turn + 1)
