"""Requests in, summaries out, by the data's times and the wall clock."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from msgspec import Struct

from firstfault.errors import InputError
from firstfault.incidents.clocks import Clocks
from firstfault.incidents.parentage import Parentage, Tracing
from firstfault.otlp.columns import SECOND
from firstfault.otlp.memo import fit_caches
from firstfault.otlp.records import SIGNALS, Records, read
from firstfault.otlp.request import Request
from firstfault.settings import Settings
from firstfault.summary.buffer import Counts
from firstfault.summary.losses import ANYONE, Source
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary
from firstfault.web.intake import Intake
from firstfault.web.pacing import LEAP, STALE, Pacer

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
        fit_caches(settings.limits)
        self.through = 0
        """Every summary of a tick that ends by this time has been taken."""
        self._limits, self._clock, self._take = settings.limits, clock, take
        self._pacer, self._parentage, self._clocks = Pacer(round(settings.lateness * SECOND)), Parentage(), Clocks()
        self._log_text, self._heard = settings.log_text, dict[str, int]()

    def resume(self, waiting: Iterable[Records]) -> None:
        """Takes back the records of the ticks that were open at the last stop."""
        for records in waiting:
            self._pacer.advance(self.summarizer.buffer.add(records).time, self._clock())
            self.summarizer.counts.accepted[SIGNALS[type(records)]] = 0
        if self.summarizer.buffer.closed:  # Some of what was on its way at the stop is gone.
            self.doubt_all()

    def work(self, requests: Sequence[Request]) -> None:
        """Files the requests, and hands on every tick that is due."""
        wall, pacer, buffer = self._clock(), self._pacer, self.summarizer.buffer
        for records in read(requests, self._unreadable, MAX_PARSED, self._log_text):
            kept = buffer.add(records, latest=wall + LEAP, arrival=wall)
            pacer.saw(kept, buffer.closed, wall)
            self._parentage.add(records, wall)
            self._clocks.add(records, wall)
            if len(kept.time):
                self._heard[SIGNALS[type(records)]] = wall
        # A backlog's senders wait their turn, which loses nothing.
        pouring, losses = pacer.pouring(wall), self.intake.take_losses()
        self._doubt(+losses if pouring else losses, wall)
        self.intake.shedder.update(buffer, wall - STALE, self.intake.inbox.crowded and not pouring, wall)
        self._close(wall, keep=self._limits.records)
        self._close(due := pacer.until(wall))
        self.through = max(due, buffer.closed)
        pacer.pause(self._clock() - wall)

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
        with surviving(self.summarizer.counts):
            for summary in self.summarizer.close(until, keep):
                self._take(replace(summary, held=self._pacer.spans_held))

    def _unreadable(self, error: Exception) -> None:
        if not isinstance(error, InputError):
            log.error("a request could not be read", exc_info=error)
        self.summarizer.counts.dropped["unreadable"] += 1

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
            wait=self._pacer.wait / SECOND,
        )
