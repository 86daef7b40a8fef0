"""Runs the core on what arrives, and gives it the wall clock."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from firstfault.graph.history import RECENT
from firstfault.incidents.chronicler import Chronicler, affected
from firstfault.incidents.clocks import Clocks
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
from firstfault.summary.losses import ANYONE, Source
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary
from firstfault.web.intake import Intake
from firstfault.web.logbook import Logbook
from firstfault.web.pacing import LEAP, STALE, Pacer
from firstfault.web.status import Exporter, Open, Status, gist

BLIND_AFTER = {"traces": 45, "logs": 45, "metrics": 150}
"""Seconds of silence after which a signal no longer counts as flowing. SDKs send metrics once a minute."""
MAX_PARSED = 10_000
"""New shapes of log line that are parsed at one go. More would hold up everything else."""

log = logging.getLogger(__name__)


class Live:
    def __init__(self, settings: Settings, clock: Callable[[], int] = time.time_ns) -> None:
        self._models = models = Swapping(settings)
        self.settings, self.clock = settings, clock
        self.exporters: list[Exporter] = []
        self.intake = Intake(settings.limits, clock, lambda: self._summarizer.buffer.closed)
        self.store = Store(settings.state_dir, settings.retention) if settings.state_dir else None
        self._pacer, self._parentage, self._clocks = Pacer(round(settings.lateness * SECOND)), Parentage(), Clocks()
        self._heard: dict[str, int] = {}
        self._recent: list[Summary] = []
        self.stopping = threading.Event()
        """Set once the listeners are closing."""
        self._working = threading.Lock()
        if self.store:
            self.store.mending(self._begin)
        else:
            self._begin()
        self.status = Status(models.current.provider, models.current.name)
        self.status = self._with_health(self._with_incidents(self.status))

    def _begin(self) -> None:
        settings, store = self.settings, self.store
        summarizer = self._summarizer = Summarizer(settings.tick, settings.limits)
        engine = self._engine = Chronicler(settings, self._models)
        self.logbook = Logbook(store)
        if not store:
            return
        store.restore(summarizer, engine)
        engine.dossiers = {each.id: dossier for each in engine.tracker.open if (dossier := store.dossier(each.id))}
        for workload, _, _, template, _ in summarizer.templates.state()["templates"]:
            engine.novelties.know(workload, template)
        for records in store.waiting():
            self._pacer.saw(summarizer.buffer.add(records), self.clock())
            summarizer.counts.accepted[SIGNALS[type(records)]] = 0
        if summarizer.buffer.closed:  # Some of what was on its way at the stop is gone.
            self._doubt({(signal, ANYONE): 0 for signal in BLIND_AFTER}, self.clock())

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            requests = self.intake.inbox.take(0.1)
            with self._working:
                self.work(requests)
        self.drain()

    def drain(self) -> None:
        """Reads what is queued. The open ticks are kept for the next start or, failing that, scored as they are."""
        self.work(self.intake.inbox.take(0))
        if not self.logbook.save_waiting(self._summarizer.buffer.parts):
            self._doubt({(signal, ANYONE): 0 for signal in BLIND_AFTER}, self.clock())
            self._close(self.clock())

    def close(self) -> None:
        if self.store:
            self.store.close()

    def work(self, requests: Sequence[Request]) -> None:
        """Files the requests, and scores every tick that is due."""
        self._models.refresh()
        wall, pacer, buffer = self.clock(), self._pacer, self._summarizer.buffer
        for records in self._read(requests):
            kept = buffer.add(records, latest=wall + LEAP, arrival=wall)
            pacer.saw(kept, wall)
            self._parentage.add(records, wall)
            self._clocks.add(records, wall)
            if not isinstance(records, Points):
                pacer.delayed(records.time, wall)
            if len(kept):
                self._heard[SIGNALS[type(records)]] = wall
        before, pouring = self.status, pacer.pouring(wall)
        # A backlog's senders wait their turn, which loses nothing.
        losses = self.intake.take_losses()
        self._doubt(+losses if pouring else losses, wall)
        self.intake.shedder.update(buffer, wall - STALE, self.intake.inbox.crowded and not pouring, wall)
        self._close(wall, keep=self.settings.limits.records)
        self._close(pacer.until(wall))
        if self.status is before:  # Each tick publishes for itself.
            self.status = self._with_health(before)
        pacer.pause(self.clock() - wall)

    def _doubt(self, losses: Mapping[Source, int], wall: int) -> None:
        """The lost records belong to any tick that is open, or is about to be."""
        ticks = 2 + sum(end <= wall for end in self._summarizer.buffer.parts) if losses else 0
        for source, records in losses.items():
            self._summarizer.losses.note(source, records, ticks)

    def _close(self, until: int, keep: int = 0) -> None:
        try:
            for summary in self._summarizer.close(until, keep):
                self._score(summary)
        except Exception:  # No data may stop the service: the tick is lost, and the next one is tried.
            log.exception("a tick could not be scored")
            self._summarizer.counts.dropped["failed_tick"] += 1

    def examine(self) -> Report:
        """What the last few minutes have shown. It may be called from any thread."""
        doctor = Doctor()
        for summary in self._recent:
            doctor.add(summary)
        tracing = self._clocks.completed(self._parentage.examine(self.clock()))
        with self._working:
            return doctor.report(self._summarizer, self.status.dropped, tracing)

    def _read(self, requests: Sequence[Request]) -> list[Records]:
        try:
            return read(requests, MAX_PARSED)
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
            store_error=logbook.error,
            failed_saves=logbook.failures,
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
        dropped = counts.dropped + self.intake.dropped.copy() + Counter(too_many_series=self._engine.builder.unwatched)
        return replace(
            status,
            provider=self._models.current.provider,
            model=self._models.current.name,
            state=state,
            received=dict(counts.accepted),
            dropped=dropped,
            throttled=self.intake.throttled,
            arrived=self._summarizer.losses.arrived,
            silent_for=silent_for,
            wait=self._pacer.wait / SECOND,
        )
