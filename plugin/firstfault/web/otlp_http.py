"""The OTLP/HTTP port."""

import asyncio

from aiohttp import web
from google.protobuf import json_format
from google.rpc import code_pb2, status_pb2

from firstfault.errors import InputError
from firstfault.otlp.request import MAX_REQUEST_BYTES, decode
from firstfault.web import guard
from firstfault.web.inbox import RETRY_AFTER, BusyError
from firstfault.web.live import Live

PROTOBUF, JSON = "application/x-protobuf", "application/json"
_CODES = {401: code_pb2.UNAUTHENTICATED, 403: code_pb2.PERMISSION_DENIED, 503: code_pb2.UNAVAILABLE}


def _refusal(request: web.Request, status: int, message: str) -> web.Response:
    body = status_pb2.Status(code=_CODES.get(status, code_pb2.INVALID_ARGUMENT), message=message)
    headers = {"Retry-After": str(RETRY_AFTER)} if status == 503 else None
    if request.content_type == PROTOBUF:
        return web.Response(status=status, body=body.SerializeToString(), content_type=PROTOBUF, headers=headers)
    return web.Response(status=status, text=json_format.MessageToJson(body), content_type=JSON, headers=headers)


def application(live: Live) -> web.Application:
    async def export(request: web.Request) -> web.Response:
        signal, json = request.match_info["signal"], request.content_type == JSON
        if not json and request.content_type != PROTOBUF:
            return _refusal(request, 415, f"Content-Type must be {PROTOBUF} or {JSON}")
        try:
            data = await request.read()
            await asyncio.to_thread(lambda: live.inbox.put(decode(signal, data, json=json and bool(data))))
        except web.HTTPRequestEntityTooLarge:
            live.lost["too_large"] += 1
            return _refusal(request, 413, f"a request may hold {MAX_REQUEST_BYTES >> 20} MiB after decompression")
        except (InputError, web.RequestPayloadError) as error:
            live.lost["unreadable"] += 1
            return _refusal(request, 400, str(error))
        except BusyError as error:
            return _refusal(request, 503, str(error))
        return web.Response(body=b"{}" if json else b"", content_type=request.content_type)

    app = web.Application(
        client_max_size=MAX_REQUEST_BYTES, middlewares=[guard.guard(live.settings, guard.senders, _refusal)]
    )
    app.router.add_post("/v1/{signal:traces|logs|metrics}", export)
    return app
