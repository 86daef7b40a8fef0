"""The commands that run the live sidecar."""

import asyncio
import ctypes
import logging
import platform
import time
from contextlib import ExitStack, closing
from functools import partial

from firstfault.base.text import printable
from firstfault.base.time import SECOND
from firstfault.cli.output import note, progress, show
from firstfault.incidents.news import Announcer
from firstfault.incidents.verdict import Verdict
from firstfault.otlp.request import decode
from firstfault.serve import access
from firstfault.serve.live import Live
from firstfault.serve.status import Status
from firstfault.settings import Settings
from firstfault.simulation import scenarios
from firstfault.simulation.emit import emit

log = logging.getLogger(__name__)
_M_ARENA_MAX = -8


class _Log:
    def __init__(self, status: Status) -> None:
        self._announcer = Announcer(status.open_verdicts)

    def export(self, status: Status, changed: list[Verdict]) -> None:
        for event, verdict in self._announcer.news(changed):
            log.info("Incident %s %s: %s", verdict.id, event, printable(verdict.summary))


def _prepare() -> None:
    """Sets up a process that will run for long."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    if platform.libc_ver()[0] == "glibc":  # Otherwise each thread keeps the memory of its largest request.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _listen(live: Live, otlp: bool) -> None:
    from firstfault.serve import server
    from firstfault.web import site
    from firstfault_exporters.prometheus import Prometheus

    asyncio.run(server.serve(live, site.application(live, Prometheus(lambda: live.status).scrape), otlp))


def work(settings: Settings) -> None:
    from firstfault.serve import server
    from firstfault.serve.worker import Worker

    _prepare()
    asyncio.run(server.serve(worker := Worker(settings), worker.site()))


def serve(settings: Settings) -> None:
    from firstfault_exporters.delivery import Delivery
    from firstfault_exporters.destinations import destinations

    access.check(settings)
    _prepare()
    live = Live(settings)
    note(f"Models run on {live.status.provider}.")
    if settings.prometheus_url or settings.jaeger_url:
        from firstfault.cli.warm_up import warm_up

        live.warm_up = partial(warm_up, live)
    if not settings.state_dir:
        note("Nothing is saved, so a restart begins a new warm-up. Give --state-dir to keep what is learned.")
    live.exporters.append(_Log(live.status))
    with closing(live), ExitStack() as stack:
        for destination in destinations(settings):
            stack.enter_context(closing(Delivery.attached(destination, live)))
            note(f"Incidents are sent to {destination.name}.")
        if live.attempts and not settings.public_url:
            note(f"Their links lead to {settings.site}. Set public_url if people reach the page elsewhere.")
        if settings.otlp_endpoint:
            from firstfault_exporters.otlp import Otlp

            live.exporters.append(stack.enter_context(closing(Otlp(settings, lambda: live.status))))
        _listen(live, otlp=True)


def demo(settings: Settings, keep_serving: bool, json: bool) -> None:
    # Above all, it must not touch a real store.
    kept = {"web", "device", "token", "allow_anonymous", "tls_cert", "tls_key", "tls_client_ca", "public_url"}
    settings = Settings(**settings.model_dump(include=kept))
    if keep_serving:
        access.check(settings)
    world = scenarios.demo(start=(int(time.time()) - 600) // 60 * 60)
    now = 0
    live = Live(settings, clock=lambda: now)
    live.otlp = None
    note(f"Simulating a shop of {len(world.pods)} pods, one of which is about to fail.")
    note(f"Models run on {live.status.provider}.")
    with progress("Diagnosing") as advance:
        for export in emit(world, period=10):
            now = (world.start + export.second) * SECOND
            live.work([decode(export.signal, export.data)])
            advance(export.second / world.seconds)
    show(live.status.incidents, json)
    if keep_serving:
        _prepare()
        _listen(live, otlp=False)
