"""The queue between the listeners and the one thread that scores."""

import threading

from firstfault.otlp.request import Request

BATCH_BYTES = 4 << 20
LINGER, LONGEST_LINGER = 0.25, 1.0
"""Seconds for which requests gather. Each reading has a fixed cost, which would outweigh light traffic."""
PATIENCE = 2.0
RETRY_AFTER = 2
_PER_REQUEST, _PER_RECORD = 1024, 256
"""The least bytes that each takes once it is decoded and read."""


class BusyError(Exception):
    """The sender should try again after RETRY_AFTER seconds."""

    def __str__(self) -> str:
        return "firstfault is behind; try again shortly"


class RequestQueue:
    def __init__(self, limit: int) -> None:
        self.crowded = False
        """Whether it was over half full when it was last emptied."""
        self._requests: list[Request] = []
        self._limit, self._bytes = limit, 0
        self._changed = threading.Condition()

    def wait_for_room(self, timeout: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._bytes < self._limit, timeout):
                raise BusyError

    def put(self, request: Request) -> None:
        with self._changed:
            self._requests.append(request)
            self._bytes += max(request.size, _PER_RECORD * len(request.times)) + _PER_REQUEST
            if self._bytes >= BATCH_BYTES:
                self._changed.notify_all()

    def take(self, timeout: float) -> list[Request]:
        """Everything queued, once there is enough to be worth reading or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self._bytes >= BATCH_BYTES, timeout)
            self.crowded = self._bytes > self._limit / 2
            requests, self._requests, self._bytes = self._requests, [], 0
            self._changed.notify_all()
            return requests
