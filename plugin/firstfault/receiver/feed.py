"""Requests in, summaries out, by the data's times and the wall clock."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from msgspec import Struct

from firstfault.base.cache import fit_caches
from firstfault.base.packing import State
from firstfault.base.time import SECOND
from firstfault.conventions.records import SIGNALS, Records, read
from firstfault.doctor.clocks import Clocks
from firstfault.doctor.parentage import Parentage, Tracing
from firstfault.errors import InputError
from firstfault.otlp.request import Request
from firstfault.receiver.intake import Intake
from firstfault.receiver.queue import LINGER, LONGEST_LINGER
from firstfault.receiver.watermark import LEAP, STALE, Watermark
from firstfault.settings import Settings
from firstfault.summary.buffer import Counts
from firstfault.summary.losses import ANYONE, Source
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

MAX_PARSED = 5000
"""New shapes of log line that are parsed at one go. More would hold up everything else."""

log = logging.getLogger(__name__)


class Inflow(Struct):
    """How the telemetry is arriving. `Status` describes the fields."""

    received: dict[str, int]
    dropped: dict[str, int]
    throttled: int
    arrived: dict[Source, float]
    silent_for: dict[str, float]
    wait: float


@contextmanager
def surviving(counts: Counts) -> Iterator[None]:
    """No data may stop the service: the tick is lost, and the next one is tried."""
    try:
        yield
    except Exception:
        log.exception("a tick could not be scored")
        counts.dropped["failed_tick"] += 1


class Feed:
    def __init__(self, settings: Settings, clock: Callable[[], int], take: Callable[[Summary], None]) -> None:
        self.summarizer = Summarizer(settings.tick, settings.limits, shared=settings.role == "worker")
        self.intake = Intake(settings.limits, clock, lambda: self.summarizer.buffer.closed)
        self.counts, self.templates = self.summarizer.counts, self.summarizer.templates
        fit_caches(settings.limits)
        self.through = 0
        """Every summary of a tick that ends by this time has been taken."""
        self._limits, self._clock, self._take = settings.limits, clock, take
        self._watermark, self._parentage, self._clocks = (
            Watermark(round(settings.lateness * SECOND)),
            Parentage(),
            Clocks(),
        )
        self._settings, self._heard, self._lingered = settings, dict[str, int](), 0

    def learned(self) -> tuple[int, int]:
        return self.summarizer.learned()

    def state(self) -> State:
        return self.summarizer.state()

    def resume(self, state: State | None, closed: int, waiting: Iterable[Records]) -> None:
        if state:
            self.summarizer.restore(state)
        self.summarizer.buffer.closed = closed
        for records in waiting:
            self._watermark.advance(self.summarizer.buffer.add(records).time, self._clock())
            self.counts.accepted[SIGNALS[type(records)]] = 0
        if self.summarizer.buffer.closed:  # Some of what was on its way at the stop is gone.
            self.doubt_all()

    def take(self) -> list[Request]:
        """Waits for requests to gather, but not past the time at which the next tick can close."""
        began, buffer = self._clock(), self.summarizer.buffer
        left = (min(buffer.parts, default=0) + self._watermark.wait - began) / SECOND
        requests = self.intake.queue.take(min(max(left, LINGER), LONGEST_LINGER))
        self._lingered = max(self._clock() - began - round(LINGER * SECOND), 0)
        return requests

    def work(self, requests: Sequence[Request]) -> None:
        """Files the requests, and hands on every tick that is due."""
        wall, watermark, buffer = self._clock(), self._watermark, self.summarizer.buffer
        for records in read(requests, self._unreadable, MAX_PARSED, self._settings):
            kept = buffer.add(records, latest=wall + LEAP, arrival=wall)
            watermark.saw(kept, buffer.closed, wall, self._lingered)
            self._parentage.add(records, wall)
            self._clocks.add(records, wall)
            if len(kept.time):
                self._heard[SIGNALS[type(records)]] = wall
        # A backlog's senders wait their turn, which loses nothing.
        pouring, losses = watermark.pouring(wall), self.intake.take_losses()
        self._doubt(+losses if pouring else losses, wall)
        self.intake.shedder.update(buffer, wall - STALE, self.intake.queue.crowded and not pouring, wall)
        self._close(wall, keep=self._limits.records)
        self._close(due := watermark.until(wall))
        self.through = max(due, buffer.closed)
        watermark.pause(self._clock() - wall)

    def flush(self) -> None:
        """Hands on the open ticks as they are."""
        self.doubt_all()
        self._close(self._clock())

    def doubt_all(self) -> None:
        self._doubt({(signal, ANYONE): 0 for signal in SIGNALS.values()}, self._clock())

    def _doubt(self, losses: Mapping[Source, int], wall: int) -> None:
        """The lost records belong to any tick that is open, or is about to be."""
        ticks = 2 + sum(end <= wall for end in self.summarizer.buffer.parts) if losses else 0
        for source, records in losses.items():
            self.summarizer.losses.note(source, records, ticks)

    def _close(self, until: int, keep: int = 0) -> None:
        with surviving(self.counts):
            for summary in self.summarizer.close(until, keep):
                self._take(replace(summary, held=self._watermark.spans_held))

    def _unreadable(self, error: Exception) -> None:
        if not isinstance(error, InputError):
            log.error("a request could not be read", exc_info=error)
        self.counts.dropped["unreadable"] += 1

    def tracing(self) -> Tracing:
        return self._clocks.completed(self._parentage.examine(self._clock()))

    def inflow(self) -> Inflow:
        wall, counts = self._clock(), self.summarizer.counts
        return Inflow(
            received=dict(counts.accepted),
            dropped=dict(counts.dropped + self.intake.dropped.copy()),
            throttled=self.intake.throttled,
            arrived=self.summarizer.losses.arrived,
            silent_for={signal: (wall - heard) / SECOND for signal, heard in self._heard.items()},
            wait=self._watermark.wait / SECOND,
        )
