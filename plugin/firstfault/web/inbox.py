"""The queue between the listeners and the one thread that scores."""

import threading

from firstfault.otlp.request import Request

MAX_QUEUED_BYTES = 64 << 20
BATCH_BYTES = 4 << 20
PATIENCE = 2.0
RETRY_AFTER = 2


class BusyError(Exception):
    """The queue is full. The sender should try again after RETRY_AFTER seconds."""


class Inbox:
    def __init__(self) -> None:
        self._requests: list[Request] = []
        self._bytes = 0
        self._changed = threading.Condition()

    def put(self, request: Request) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._bytes < MAX_QUEUED_BYTES, PATIENCE):
                raise BusyError("firstfault is behind; try again shortly")
            self._requests.append(request)
            self._bytes += request.size + 8192  # Even an empty request takes room once it is decoded.
            if self._bytes >= BATCH_BYTES:
                self._changed.notify_all()

    def take(self, timeout: float) -> list[Request]:
        """Everything queued, once there is enough to be worth reading or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self._bytes >= BATCH_BYTES, timeout)
            requests, self._requests, self._bytes = self._requests, [], 0
            self._changed.notify_all()
            return requests
