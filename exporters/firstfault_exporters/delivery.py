"""Keeps one destination up to date, on a thread of its own, through its failures and our restarts."""

import dataclasses
import hashlib
import logging
import math
import threading
import time

from firstfault.base.time import parse_time
from firstfault.incidents import news
from firstfault.incidents.news import gist
from firstfault.incidents.verdict import CRITICAL, Verdict
from firstfault.report.links import links
from firstfault.serve.live import Live
from firstfault.serve.status import Status
from firstfault.settings import Settings
from firstfault.store.store import Store
from firstfault_exporters.notice import DeliveryError, Destination, Notice

FIRST_RETRY, LONGEST_RETRY = 1.0, 60.0
GIVE_UP = 86400.0
"""Seconds of failure after which an incident that has ended is no longer news."""
CAP_WINDOW = 600.0
STALE = 3600.0
_GAINING = 3.0
"""Data is a backlog if it is over STALE seconds behind, and gains this many in a tick. A wrong clock gains none."""
HELD_FOR = 15.0
"""An incident in a backlog is told of only if it is still open when the backlog has stopped for this many seconds."""

log = logging.getLogger(__name__)


@dataclasses.dataclass
class _Pending:
    verdict: Verdict
    """Only the latest is kept, so what waits for a dead destination is one verdict for each incident."""
    until: int
    told: str = ""
    """The gist that was last delivered."""
    doubtful: str = ""
    """The key of a notice that was sent and got no answer."""
    sent: float = -math.inf
    retry: float = -math.inf
    failures: int = 0
    held: bool = False
    """Whether it was found in a backlog, and may be long over."""


class Delivery:
    def __init__(self, destination: Destination, settings: Settings, status: Status, store: Store | None) -> None:
        self._destination, self._settings, self._store = destination, settings, store
        self._changed, self._closing = threading.Condition(), False
        self._lag = math.inf
        self._announced: list[float] = []
        """When it was told of each new incident, within CAP_WINDOW."""
        self.attempts = {(destination.name, outcome): 0 for outcome in ("sent", "failed")}
        told, now = store.deliveries(destination.name) if store else {}, status.frame.graph.end if status.frame else 0
        self._pending = {
            verdict.id: _Pending(verdict, now, told.get(verdict.id, ""))
            for verdict in status.incidents
            if verdict.id in told or (not verdict.ended_at and self._wants(verdict))
        }
        for incident in self._pending.keys() - told.keys():
            self._save(incident, "")
        self._thread = threading.Thread(target=self._run, name=destination.name, daemon=True)
        self._thread.start()

    @staticmethod
    def attached(destination: Destination, live: Live) -> "Delivery":
        delivery = Delivery(destination, live.settings, live.status, live.store)
        live.exporters.append(delivery)
        live.attempts.append(delivery.attempts)
        return delivery

    def export(self, status: Status, changed: list[Verdict]) -> None:
        is_backlog, self._lag = STALE < status.lag < self._lag - _GAINING, status.lag
        with self._changed:
            for verdict in (each for each in changed if each.id in self._pending or self._wants(each)):
                if verdict.id not in self._pending:  # What is owed outlives a crash, however busy our thread is.
                    self._save(verdict.id, "")
                pending = self._pending.setdefault(verdict.id, _Pending(verdict, 0, held=is_backlog))
                pending.verdict, pending.until = verdict, status.frame.graph.end if status.frame else 0
            for each in (each for each in self._pending.values() if each.held):
                if each.verdict.ended_at or status.lag <= STALE:
                    each.retry = -math.inf
                elif is_backlog:
                    each.retry = time.monotonic() + HELD_FOR
            self._changed.notify()

    def _wants(self, verdict: Verdict) -> bool:
        return verdict.severity == CRITICAL or not self._destination.critical_only

    def close(self) -> None:
        """Sends what is due, for as long as one answer may take."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(self._settings.send_timeout + 1)

    def _due(self, pending: _Pending) -> float:
        if not pending.told and len(self._announced) >= self._destination.most:
            return max(pending.retry, self._announced[0] + CAP_WINDOW)
        if not pending.told or pending.verdict.ended_at or news.has_risen(pending.verdict, pending.told):
            return pending.retry
        pause = self._destination.repeat if pending.told == gist(pending.verdict) else self._destination.revise
        return pause if pause == math.inf else max(pending.sent + pause, pending.retry)

    def _run(self) -> None:
        while True:
            with self._changed:
                pending = min(self._pending.values(), key=self._due, default=None)
                if not pending or self._due(pending) > time.monotonic():
                    if self._closing:
                        return
                    self._changed.wait(min(self._due(pending) - time.monotonic(), 60) if pending else None)
                    continue
                verdict, until = pending.verdict, pending.until
                held, pending.held = pending.held or len(self._announced) >= self._destination.most, False
                self._announced = [each for each in self._announced if time.monotonic() - each < CAP_WINDOW]
            if held and not pending.told and verdict.ended_at:  # It came and went while it was held back.
                self._record(pending, None)
            else:
                self._attempt(pending, verdict, until)

    def _save(self, incident: str, told: str | None) -> None:
        if self._store:
            self._store.save_delivery(self._destination.name, incident, told)

    def _record(self, pending: _Pending, told: str | None) -> None:
        self._save(pending.verdict.id, told)
        with self._changed:
            if told is None:
                del self._pending[pending.verdict.id]
            else:
                pending.told = told

    def _notice(self, verdict: Verdict, told: str, until: int) -> Notice:
        event = news.event(verdict, told)
        turn = "-" + hashlib.sha256(f"{told} {gist(verdict)}".encode()).hexdigest()[:8] if event == news.CHANGED else ""
        until = parse_time(verdict.ended_at) if verdict.ended_at else max(until, parse_time(verdict.detected_at))
        return Notice(
            event,
            f"{verdict.id}-{event}{turn}",
            verdict,
            links(verdict, self._settings, self._settings.site),
            until,
            risen=news.has_risen(verdict, told),
            last=not told and len(self._announced) + 1 >= self._destination.most,
        )

    def _attempt(self, pending: _Pending, verdict: Verdict, until: int) -> None:
        name, told, gone = self._destination.name, None if verdict.ended_at else gist(verdict), threading.Event()

        def written() -> None:
            """It will arrive now even if we are killed, so a restart must not send it again."""
            gone.set()
            self._save(verdict.id, told)

        notice = self._notice(verdict, pending.told, until)
        try:
            self._destination.send(
                dataclasses.replace(notice, doubtful=notice.key == pending.doubtful, written=written)
            )
        except Exception as error:  # Whatever a destination answers, the next incident must still be tried.
            if gone.is_set() and isinstance(error, DeliveryError) and not error.answered:
                pending.doubtful = notice.key
            elif gone.is_set():
                self._save(verdict.id, pending.told)
            if not pending.failures:
                cause = error if isinstance(error, DeliveryError) else type(error).__name__
                log.warning("cannot tell %s of incident %s, and will keep trying: %s", name, verdict.id, cause)
            pause = min(FIRST_RETRY * 2 ** min(pending.failures, 20), LONGEST_RETRY)
            pending.retry = time.monotonic() + max(pause, error.retry_after if isinstance(error, DeliveryError) else 0)
            pending.failures += 1
            if verdict.ended_at and pending.failures * LONGEST_RETRY > GIVE_UP:
                log.error("gave up telling %s of incident %s", name, verdict.id)
                self._record(pending, None)
            self.attempts[name, "failed"] += 1
        else:
            pending.sent, pending.retry, pending.failures = time.monotonic(), -math.inf, 0
            pending.doubtful = ""
            self._announced += [pending.sent] * (not pending.told)
            if told != pending.told:
                self._record(pending, told)
            self.attempts[name, "sent"] += 1
