"""Runs the core on what arrives, and gives it the wall clock."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

from msgspec.structs import asdict

from firstfault.base.time import SECOND
from firstfault.baseline.history import RECENT
from firstfault.doctor.advice import Report
from firstfault.doctor.checks import Doctor
from firstfault.incidents.changes import Changes
from firstfault.incidents.engine import Engine, Update
from firstfault.incidents.incident import Incident
from firstfault.incidents.news import gist
from firstfault.incidents.states import LOST_AFTER
from firstfault.incidents.verdict import Verdict
from firstfault.models.swapping import Swapping
from firstfault.otlp.request import Request
from firstfault.receiver.feed import Feed
from firstfault.receiver.queue import LINGER
from firstfault.receiver.recent_drops import RecentDrops
from firstfault.report.dossier import Dossier, Map
from firstfault.report.links import links
from firstfault.report.overview import Service
from firstfault.report.reporter import Reporter, affected
from firstfault.serve.checkpoints import Checkpoints
from firstfault.serve.coordinator import Coordinator
from firstfault.serve.history import IncidentHistory
from firstfault.serve.status import Exporter, Open, Status
from firstfault.settings import Settings
from firstfault.store.store import Store
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Channel, Summary

BLIND_AFTER = {"traces": 45, "logs": 45, "metrics": 150}
"""Seconds of silence after which a signal no longer counts as flowing. SDKs send metrics once a minute."""


class Live:
    def __init__(self, settings: Settings, clock: Callable[[], int] = time.time_ns) -> None:
        self._models = models = Swapping(settings)
        self.settings, self.clock = settings, clock
        self.exporters: list[Exporter] = []
        self.attempts: list[Mapping[tuple[str, str], int]] = []
        """Each destination's own count of its attempts."""
        folder = settings.state_dir
        self.store = Store(folder, settings.retention, log_text=settings.log_text) if folder else None
        self._recent: list[tuple[Summary, int]] = []
        """The summaries that `examine` reads, and their sizes."""
        self.otlp: tuple[str, str] | None = settings.grpc, settings.http
        """Where OTLP/gRPC and OTLP/HTTP listen. It is None in the demo, which takes no telemetry."""
        self.stopping = threading.Event()
        """Set once the listeners are closing."""
        self.warm_up: Callable[[threading.Event], None] = lambda _: None
        """If nothing has been learned yet, `run` calls it first. Meanwhile what arrives waits in the queue."""
        self._working, self._drops, self._scored = threading.Lock(), RecentDrops(), clock()
        if self.store:
            self.store.mending(self._begin)
        else:
            self._begin()
        self.status = self._with_health(self._with_incidents(Status(models.current.provider, models.current.name)))

    def _begin(self) -> None:
        settings, store = self.settings, self.store
        source = self._source = (Coordinator if settings.role == "scorer" else Feed)(settings, self.clock, self._score)
        self.feed = source if isinstance(source, Feed) else None
        self.coordinator = source if isinstance(source, Coordinator) else None
        self.intake = self.feed.intake if self.feed else "this is the scorer; send telemetry to the workers"
        self._engine = Engine(settings, self._models)
        self._reporter, self.history = Reporter(self._engine), IncidentHistory(store)
        self._checkpoints = store and Checkpoints(store, source, self._engine)
        if store and self._checkpoints:
            for _ in self._checkpoints.restore():
                self._reporter.observe()
            self.history.note([], self._reporter.resume(store.dossier, source.templates.known()))

    def learn(self, past: Iterable[Summary], summarizer: Summarizer) -> None:
        """Learns what is usual from the time before the start. Nobody is told of what went wrong in it."""
        engine, unseen = self._engine, deepcopy(self._engine.builder.presence.state())
        for summary in past:
            # No backend gives logs, and that must not teach that the services never write any.
            engine.learn(summary.take(summary.keys.channel != Channel.LINES))
            engine.score()
            self._reporter.observe()
        # A backend also holds what is never sent here, and that must not count as missing.
        engine.builder.presence.restore(unseen)
        if self.feed and not summarizer.counts.accepted["traces"]:
            # Resuming doubts the first spans. With nothing learned to correct them by, they would be learned askew.
            self.feed.summarizer.buffer.closed = engine.builder.end
        else:
            self._source.resume(summarizer.state(), engine.builder.end, [])
        self.status = self._with_health(self._with_incidents(self.status))

    def run(self, stop: threading.Event) -> None:
        if not self._engine.builder.end:
            self.warm_up(stop)
        while not stop.is_set():
            requests = self.feed.take() if self.feed else []
            if not self.feed:
                stop.wait(LINGER)
            with self._working:
                self.work(requests)
        self.drain()

    def drain(self) -> None:
        """Reads what is queued. The open ticks are kept for the next start or, failing that, scored as they are."""
        self.work(self.feed.intake.queue.take(0) if self.feed else [])
        if self.feed and not (self._checkpoints and self._checkpoints.save_waiting(self.feed.summarizer.buffer.parts)):
            self.feed.flush()

    def close(self) -> None:
        if self.store:
            self.store.close()

    def work(self, requests: Sequence[Request]) -> None:
        """Files the requests, and scores every tick that is due."""
        self._models.refresh()
        before = self.status
        if isinstance(self._source, Feed):
            self._source.work(requests)
        else:
            self._source.close()
        if self.status is not before:  # Each tick publishes for itself.
            return
        if self._engine.tracker.open and self.clock() - self._scored >= LOST_AFTER:
            self._publish(None, self._engine.abandon(), {}, time.perf_counter())
        else:
            self.status = self._with_health(before)

    def examine(self) -> Report:
        """What the last few minutes have shown. It may be called from any thread."""
        doctor, source = Doctor(self.settings), self._source
        for summary, _ in self._recent:
            doctor.add(summary)
        tracing = source.tracing()
        with self._working:
            return doctor.report(source.counts, source.templates, self.status.dropped, tracing, self.status.missing)

    def system(self) -> tuple[list[Service], Map]:
        """Every service, and their map. It may be called from any thread."""
        with self._working:
            return self._reporter.system()

    @property
    def changes(self) -> Changes:
        return self._engine.recent.changes

    def _score(self, summary: Summary) -> None:
        began, self._scored = time.perf_counter(), self.clock()
        changed = self._engine.step(summary)
        recent = [*self._recent[-RECENT:], (summary, summary.size)]
        while len(recent) > 1 and sum(size for _, size in recent) > self.settings.limits.examined:
            del recent[0]
        self._recent = recent
        self._publish(summary, changed, self._reporter.update(changed), began)

    def _publish(
        self, summary: Summary | None, changed: list[Update], dossiers: dict[str, Dossier], began: float
    ) -> None:
        """Saves and tells what has changed. Without a `summary`, it has changed for lack of one."""
        self.history.note(changed, dossiers)
        if self._checkpoints:
            self._checkpoints.save(summary, [each.verdict for each in changed], self.history)
        status = self._with_health(self._with_incidents(self.status))
        if summary:
            lag = (self.clock() - summary.end) / SECOND
            status = replace(status, lag=lag, tick_seconds=time.perf_counter() - began)
        self.status = status
        for exporter in self.exporters:
            exporter.export(status, [verdict for verdict, muted in changed if not muted])

    def _open(self, incident: Incident, quoted: Verdict | None) -> Open:
        verdict, graph = self.history.verdicts[incident.id], self._engine.graphs[-1]
        row, dossier = graph.index.get(incident.suspect), self.history.dossiers.get(incident.id)
        # Quoted anew whenever its age doubles, a day-long incident is worded only 14 times.
        age = (incident.course.active - incident.course.detected) // round(self.settings.tick * SECOND)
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
        engine, history, checkpoints = self._engine, self.history, self._checkpoints
        quoted = {each.verdict.id: each.quoted for each in status.open}
        ongoing = [self._open(each, quoted.get(each.id)) for each in engine.tracker.open if not each.muted]
        return replace(
            status,
            incidents=[verdict for verdict in history.verdicts.values() if verdict.id not in history.muted],
            open=ongoing,
            muted=len(engine.tracker.open) - len(ongoing),
            frame=engine.frames[-1] if engine.frames else None,
            saving=bool(checkpoints and not checkpoints.error),
            store_error=checkpoints.error if checkpoints else "",
            failed_saves=checkpoints.failures if checkpoints else 0,
        )

    def _with_health(self, status: Status) -> Status:
        inflow = self._source.inflow()
        silent_for = inflow.silent_for
        # One silent signal does not blind it wholly, but with the traces gone it cannot vouch for health.
        lost = [signal for signal, seconds in silent_for.items() if seconds > BLIND_AFTER[signal]]
        inflow.dropped = Counter(inflow.dropped) + Counter(too_many_series=self._engine.builder.baselines.unwatched)
        presence, sources = self._engine.builder.presence, self._source.counts.sources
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
            workers={"reported": self.coordinator.reported, "missing": self.coordinator.missing}
            if self.coordinator
            else {},
            deliveries={key: count for each in self.attempts for key, count in each.items()},
            **asdict(inflow),
        )
