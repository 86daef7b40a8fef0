"""Runs the core on what arrives, and gives it the wall clock."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec.structs import asdict

from firstfault.graph.history import RECENT
from firstfault.incidents.checkup import Report
from firstfault.incidents.chronicler import Chronicler, affected
from firstfault.incidents.doctor import Doctor
from firstfault.incidents.links import links
from firstfault.incidents.tracker import BLIND, Incident
from firstfault.incidents.verdict import Verdict
from firstfault.models.swapping import Swapping
from firstfault.otlp.columns import SECOND
from firstfault.otlp.request import Request
from firstfault.settings import Settings
from firstfault.store import Store
from firstfault.summary.summary import Summary
from firstfault.web.crew import Crew
from firstfault.web.feed import Feed
from firstfault.web.inbox import LINGER
from firstfault.web.logbook import Logbook
from firstfault.web.recent_drops import RecentDrops
from firstfault.web.status import Exporter, Open, Status, gist

BLIND_AFTER = {"traces": 45, "logs": 45, "metrics": 150}
"""Seconds of silence after which a signal no longer counts as flowing. SDKs send metrics once a minute."""


class Live:
    def __init__(self, settings: Settings, clock: Callable[[], int] = time.time_ns) -> None:
        self._models = models = Swapping(settings)
        self.settings, self.clock = settings, clock
        self.exporters: list[Exporter] = []
        folder = settings.state_dir
        self.store = Store(folder, settings.retention, log_text=settings.log_text) if folder else None
        self._recent: list[tuple[Summary, int]] = []
        """The summaries that `examine` reads, and their sizes."""
        self.stopping = threading.Event()
        """Set once the listeners are closing."""
        self._working, self._drops, self._scored = threading.Lock(), RecentDrops(), clock()
        if self.store:
            self.store.mending(self._begin)
        else:
            self._begin()
        self.status = Status(models.current.provider, models.current.name)
        self.status = self._with_health(self._with_incidents(self.status))

    def _begin(self) -> None:
        settings, store = self.settings, self.store
        self.feed = Feed(settings, self.clock, self._score)
        summarizer = self.feed.summarizer
        self.crew = Crew(settings, self.clock, summarizer) if settings.role == "scorer" else None
        if self.crew:
            self.feed.intake.refusal = "this is the scorer; send telemetry to the workers"
        engine = self._engine = Chronicler(settings, self._models)
        self.logbook = Logbook(store)
        if not store:
            return
        store.restore(summarizer, engine)
        engine.dossiers = {each.id: dossier for each in engine.tracker.open if (dossier := store.dossier(each.id))}
        for workload, _, _, template, _ in summarizer.templates.state()["templates"]:
            engine.novelties.know(workload, template)
        self.feed.resume(store.waiting())

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            requests = self.feed.intake.inbox.take(LINGER)
            with self._working:
                self.work(requests)
        self.drain()

    def drain(self) -> None:
        """Reads what is queued. The open ticks are kept for the next start or, failing that, scored as they are."""
        self.work(self.feed.intake.inbox.take(0))
        if not self.logbook.save_waiting(self.feed.summarizer.buffer.parts):
            self.feed.flush()

    def close(self) -> None:
        if self.store:
            self.store.close()

    def work(self, requests: Sequence[Request]) -> None:
        """Files the requests, and scores every tick that is due."""
        self._models.refresh()
        before = self.status
        if self.crew:
            self.crew.close(self._score)
        else:
            self.feed.work(requests)
        if self.status is not before:  # Each tick publishes for itself.
            return
        if self._engine.tracker.open and self.clock() - self._scored >= BLIND:
            self._publish(None, self._engine.tracker.abandon(), time.perf_counter())
        else:
            self.status = self._with_health(before)

    def examine(self) -> Report:
        """What the last few minutes have shown. It may be called from any thread."""
        doctor = Doctor()
        for summary, _ in self._recent:
            doctor.add(summary)
        tracing = self.feed.tracing()
        with self._working:
            return doctor.report(self.feed.summarizer, self.status.dropped, tracing, self.status.missing)

    def _score(self, summary: Summary) -> None:
        began, self._scored = time.perf_counter(), self.clock()
        changed = self._engine.step(summary)
        recent = [*self._recent[-RECENT:], (summary, summary.size)]
        while len(recent) > 1 and sum(size for _, size in recent) > self.settings.limits.examined:
            del recent[0]
        self._recent = recent
        self._publish(summary, changed, began)

    def _publish(self, summary: Summary | None, changed: list[Verdict], began: float) -> None:
        """Saves and tells what has changed. Without a `summary`, it has changed for lack of one."""
        engine, logbook = self._engine, self.logbook
        logbook.note(changed, engine.dossiers)
        engine.dossiers = {
            each.id: engine.dossiers[each.id] for each in engine.tracker.open if each.id in engine.dossiers
        }
        logbook.save(summary, changed, self.feed.summarizer, engine)
        status = self._with_health(self._with_incidents(self.status))
        if summary:
            status = replace(
                status, lag=(self.clock() - summary.end) / SECOND, tick_seconds=time.perf_counter() - began
            )
        self.status = status
        for exporter in self.exporters:
            exporter.export(self.status, [verdict for verdict in changed if verdict.id not in logbook.muted])

    def _open(self, incident: Incident, quoted: Verdict | None) -> Open:
        verdict, graph = self.logbook.verdicts[incident.id], self._engine.graphs[-1]
        row, dossier = graph.index.get(incident.suspect), self._engine.dossiers.get(incident.id)
        # Quoted anew whenever its age doubles, a day-long incident is worded only 14 times.
        age = (incident.active - incident.detected) // round(self.settings.tick * SECOND)
        if not quoted or gist(quoted) != gist(verdict) or age.bit_count() <= 1:
            quoted = verdict
        return Open(
            verdict,
            None if row is None else graph.instances[row],
            [] if row is None else affected(incident, graph),
            links(quoted, self.settings, self.settings.site),
            dossier.charts if dossier else [],
            quoted,
        )

    def _with_incidents(self, status: Status) -> Status:
        engine, logbook, ongoing = self._engine, self.logbook, []
        if heard := [incident for incident in engine.tracker.open if incident.id not in logbook.muted]:
            quoted = {each.verdict.id: each.quoted for each in status.open}
            ongoing = [self._open(incident, quoted.get(incident.id)) for incident in heard]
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
        inflow = (self.crew or self.feed).inflow()
        silent_for = inflow.silent_for
        # One silent signal does not blind it wholly, but with the traces gone it cannot vouch for health.
        lost = [signal for signal, seconds in silent_for.items() if seconds > BLIND_AFTER[signal]]
        inflow.dropped = Counter(inflow.dropped) + Counter(too_many_series=self._engine.builder.unwatched)
        presence, sources = self._engine.builder.presence, self.feed.summarizer.counts.sources
        drops = self._drops.update(sum(inflow.received.values()), inflow.dropped, sources, self.clock())
        state = "learning" if not status.frame or status.frame.graph.learning else "healthy"
        if len(lost) == len(silent_for) or ("traces" in lost and not status.open):
            state = "blind"
        elif status.open:
            state = "incident"
        elif presence.missing or drops.material:
            state = "partial"
        return replace(
            status,
            provider=self._models.current.provider,
            model=self._models.current.name,
            state=state,
            drops=drops,
            missing=presence.missing,
            heard=presence.heard,
            workers={"reported": self.crew.reported, "missing": self.crew.missing} if self.crew else {},
            **asdict(inflow),
        )
