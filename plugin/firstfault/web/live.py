"""Runs the core on what arrives, and gives it the wall clock."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from firstfault.graph.history import RECENT
from firstfault.incidents.chronicler import Chronicler, affected
from firstfault.incidents.doctor import Doctor, Report
from firstfault.incidents.links import links
from firstfault.incidents.parentage import Parentage
from firstfault.incidents.relations import Relations
from firstfault.incidents.tracker import Incident
from firstfault.incidents.verdict import Verdict
from firstfault.models.swapping import Swapping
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
from firstfault.web.logbook import Logbook
from firstfault.web.pacing import LEAP, Pacer
from firstfault.web.status import Exporter, Open, Status, gist

BLIND_AFTER = {"traces": 45, "logs": 45, "metrics": 150}
"""Seconds of silence after which a signal no longer counts as flowing. SDKs send metrics once a minute."""

log = logging.getLogger(__name__)


class Live:
    def __init__(self, settings: Settings, clock: Callable[[], int] = time.time_ns) -> None:
        self._models = models = Swapping(settings)
        self.settings, self.clock = settings, clock
        self.inbox, self.exporters = Inbox(), list[Exporter]()
        self.lost: Counter[str] = Counter()
        """Records that were dropped before they got here, by reason."""
        self.store = Store(settings.state_dir, settings.retention) if settings.state_dir else None
        self._pacer, self._parentage = Pacer(round(settings.lateness * SECOND)), Parentage()
        self._summarizer, self._engine = Summarizer(settings.tick), Chronicler(settings, models)
        self._heard: dict[str, int] = {}
        self._recent: list[Summary] = []
        self._working = threading.Lock()
        if self.store:
            self._restore(self.store)
        self.logbook = Logbook(self.store)
        self.status = Status(models.current.provider, models.current.name)
        self.status = self._with_health(self._with_incidents(self.status))

    def _restore(self, store: Store) -> None:
        engine = self._engine
        store.restore(self._summarizer, engine)
        engine.dossiers = {each.id: dossier for each in engine.tracker.open if (dossier := store.dossier(each.id))}
        for workload, _, _, template, _ in self._summarizer.templates.state()["templates"]:
            engine.novelties.know(workload, template)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            requests = self.inbox.take(0.1)
            with self._working:
                self.work(requests)
        self.work(self.inbox.take(0))

    def close(self) -> None:
        if self.store:
            self.store.close()

    def work(self, requests: Sequence[Request]) -> None:
        """Files the requests, and scores every tick that is due."""
        self._models.refresh()
        wall = self.clock()
        for records in self._read(requests):
            kept = self._summarizer.buffer.add(records, latest=wall + LEAP, arrival=wall)
            self._pacer.saw(kept, wall)
            self._parentage.add(records, wall)
            if not isinstance(records, Points):
                self._pacer.delayed(records.time, wall)
            if len(kept):
                self._heard[SIGNALS[type(records)]] = wall
        before = self.status
        try:
            for summary in self._summarizer.close(wall, keep=MAX_BUFFERED):
                self._score(summary)
            for summary in self._summarizer.close(self._pacer.until(wall)):
                self._score(summary)
        except Exception:  # No data may stop the service: the tick is lost, and the next one is tried.
            log.exception("a tick could not be scored")
            self._summarizer.counts.dropped["failed_tick"] += 1
        if self.status is before:  # Each tick publishes for itself.
            self.status = self._with_health(before)
        self._pacer.pause(self.clock() - wall)

    def examine(self) -> Report:
        """What the last few minutes have shown. It may be called from any thread."""
        doctor = Doctor()
        for summary in self._recent:
            doctor.add(summary)
        tracing = self._parentage.examine(self.clock())
        with self._working:
            return doctor.report(self._summarizer, self.status.dropped, tracing)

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
        began, engine, logbook = time.perf_counter(), self._engine, self.logbook
        changed = engine.step(summary)
        self._recent = [*self._recent[-RECENT:], summary]
        logbook.note(changed, engine.dossiers)
        engine.dossiers = {
            each.id: engine.dossiers[each.id] for each in engine.tracker.open if each.id in engine.dossiers
        }
        logbook.save(summary, changed, self._summarizer, engine)
        status = self._with_health(self._with_incidents(self.status))
        self.status = replace(
            status, lag=(self.clock() - summary.end) / SECOND, tick_seconds=time.perf_counter() - began
        )
        for exporter in self.exporters:
            exporter.export(self.status, [verdict for verdict in changed if verdict.id not in logbook.muted])

    def _open(self, incident: Incident, relations: Relations, quoted: Verdict | None) -> Open:
        verdict, graph = self.logbook.verdicts[incident.id], self._engine.graphs[-1]
        row, dossier = graph.index.get(incident.suspect), self._engine.dossiers.get(incident.id)
        # Quoted anew whenever its age doubles, a day-long incident is worded only 14 times.
        age = (incident.active - incident.detected) // round(self.settings.tick * SECOND)
        if not quoted or gist(quoted) != gist(verdict) or age.bit_count() <= 1:
            quoted = verdict
        return Open(
            verdict,
            None if row is None else graph.instances[row],
            [] if row is None else affected(incident, graph, relations),
            links(quoted, self.settings, self.settings.site),
            dossier.charts if dossier else [],
            quoted,
        )

    def _with_incidents(self, status: Status) -> Status:
        engine, logbook, ongoing = self._engine, self.logbook, []
        if heard := [incident for incident in engine.tracker.open if incident.id not in logbook.muted]:
            relations, quoted = Relations(engine.graphs[-1]), {each.verdict.id: each.quoted for each in status.open}
            ongoing = [self._open(incident, relations, quoted.get(incident.id)) for incident in heard]
        return replace(
            status,
            incidents=[verdict for verdict in logbook.verdicts.values() if verdict.id not in logbook.muted],
            open=ongoing,
            muted=len(engine.tracker.open) - len(ongoing),
            frame=engine.frames[-1] if engine.frames else None,
            saving=logbook.saving,
        )

    def _with_health(self, status: Status) -> Status:
        wall, counts = self.clock(), self._summarizer.counts
        silent_for = {signal: (wall - heard) / SECOND for signal, heard in self._heard.items()}
        # One silent signal does not blind it wholly, but with the traces gone it cannot vouch for health.
        lost = [signal for signal, seconds in silent_for.items() if seconds > BLIND_AFTER[signal]]
        state = "learning" if not status.frame or status.frame.graph.learning else "healthy"
        if len(lost) == len(silent_for) or ("traces" in lost and not status.open):
            state = "blind"
        elif status.open:
            state = "incident"
        dropped = counts.dropped + self.lost.copy()
        return replace(
            status,
            provider=self._models.current.provider,
            model=self._models.current.name,
            state=state,
            received=dict(counts.accepted),
            dropped=dropped,
            silent_for=silent_for,
            wait=self._pacer.wait / SECOND,
        )
