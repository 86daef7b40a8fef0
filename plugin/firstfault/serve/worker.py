"""A worker in scale-out: it turns its share of the telemetry into summaries, and reports them to the scorer."""

import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import accumulate

import grpc
import msgspec
from aiohttp import web

from firstfault.base.packing import pack
from firstfault.receiver.feed import Feed, Inflow
from firstfault.receiver.queue import LINGER
from firstfault.serve import guard, tls
from firstfault.serve.coordinator import FORMAT, STOPPING
from firstfault.settings import Settings
from firstfault.summary.summary import Summary
from firstfault.v1.workers_pb2 import Receipt, WorkerReport

BEAT, HURRY, TIMEOUT = 0.5, 0.05, 4
"""Seconds between reports, the same while more is waiting than one can hold, and for an answer."""
MAX_TICKS, MAX_BYTES = 16, 2 << 20
"""A report holds so many summaries, and ends with the one that takes it past so many bytes."""

log = logging.getLogger(__name__)


def _since(now: Inflow, told: Inflow) -> Inflow:
    return msgspec.structs.replace(
        now,
        received=dict(Counter(now.received) - Counter(told.received)),
        dropped=dict(Counter(now.dropped) - Counter(told.dropped)),
        throttled=now.throttled - told.throttled,
    )


class Worker:
    def __init__(self, settings: Settings, clock: Callable[[], int] = time.time_ns) -> None:
        self.settings, self.stopping = settings, threading.Event()
        self.feed = Feed(settings, clock, self._keep)
        self.intake = self.feed.intake
        self.feed.doubt_all()  # The first traces began on other workers.
        self._name, self._problem = uuid.uuid4().hex, "no report has been sent yet"
        self._outbox: dict[int, bytes] = {}
        self._through, self._lock = 0, threading.Lock()
        self._inflow = self._told = self.feed.inflow()

    def _keep(self, summary: Summary) -> None:
        data = pack(summary.state())
        with self._lock:
            self._outbox[summary.end] = data
            if sum(map(len, self._outbox.values())) > self.settings.limits.queued:
                del self._outbox[min(self._outbox)]
                self.feed.counts.dropped["unsent_summary"] += 1

    def work(self, timeout: float) -> None:
        self.feed.work(self.intake.queue.take(timeout))
        self._through, self._inflow = self.feed.through, self.feed.inflow()

    def leave(self) -> None:
        self.work(0)
        self.feed.flush()
        self._through = STOPPING

    def report(self, send: Callable[[WorkerReport], Receipt]) -> bool:
        """Sends the oldest summaries that the scorer has yet to close, and returns whether that was all of them."""
        through, inflow = self._through, self._inflow
        with self._lock:
            ends = sorted(self._outbox)
            sizes = accumulate((len(self._outbox[end]) for end in ends), initial=0)
            sent = {
                end: self._outbox[end] for end, size in zip(ends[:MAX_TICKS], sizes, strict=False) if size < MAX_BYTES
            }
        whole = len(sent) == len(ends)
        report = WorkerReport(worker=self._name, format=FORMAT, tick=self.feed.summarizer.buffer.tick, summaries=sent)
        report.log_text = self.settings.log_text
        report.through = through if whole else max(sent)
        report.inflow = msgspec.msgpack.encode(_since(inflow, self._told))
        closed, self._told = send(report).closed, inflow
        with self._lock:
            self._outbox = {end: data for end, data in self._outbox.items() if end > closed}
        return whole

    def run(self, stop: threading.Event) -> None:
        reporter = threading.Thread(target=self._keep_reporting, args=[left := threading.Event()], daemon=True)
        reporter.start()
        while not stop.is_set():
            self.work(LINGER)
        self.leave()
        left.set()
        reporter.join(2 * TIMEOUT)

    def _keep_reporting(self, left: threading.Event) -> None:
        token = self.settings.otlp_token or self.settings.token
        metadata = (("authorization", f"Bearer {token}"),) if token else ()
        while True:
            # Each attempt has a new channel, which finds the scorer's new address and reads renewed certificates.
            try:
                with tls.channel(self.settings) as channel:
                    call = channel.unary_unary(
                        "/firstfault.v1.Workers/Report", WorkerReport.SerializeToString, Receipt.FromString
                    )
                    while True:
                        last = left.is_set()
                        whole = self.report(partial(call, timeout=TIMEOUT, metadata=metadata))
                        self._note("")
                        if last and whole:
                            return
                        time.sleep(BEAT if whole else HURRY)
            except (grpc.RpcError, OSError) as error:
                self._note(error.details() or "" if isinstance(error, grpc.Call) else str(error))
                time.sleep(BEAT)

    def _note(self, problem: str) -> None:
        if problem and problem != self._problem:
            log.warning("Cannot report to the scorer, and will keep trying: %s", problem)
        elif self._problem and not problem:
            log.info("Reporting to the scorer")
        self._problem = problem

    def site(self) -> web.Application:
        """Only the probes. The scorer has the page, and the metrics of all."""

        async def health(_: web.Request) -> web.Response:
            return web.json_response({"state": "cut off" if self._problem else "reporting"})

        app = web.Application()
        app.add_routes(web.get(path, health) for path in guard.PROBES)
        return app
