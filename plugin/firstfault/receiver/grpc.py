"""OTLP, and the processor's columns, over gRPC."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status

from firstfault.conventions.spans import wanted
from firstfault.errors import InputError, TooLargeError
from firstfault.otlp.compression import encoding_of
from firstfault.otlp.schema import REQUESTS
from firstfault.receiver.intake import Intake
from firstfault.receiver.queue import PATIENCE, RETRY_AFTER, BusyError

MAX_EXPORTS, _READERS = 64, 6
"""How many exports may wait, and how many of those may hold their message."""
_AT_ONCE = 1
"""Seconds. A call that fails sooner than this, with time to spare, did not fail for being slow."""

log = logging.getLogger(__name__)


@lru_cache(maxsize=1)
def _warn_of_refusals(limit: int, minute: int) -> None:
    """The cache keeps it to once a minute."""
    log.warning(
        "OTLP/gRPC requests are being lost before they can be read. Usually the sender compresses with zstd or snappy: "
        "set `compression: gzip`, or send zstd to the OTLP/HTTP port. A request over %d MiB ends in the same way.",
        limit >> 20,
    )


def _message(intake: Intake, signal: str, messages: Iterator[bytes], context: Any) -> bytes:
    """grpcio itself refuses an unknown compression and a message that is too long. It does not tell us which it was."""
    began = time.monotonic()
    try:
        return next(messages, b"")
    except grpc.RpcError:
        if time.monotonic() - began > _AT_ONCE or context.time_remaining() < _AT_ONCE / 10:
            raise intake.refused(signal, BusyError()) from None
        _warn_of_refusals(intake.limit, int(began // 60))
        raise intake.refused(signal, InputError("the request ended before its message could be read")) from None


def _read(
    intake: Intake, readers: threading.Semaphore, signal: str, columns: bool, messages: Iterator[bytes], context: Any
) -> Any:
    if not readers.acquire(timeout=PATIENCE):
        raise intake.refused(signal, BusyError())
    try:
        data = _message(intake, signal, messages, context)
        return intake.accept(signal, data, encoding_of(data), columns=columns)
    finally:
        readers.release()


def _export(
    intake: Intake | str,
    admit: Callable[[Any], None],
    readers: threading.Semaphore,
    signal: str,
    columns: bool,
    messages: Iterator[bytes],
    context: Any,
) -> Any:
    """It is declared as a stream, which is the same on the wire, so that the message is read only when asked for."""
    admit(context)
    try:
        if isinstance(intake, str):
            raise InputError(intake)
        return _read(intake, readers, signal, columns, messages, context).SerializeToString()
    except TooLargeError as error:  # With no RetryInfo, this code tells the sender not to try again.
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"the request is too large: {error}; send smaller batches")
    except InputError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except BusyError as error:
        status = status_pb2.Status(code=code_pb2.UNAVAILABLE, message=str(error))
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=Duration(seconds=RETRY_AFTER)))
        context.abort_with_status(rpc_status.to_status(status))


def _want(admit: Callable[[Any], None], _: Iterator[bytes], context: Any) -> bytes:
    admit(context)
    return wanted().SerializeToString()


def services(intake: Intake | str, admit: Callable[[Any], None]) -> dict[str, dict[str, Any]]:
    """The handlers, by service and method. Text in place of an `intake` is why no telemetry is taken here."""
    export, handler = (
        partial(_export, intake, admit, threading.Semaphore(_READERS)),
        grpc.stream_unary_rpc_method_handler,
    )
    return {
        next(iter(request.file.services_by_name.values())).full_name: {
            "Export": handler(partial(export, signal, False))
        }
        for signal, request in REQUESTS.items()
    } | {
        "firstfault.v1.Columns": {
            "Want": handler(partial(_want, admit)),
            "Export": handler(partial(export, "traces", True)),
        }
    }
