"""Starts the three listeners and the scoring thread, and stops them in order."""

import asyncio
import gc
import logging
import signal
import threading
from contextlib import AsyncExitStack

from aiohttp import web
from aiohttp.http import HttpProcessingError

from firstfault.errors import InputError
from firstfault.receiver import http as otlp_http
from firstfault.serve import access, grpc_server, guard
from firstfault.serve.live import Live
from firstfault.serve.tls import Certificates
from firstfault.serve.worker import Worker

GRACE = 3
"""Seconds that requests in flight have to finish at a stop."""

log = logging.getLogger(__name__)
# A malformed request is the client's to mend, and aiohttp would log its headers, token and all.
_http_log = log.getChild("http")
_http_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


def _bound(address: str, port: int) -> str:
    return address if address.startswith("unix:/") else f"{address.rpartition(':')[0]}:{port}"


async def _listen(stack: AsyncExitStack, app: web.Application, address: str, tls: Certificates | None) -> str:
    host, _, port = address.rpartition(":")
    runner = web.AppRunner(app, access_log=None, logger=_http_log, shutdown_timeout=GRACE)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host.strip("[]"), int(port), ssl_context=tls.for_http() if tls else None).start()
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from error
    return _bound(address, runner.addresses[0][1])


def otlp_application(live: Live | Worker) -> web.Application:
    return otlp_http.application(live.intake, guard.guard(live.settings, guard.senders, otlp_http.refusal))


async def serve(live: Live | Worker, site: web.Application, otlp: bool = True) -> None:
    """Runs until SIGINT or SIGTERM. Without `otlp`, only the web port listens."""
    gc.freeze()  # The libraries' objects stay for good, and need not be searched for cycles again and again.
    settings = live.settings
    tls = Certificates(settings) if settings.tls_cert else None
    loop, stop = asyncio.get_running_loop(), threading.Event()
    stopping = loop.create_future()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.cancel)
    async with AsyncExitStack() as stack:
        scoring = asyncio.create_task(asyncio.to_thread(live.run, stop))
        stack.push_async_callback(lambda: scoring)
        stack.callback(stop.set)
        if otlp:
            server, port = grpc_server.start(live, settings.grpc, tls)
            stack.push_async_callback(asyncio.to_thread, lambda: server.stop(GRACE).wait())
            http = await _listen(stack, otlp_application(live), settings.http, tls)
            log.info("OTLP/gRPC on %s, OTLP/HTTP on %s", _bound(settings.grpc, port), http)
            if isinstance(live, Live):
                live.otlp = _bound(settings.grpc, port), http
            if isinstance(live, Live) and access.is_exposed(settings, settings.grpc):
                log.warning("Off loopback, the processor cannot follow incidents without a token: %s", access.NO_TOKEN)
        page = await _listen(stack, site, settings.web, tls)
        log.info("%s at %s://%s/", "The page is" if isinstance(live, Live) else "Probes are", settings.scheme, page)
        await asyncio.wait([stopping, scoring], return_when=asyncio.FIRST_COMPLETED)
        live.stopping.set()
