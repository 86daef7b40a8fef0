"""Starts the three listeners and the scoring thread, and stops them in order."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack

from aiohttp import web

from firstfault.errors import InputError
from firstfault.settings import Settings
from firstfault.web import grpc_server, otlp_http, site
from firstfault.web.live import Live

log = logging.getLogger(__name__)


def _bound(address: str, port: int) -> str:
    return address if address.startswith("unix:/") else f"{address.rpartition(':')[0]}:{port}"


async def _listen(stack: AsyncExitStack, app: web.Application, address: str) -> str:
    host, _, port = address.rpartition(":")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host.strip("[]"), int(port)).start()
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from error
    return _bound(address, runner.addresses[0][1])


async def serve(live: Live, settings: Settings, metrics: Callable[[], bytes], otlp: bool = True) -> None:
    """Runs until SIGINT or SIGTERM. Without `otlp`, only the web port listens."""
    loop, stop = asyncio.get_running_loop(), threading.Event()
    stopping = loop.create_future()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.cancel)
    async with AsyncExitStack() as stack:
        scoring = asyncio.create_task(asyncio.to_thread(live.run, stop))
        stack.push_async_callback(lambda: scoring)
        stack.callback(stop.set)
        if otlp:
            server, port = grpc_server.start(live, settings.grpc)
            stack.callback(lambda: server.stop(1).wait())
            http = await _listen(stack, otlp_http.application(live), settings.http)
            log.info("OTLP/gRPC on %s, OTLP/HTTP on %s", _bound(settings.grpc, port), http)
        page = await _listen(stack, site.application(live, metrics), settings.web)
        log.info("The page is at http://%s/", page)
        await asyncio.wait([stopping, scoring], return_when=asyncio.FIRST_COMPLETED)
