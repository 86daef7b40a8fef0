"""Glaring faults, and a sidecar in this process whose clock is injected."""

import asyncio
import threading
from contextlib import contextmanager

import numpy as np
from aiohttp import web

from firstfault.otlp.request import decode
from firstfault.serve.live import Live
from firstfault.settings import Settings
from firstfault.simulation.emit import emit
from firstfault.simulation.system import Call, Operation, Say, Style, System
from firstfault.simulation.world import EPOCH, Effect, World
from firstfault.web import site
from firstfault_exporters.prometheus import Prometheus
from telemetry import CLIENT, at, line, logs, metrics, point, span, traces

MARKUP = "<img src onerror></script><!channel> @here [a](//b) {{ x }}\"\"''``````\\"
"""Its quotes are empty and it assigns nothing, so masking leaves it whole."""
SECRETS = ("correct-horse", "ada@example.org", "4111111111111111", "eyJhbGciOiJub25lIn")
LEAK = f"password={SECRETS[0]} for {SECRETS[1]} card {SECRETS[2]} {SECRETS[3]}"


class Sidecar:
    def __init__(self, now=0, **settings):
        self.now = now
        self.live = Live(Settings(**settings), clock=lambda: at(self.now))

    def at(self, now, *requests):
        self.now = now
        self.live.work([decode(*request) for request in requests])
        return self.live.status

    def play(self, exports, after=0, until=10**9):
        for each in exports:
            if after < each.second <= until:
                self.at(each.second, (each.signal, each.data))
        return self.live.status

    @contextmanager
    def listening(self, tls=None, application=None, port=0):
        """Gives the address of its web port, or of another application."""
        loop = asyncio.new_event_loop()
        metrics = Prometheus(lambda: self.live.status).scrape
        app = application(self.live) if application else site.application(self.live, metrics)
        runner = web.AppRunner(app, shutdown_timeout=1)
        (thread := threading.Thread(target=loop.run_forever)).start()

        async def start():
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()

        try:
            asyncio.run_coroutine_threadsafe(start(), loop).result()
            yield f"127.0.0.1:{runner.addresses[0][1]}"
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


def quiet_world(system, seconds, start=EPOCH):
    system.style = Style(noise=0)
    return World(system, seconds, np.random.default_rng(0), start)


def trio(service="payment", operation="/charge", seconds=600, start=EPOCH):
    """Five instances: web calls checkout, which calls three of `service`."""
    last = Operation(service, operation, 0.03, steps=[Say("charging card")])
    checkout = Operation("checkout", "/orders", 0.02, steps=[Call(last)])
    entry = Operation("web", "/buy", 0.01, steps=[Call(checkout)])
    return quiet_world(System({"web": 1, "checkout": 1, service: 3}, [(entry, 10)], nodes=1), seconds, start)


def broken(world, service="payment", during=slice(240, 360), complaint="the ledger is locked"):
    """The requests of the world, in which the first pod of `service` fails in every way at once."""
    pod = world.running(service, 0)[0]
    for effect, size in {Effect.THROW: 0.6, Effect.STALL: 0.5, Effect.CPU: 6, Effect.MEMORY: 4}.items():
        pod.effects[effect, during] += size
    pod.complaint = complaint
    return pod.name, emit(world, 10)


def marked_up():
    """A fault whose service, span name and log line hold markup, and whose log holds secrets."""
    return broken(trio(MARKUP, f"/pay{MARKUP}"), MARKUP, complaint=f"declined {LEAK} {MARKUP}")


def crowd():
    """500 instances: a gateway calls 9 services, each of which calls 10 more. One of those fails at 150 s."""
    letters = "abcdefghij"
    leaves = [
        [Operation(f"store-{a}{b}", "/read", 0.01, steps=[Say("read row")]) for b in letters] for a in letters[:9]
    ]
    middle = [
        Operation(f"domain-{a}", "/query", 0.01, steps=[Call(leaf) for leaf in group], parallel=True)
        for a, group in zip(letters, leaves, strict=False)
    ]
    gateway = Operation("gateway", "/search", 0.01, steps=[Call(each) for each in middle], parallel=True)
    names = [each.service for each in (gateway, *middle, *(leaf for group in leaves for leaf in group))]
    return broken(
        quiet_world(System(dict.fromkeys(names, 5), [(gateway, 5)], nodes=1), 240), "store-cd", slice(150, 240)
    )


def failing_cart(sidecar, after, until):
    """It fails from 150 s on."""
    for second in range(after + 5, until, 10):
        broken = second > 150
        spans = [span(100 * second + n, second - 1, second - 0.99, error=broken) for n in range(30)]
        written = line("ERROR out of carts" if broken else "loaded cart", second - 1, 100 * second)
        measured = metrics("cart", "cpu", "gauge", [point(second, as_int=1)])
        status = sidecar.at(second, traces("cart", *spans), logs("cart", written), measured)
    return status


def calls(first, count, ahead=0.0, lost=0, callee="cart"):
    """web calls cart, and cart calls stock. cart's clock is `ahead`, and one in `lost` of web's traces is missing."""
    web, cart, stock = [], [], []
    for trace in range(first, first + count):
        now = trace / 10
        if not lost or trace % lost:
            web += [span(1, now, now + 0.09, trace=trace), span(2, now + 0.01, now + 0.08, 1, kind=CLIENT, trace=trace)]
        cart.append(span(3, now + ahead + 0.011, now + ahead + 0.079, 2, trace=trace))
        cart.append(span(4, now + ahead + 0.03, now + ahead + 0.06, 3, kind=CLIENT, trace=trace))
        stock.append(span(5, now + 0.031, now + 0.059, 4, trace=trace))
    return [traces("web", *web), traces(callee, *cart), traces("stock", *stock)]
