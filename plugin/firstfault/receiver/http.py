"""The OTLP/HTTP port."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from aiohttp.typedefs import Middleware
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2

from firstfault.errors import InputError, TooLargeError
from firstfault.otlp.compression import ENCODINGS
from firstfault.receiver.intake import Intake
from firstfault.receiver.queue import RETRY_AFTER, BusyError

PROTOBUF, JSON = "application/x-protobuf", "application/json"
UPLOAD_SECONDS = 30
_CODES = {401: code_pb2.UNAUTHENTICATED, 403: code_pb2.PERMISSION_DENIED, 503: code_pb2.UNAVAILABLE}
_CODES |= {404: code_pb2.NOT_FOUND, 413: code_pb2.RESOURCE_EXHAUSTED}
_PER_REQUEST = 256 << 10
"""What a connection and its buffers are counted as."""


def _reply(request: web.Request, message: Message, status: int = 200) -> web.Response:
    headers = {"Retry-After": str(RETRY_AFTER)} if status == 503 else None
    if request.content_type == PROTOBUF:
        return web.Response(status=status, body=message.SerializeToString(), content_type=PROTOBUF, headers=headers)
    body = json_format.MessageToJson(message, indent=None).encode()
    return web.Response(status=status, body=body, content_type=JSON, headers=headers)


def refusal(request: web.Request, status: int, message: str) -> web.Response:
    return _reply(
        request, status_pb2.Status(code=_CODES.get(status, code_pb2.INVALID_ARGUMENT), message=message), status
    )


class _Exports:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._held = intake, 0
        self._threads = ThreadPoolExecutor(32)  # Its own, so that senders who wait do not hold up the page.

    async def _accept(self, request: web.Request, signal: str, encoding: str) -> Message:
        intake, body = self._intake, bytearray()
        self._held += _PER_REQUEST
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._held += len(chunk)
                    if max(len(body), request.content_length or 0) > intake.limit:
                        raise intake.refused(signal, TooLargeError(f"it is over {intake.limit >> 20} MiB"))
                    if self._held > 2 * intake.limit:
                        raise intake.refused(signal, BusyError())
            response: Message = await asyncio.get_running_loop().run_in_executor(
                self._threads, lambda: intake.accept(signal, bytes(body), encoding, request.content_type == JSON)
            )
        except (TimeoutError, ConnectionError):
            raise intake.refused(signal, BusyError()) from None
        except web.RequestPayloadError:
            raise intake.refused(signal, InputError("the request's body is malformed")) from None
        finally:
            self._held -= _PER_REQUEST + len(body)
            body.clear()
        return response

    async def export(self, request: web.Request) -> web.Response:
        encoding = request.headers.get("Content-Encoding", "").strip().lower().removeprefix("identity")
        signal, unsupported = request.match_info["signal"], ""
        if request.content_type not in (PROTOBUF, JSON):
            unsupported = f"Content-Type must be {PROTOBUF} or {JSON}"
        elif encoding and encoding not in ENCODINGS:
            unsupported = f"Content-Encoding must be one of {', '.join(ENCODINGS)}, or absent"
        if unsupported:
            return refusal(request, 415, str(self._intake.refused(signal, InputError(unsupported))))
        try:
            return _reply(request, await self._accept(request, signal, encoding))
        except TooLargeError as error:
            return refusal(request, 413, f"the request is too large: {error}; send smaller batches")
        except InputError as error:
            return refusal(request, 400, str(error))
        except BusyError as error:
            return refusal(request, 503, str(error))


async def _elsewhere(request: web.Request) -> web.Response:
    return refusal(request, 404, "post to /v1/traces, /v1/logs or /v1/metrics")


def application(intake: Intake | str, door: Middleware) -> web.Application:
    """Text in place of an `intake` is why no telemetry is taken here."""

    async def turn_away(request: web.Request) -> web.Response:
        return refusal(request, 400, str(intake))

    app = web.Application(middlewares=[door], handler_args={"auto_decompress": False, "read_bufsize": 64 << 10})
    app.router.add_post(
        "/v1/{signal:traces|logs|metrics}", turn_away if isinstance(intake, str) else _Exports(intake).export
    )
    app.router.add_post("/{path:.*}", _elsewhere)
    return app
