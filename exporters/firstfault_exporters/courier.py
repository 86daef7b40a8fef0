"""Keeps one destination up to date, on a thread of its own, through its failures and our restarts."""

import dataclasses
import hashlib
import logging
import math
import threading
import time

from msgspec.structs import replace

from firstfault.incidents.labels import parse_time
from firstfault.incidents.links import links
from firstfault.incidents.verdict import Verdict
from firstfault.settings import Settings
from firstfault.store import Store
from firstfault.web.status import Status, gist
from firstfault_exporters.notice import DeliveryError, Destination, Notice

FIRST_RETRY, LONGEST_RETRY = 1.0, 60.0
GIVE_UP = 86400.0
"""Seconds of failure after which an incident that has ended is no longer news."""

log = logging.getLogger(__name__)


@dataclasses.dataclass
class _Errand:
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


class Courier:
    def __init__(self, destination: Destination, settings: Settings, status: Status, store: Store | None) -> None:
        self._destination, self._settings, self._store = destination, settings, store
        self._counts, self._changed, self._closing = status.deliveries, threading.Condition(), False
        self._counts.update({(destination.name, outcome): 0 for outcome in ("sent", "failed")})
        told, now = store.deliveries(destination.name) if store else {}, status.frame.graph.end if status.frame else 0
        self._errands = {
            verdict.id: _Errand(replace(verdict), now, told.get(verdict.id, ""))
            for verdict in status.incidents
            if verdict.id in told or not verdict.ended_at
        }
        for incident in self._errands.keys() - told.keys():
            self._save(incident, "")
        self._thread = threading.Thread(target=self._run, name=destination.name, daemon=True)
        self._thread.start()

    def export(self, status: Status, changed: list[Verdict]) -> None:
        with self._changed:
            for verdict in changed:
                if verdict.id not in self._errands:  # What is owed outlives a crash, however busy our thread is.
                    self._save(verdict.id, "")
                errand = self._errands.setdefault(verdict.id, _Errand(verdict, 0))
                errand.verdict, errand.until = replace(verdict), status.frame.graph.end if status.frame else 0
            self._changed.notify()

    def close(self) -> None:
        """Sends what is due, for as long as one answer may take."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(self._settings.send_timeout + 1)

    def _due(self, errand: _Errand) -> float:
        if not errand.told or errand.verdict.ended_at:
            return errand.retry
        pause = self._destination.repeat if errand.told == gist(errand.verdict) else self._destination.revise
        return pause if pause == math.inf else max(errand.sent + pause, errand.retry)

    def _run(self) -> None:
        while True:
            with self._changed:
                errand = min(self._errands.values(), key=self._due, default=None)
                if not errand or self._due(errand) > time.monotonic():
                    if self._closing:
                        return
                    self._changed.wait(min(self._due(errand) - time.monotonic(), 60) if errand else None)
                    continue
                verdict, until = errand.verdict, errand.until
            self._attempt(errand, verdict, until)

    def _save(self, incident: str, told: str | None) -> None:
        if self._store:
            self._store.save_delivery(self._destination.name, incident, told)

    def _record(self, errand: _Errand, told: str | None) -> None:
        self._save(errand.verdict.id, told)
        with self._changed:
            if told is None:
                del self._errands[errand.verdict.id]
            else:
                errand.told = told

    def _notice(self, verdict: Verdict, told: str, until: int) -> Notice:
        event = (
            "closed"
            if verdict.ended_at
            else "opened"
            if not told
            else "ongoing"
            if told == gist(verdict)
            else "changed"
        )
        turn = "-" + hashlib.sha256(f"{told} {gist(verdict)}".encode()).hexdigest()[:8] if event == "changed" else ""
        until = parse_time(verdict.ended_at) if verdict.ended_at else max(until, parse_time(verdict.detected_at))
        return Notice(
            event, f"{verdict.id}-{event}{turn}", verdict, links(verdict, self._settings, self._settings.site), until
        )

    def _attempt(self, errand: _Errand, verdict: Verdict, until: int) -> None:
        name, told, gone = self._destination.name, None if verdict.ended_at else gist(verdict), threading.Event()

        def written() -> None:
            """It will arrive now even if we are killed, so a restart must not send it again."""
            gone.set()
            self._save(verdict.id, told)

        notice = self._notice(verdict, errand.told, until)
        try:
            self._destination.send(dataclasses.replace(notice, doubtful=notice.key == errand.doubtful, written=written))
        except Exception as error:  # Whatever a destination answers, the next incident must still be tried.
            if gone.is_set() and isinstance(error, DeliveryError) and not error.answered:
                errand.doubtful = notice.key
            elif gone.is_set():
                self._save(verdict.id, errand.told)
            if not errand.failures:
                cause = error if isinstance(error, DeliveryError) else type(error).__name__
                log.warning("cannot tell %s of incident %s, and will keep trying: %s", name, verdict.id, cause)
            pause = min(FIRST_RETRY * 2 ** min(errand.failures, 20), LONGEST_RETRY)
            errand.retry = time.monotonic() + max(pause, error.retry_after if isinstance(error, DeliveryError) else 0)
            errand.failures += 1
            if verdict.ended_at and errand.failures * LONGEST_RETRY > GIVE_UP:
                log.error("gave up telling %s of incident %s", name, verdict.id)
                self._record(errand, None)
            self._counts[name, "failed"] += 1
        else:
            errand.sent, errand.retry, errand.failures = time.monotonic(), -math.inf, 0
            errand.doubtful = ""
            if told != errand.told:
                self._record(errand, told)
            self._counts[name, "sent"] += 1
