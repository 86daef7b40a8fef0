"""Saves what the sidecar has learned, and brings it back after a restart."""

import logging
import sqlite3
from collections.abc import Iterator, Mapping

from msgspec import convert

from firstfault.base.packing import State
from firstfault.conventions.records import Records
from firstfault.incidents.changes import Posted
from firstfault.incidents.engine import REMEMBERED_TICKS, Engine
from firstfault.incidents.verdict import Verdict
from firstfault.report.dossier import Dossier
from firstfault.serve.history import IncidentHistory
from firstfault.serve.source import Source
from firstfault.store.store import Store
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Summary

log = logging.getLogger(__name__)


class Checkpoints:
    """Baselines are large, so they are saved seldom, and caught up from the summaries that came after them."""

    def __init__(self, store: Store, source: Source, engine: Engine) -> None:
        self.error, self.failures = "", 0
        self._store, self._source, self._engine = store, source, engine
        self._since_baseline, self._learned = REMEMBERED_TICKS, (0, 0)
        self._unsaved: dict[str, Verdict] = {}

    def restore(self) -> Iterator[None]:
        """It yields after each tick that the engine has learned again."""
        store, engine = self._store, self._engine
        # The older of the two baselines leaves enough ticks to refill what the engine remembers.
        if baseline := store.oldest_baseline():
            engine.builder.restore(baseline)
        for summary in store.summaries_after(engine.builder.end):
            engine.learn(summary)
            engine.score()
            yield
        if engine.builder.end and not engine.graphs:  # The baseline was the last thing saved.
            engine.learn(Rows(engine.builder.end).summary(0)[0])
            engine.score()
        if states := store.states():
            engine.tracker.restore(states["tracker"])
            engine.recent.changes.posted = convert(states.get("changes", {}).get("posted", []), list[Posted])
            self._since_baseline = store.ticks_since_baseline()
        self._source.resume(states.get("summarizer"), engine.builder.end, store.waiting())

    def save(self, summary: Summary | None, changed: list[Verdict], history: IncidentHistory) -> None:
        """A full disk stops saving, and not diagnosing. The verdicts are saved once there is room."""
        self._unsaved |= {verdict.id: verdict for verdict in changed}
        try:
            self._write(summary, {key: history.dossiers[key] for key in self._unsaved if key in history.dossiers})
        except sqlite3.Error as error:
            if not self.error:
                log.error("Cannot save to the store, and will keep trying: %s", error)
            self.error, self.failures = str(error), self.failures + 1
            self._unsaved = {key: verdict for key, verdict in self._unsaved.items() if key in history.verdicts}
        else:
            if self.error:
                log.info("Saving to the store again")
            self._unsaved, self.error = {}, ""

    def _write(self, summary: Summary | None, dossiers: dict[str, Dossier]) -> None:
        engine, learned = self._engine, self._source.learned()
        states: dict[str, State] = {"tracker": engine.tracker.state()}
        states["changes"] = {"posted": engine.recent.changes.posted}
        due = bool(summary) and self._since_baseline >= REMEMBERED_TICKS
        self._since_baseline += 1
        if due or learned != self._learned:
            states["summarizer"] = self._source.state()
        baseline = engine.builder.state() if due else None
        self._store.save(engine.builder.end, summary, self._unsaved.values(), dossiers, states, baseline)
        self._since_baseline, self._learned = 1 if due else self._since_baseline, learned

    def save_waiting(self, parts: Mapping[int, list[Records]]) -> bool:
        try:
            self._store.save_waiting(parts)
        except sqlite3.Error as error:
            log.error("Cannot save the open ticks to the store: %s", error)
            return False
        return True
