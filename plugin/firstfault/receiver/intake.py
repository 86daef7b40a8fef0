"""What both OTLP ports do with a request: decompress it, shed what is too much, decode it and queue it."""

import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from firstfault.base.limits import Limits
from firstfault.conventions import envelope
from firstfault.errors import InputError, TooLargeError
from firstfault.otlp import request
from firstfault.otlp.compression import inflate
from firstfault.otlp.request import Request
from firstfault.receiver.queue import PATIENCE, BusyError, RequestQueue
from firstfault.receiver.shedding import Shedder
from firstfault.receiver.watermark import LEAP
from firstfault.summary.buffer import untimely
from firstfault.summary.losses import ANYONE, Source

_RESPONSES: dict[str, tuple[Any, str]] = {
    "traces": (ExportTraceServiceResponse, "rejected_spans"),
    "logs": (ExportLogsServiceResponse, "rejected_log_records"),
    "metrics": (ExportMetricsServiceResponse, "rejected_data_points"),
}
_REASONS = {
    "shed": "their service sends more than its share while firstfault is overloaded",
    "late": "their tick closed over two minutes ago",
    "future": "they are dated over an hour ahead",
    "undated": "they have no time, or one before 2000",
}


def _response(signal: str, rejected: Counter[str]) -> Any:
    kind, field = _RESPONSES[signal]
    if not rejected:
        return kind()
    message = "; ".join(f"{count} dropped because {_REASONS[reason]}" for reason, count in rejected.items())
    return kind(partial_success={field: rejected.total(), "error_message": message})


class Intake:
    """Any thread may use it."""

    def __init__(self, limits: Limits, clock: Callable[[], int], closed: Callable[[], int]) -> None:
        """`closed` gives the end of the last tick that has closed."""
        self.queue, self.shedder, self.limit = RequestQueue(limits.queued), Shedder(limits.records), limits.request
        self.dropped = Counter[str]()
        """What never reached the queue, by reason."""
        self.throttled = 0
        self._clock, self._closed, self._losses = clock, closed, Counter[Source]()
        self._counting, self._decoding = threading.Lock(), threading.Lock()

    def accept(self, signal: str, data: bytes, encoding: str = "", json: bool = False, columns: bool = False) -> Any:
        """OTLP's response to the request, which may hold the processor's `columns`. Raises InputError or BusyError."""
        deadline = time.monotonic() + PATIENCE
        # A request can swell many times over, so only one at a time does. The interpreter would run only one anyway.
        if not self._decoding.acquire(timeout=PATIENCE):
            raise self.refused(signal, BusyError())
        try:
            return _response(
                signal, self._enqueue(signal, inflate(data, encoding, self.limit), json, columns, deadline)
            )
        except (InputError, BusyError) as error:
            traceback.clear_frames(error.__traceback__)  # They hold the swollen request.
            self.refused(signal, error)
            raise
        finally:
            self._decoding.release()

    def _checked(self, signal: str, data: bytes, json: bool, columns: bool) -> tuple[Request | None, Counter[str]]:
        """What is left of a request, and how many records of each workload were shed."""
        shed, wanted = Counter[str](), self.shedder.wanted
        if columns:
            whole = request.from_columns(data, self.limit)
            rest, shed = envelope.only_columns(whole, wanted) if wanted else (whole, shed)
            return rest if len(whole.times) > shed.total() else None, shed
        if json and data:
            data = request.to_protobuf(signal, data, self.limit)
        if wanted:
            request.check_fields(signal, data, self.limit)
            data, shed = envelope.only(signal, data, wanted)
        return request.from_protobuf(signal, data, json, self.limit) if data else None, shed

    def _enqueue(self, signal: str, data: bytes, json: bool, columns: bool, deadline: float) -> Counter[str]:
        decoded, shed = self._checked(signal, data, json, columns)
        rejected = Counter(shed=shed.total())
        if decoded:
            self.queue.wait_for_room(deadline - time.monotonic())
            self.queue.put(decoded)
            unfit = untimely(signal, decoded.times, self._closed(), self._clock() + LEAP)
            rejected |= Counter({reason: int(np.count_nonzero(where)) for reason, where in unfit.items()})
        for workload, records in shed.items():
            self.lose("shed", (signal, workload), records)
        return +rejected

    def refused(self, signal: str, error: InputError | BusyError) -> Exception:
        """Counts a request that is turned away, and gives the error back."""
        with self._counting:
            if isinstance(error, BusyError):
                self.throttled += 1
                self._losses[signal, ANYONE] += 0  # It may come again in time, or never.
            else:
                self.dropped["too_large" if isinstance(error, TooLargeError) else "unreadable"] += 1
        return error

    def lose(self, reason: str, source: Source, records: int) -> None:
        if records:
            with self._counting:
                self.dropped[reason] += records
                self._losses[source] += records

    def take_losses(self) -> Counter[Source]:
        with self._counting:
            losses, self._losses = self._losses, Counter()
        return losses
