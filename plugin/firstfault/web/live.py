"""Runs the core on what arrives, and gives it the wall clock."""

import logging
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from firstfault.graph.evidence import PEAK, Evidence
from firstfault.graph.history import RECENT
from firstfault.graph.learning import ODD
from firstfault.incidents.doctor import Doctor, Report
from firstfault.incidents.engine import Engine
from firstfault.incidents.relations import Relations
from firstfault.incidents.tracker import Incident
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Models
from firstfault.otlp.columns import SECOND
from firstfault.otlp.points import Points
from firstfault.otlp.records import SIGNALS, Records, read
from firstfault.otlp.request import Request
from firstfault.settings import Settings
from firstfault.store import Store
from firstfault.summary.buffer import MAX_BUFFERED
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary
from firstfault.web.inbox import Inbox
from firstfault.web.pacing import LEAP, Pacer
from firstfault.web.status import Exporter, Open, Status

MAX_LISTED = 1000
BLIND_AFTER = {"traces": 45, "logs": 45, "metrics": 150}
"""Seconds of silence after which a signal no longer counts as flowing. SDKs send metrics once a minute."""

log = logging.getLogger(__name__)


class Live:
    def __init__(self, settings: Settings, clock: Callable[[], int] = time.time_ns) -> None:
        models = Models(settings.models, settings.device)
        self.inbox, self.exporters = Inbox(), list[Exporter]()
        self.lost: Counter[str] = Counter()
        """Records that were dropped before they got here, by reason."""
        self._clock, self._pacer = clock, Pacer(round(settings.lateness * SECOND))
        self._summarizer, self._engine = Summarizer(settings.tick), Engine(settings, models)
        self._store = Store(settings.state_dir, settings.retention) if settings.state_dir else None
        self._incidents: dict[str, Verdict] = {}
        self._unsaved: dict[str, Verdict] = {}
        self._heard: dict[str, int] = {}
        self._recent: list[Summary] = []
        self._working = threading.Lock()
        if self._store:
            self._store.restore(self._summarizer, self._engine)
            self._incidents = {verdict.id: verdict for verdict in self._store.incidents(MAX_LISTED)}
        self.status = Status(models.provider, settings.public_url or f"http://{settings.web}", saving=bool(self._store))
        self._publish_incidents()
        self._publish_health()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            requests = self.inbox.take(0.1)
            with self._working:
                self.work(requests)
        self.work(self.inbox.take(0))
        self.close()

    def close(self) -> None:
        if self._store:
            self._store.close()

    def work(self, requests: Sequence[Request]) -> None:
        """Files the requests, and scores every tick that is due."""
        wall = self._clock()
        for records in self._read(requests):
            kept = self._summarizer.buffer.add(records, latest=wall + LEAP, arrival=wall)
            self._pacer.saw(kept, wall)
            if not isinstance(records, Points):
                self._pacer.delayed(records.time, wall)
            if len(kept):
                self._heard[SIGNALS[type(records)]] = wall
        self._publish_health()
        try:
            for summary in self._summarizer.close(wall, keep=MAX_BUFFERED):
                self._score(summary)
            for summary in self._summarizer.close(self._pacer.until(wall)):
                self._score(summary)
        except Exception:  # No data may stop the service: the tick is lost, and the next one is tried.
            log.exception("a tick could not be scored")
            self._summarizer.counts.dropped["failed_tick"] += 1
        self._pacer.pause(self._clock() - wall)

    def examine(self) -> Report:
        """What the last few minutes have shown. It may be called from any thread."""
        doctor = Doctor()
        for summary in self._recent:
            doctor.add(summary)
        with self._working:
            return doctor.report(self._summarizer, self.status.dropped)

    def _read(self, requests: Sequence[Request]) -> list[Records]:
        try:
            return read(requests)
        except Exception:
            if len(requests) > 1:  # One bad request must not cost the others that were read with it.
                return [records for request in requests for records in self._read([request])]
            log.exception("a request could not be read")
            self._summarizer.counts.dropped["unreadable"] += 1
            return []

    def _score(self, summary: Summary) -> None:
        began = time.perf_counter()
        changed = self._engine.step(summary)
        self._recent = [*self._recent[-RECENT:], summary]
        self._incidents |= {verdict.id: verdict for verdict in changed}
        if len(self._incidents) > MAX_LISTED:
            self._incidents.pop(next((key for key, verdict in self._incidents.items() if verdict.ended_at), ""), None)
        saving, lag = self._save(summary, changed), (self._clock() - summary.end) / SECOND
        self.status = replace(self.status, saving=saving, lag=lag, tick_seconds=time.perf_counter() - began)
        self._publish_incidents()
        self._publish_health()
        for exporter in self.exporters:
            exporter.export(self.status, changed)

    def _save(self, summary: Summary, changed: list[Verdict]) -> bool:
        if not self._store:
            return False
        self._unsaved |= {verdict.id: verdict for verdict in changed}
        try:
            self._store.save(summary, self._unsaved.values(), self._summarizer, self._engine)
        except sqlite3.Error as error:  # A full disk stops saving, not diagnosing.
            if self.status.saving:
                log.error("cannot save to the store: %s", error)
            return False
        self._unsaved.clear()
        return True

    def _open(self, incident: Incident) -> Open:
        verdict, graph = self._incidents[incident.id], self._engine.graphs[-1] if self._engine.graphs else None
        if not graph or (row := graph.index.get(incident.suspect)) is None:
            return Open(verdict, None, [])
        hurt = graph.evidence[:, [Evidence.LATENCY, Evidence.ERRORS], PEAK].max(axis=1) > ODD
        affected = {graph.instances[each].id for each in np.flatnonzero(hurt & Relations(graph).reach(row)).tolist()}
        affected = (affected | incident.members) - {incident.suspect}
        return Open(verdict, graph.instances[row], [each for each in graph.instances if each.id in affected])

    def _publish_incidents(self) -> None:
        frames, ongoing = self._engine.frames, [self._open(incident) for incident in self._engine.tracker.open]
        self.status = replace(
            self.status, incidents=list(self._incidents.values()), open=ongoing, frame=frames[-1] if frames else None
        )

    def _publish_health(self) -> None:
        wall, status, counts = self._clock(), self.status, self._summarizer.counts
        silent_for = {signal: (wall - heard) / SECOND for signal, heard in self._heard.items()}
        # One silent signal does not blind it wholly, but with the traces gone it cannot vouch for health.
        lost = [signal for signal, seconds in silent_for.items() if seconds > BLIND_AFTER[signal]]
        state = "learning" if not status.frame or status.frame.graph.learning else "healthy"
        if len(lost) == len(silent_for) or ("traces" in lost and not status.open):
            state = "blind"
        elif status.open:
            state = "incident"
        dropped = counts.dropped + self.lost.copy()
        self.status = replace(
            status, state=state, received=dict(counts.accepted), dropped=dropped, silent_for=silent_for
        )
