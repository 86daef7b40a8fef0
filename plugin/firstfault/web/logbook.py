"""The incidents that the sidecar can show, with their dossiers and feedback."""

import logging
import sqlite3
from collections.abc import Mapping

from firstfault.incidents.chronicler import Chronicler
from firstfault.incidents.dossier import Dossier
from firstfault.incidents.feedback import Feedback, Remark, understood
from firstfault.incidents.verdict import Verdict
from firstfault.otlp.records import Records
from firstfault.store import MAX_LISTED, Store
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

MAX_DOSSIERS = 100
"""In memory. The store has the rest."""

log = logging.getLogger(__name__)


class Logbook:
    """The scoring thread replaces its dictionaries and never changes them, so other threads may read them."""

    def __init__(self, store: Store | None) -> None:
        self.verdicts = {verdict.id: verdict for verdict in store.incidents()} if store else {}
        self.muted = store.muted() if store else {}
        self.feedback = store.feedback() if store else {}
        self.error, self.failures = "", 0
        self._store, self._dossiers, self._unsaved = store, dict[str, Dossier](), dict[str, Verdict]()

    @property
    def saving(self) -> bool:
        return bool(self._store) and not self.error

    def note(self, changed: list[Verdict], latest: dict[str, Dossier]) -> None:
        if not changed and not latest:
            return
        older = [pair for pair in self._dossiers.items() if pair[0] not in latest]
        self._dossiers = dict(older[-MAX_DOSSIERS:]) | latest
        verdicts = self.verdicts | {verdict.id: verdict for verdict in changed}
        for key in [key for key, verdict in verdicts.items() if verdict.ended_at][: max(len(verdicts) - MAX_LISTED, 0)]:
            del verdicts[key]
        muted = self.muted | {key: dossier.muted for key, dossier in latest.items()}
        self.muted = {key: reason for key, reason in muted.items() if reason and key in verdicts}
        self.verdicts = verdicts

    def save(self, summary: Summary | None, changed: list[Verdict], summarizer: Summarizer, engine: Chronicler) -> None:
        if not self._store:
            return
        self._unsaved |= {verdict.id: verdict for verdict in changed}
        dossiers = {key: self._dossiers[key] for key in self._unsaved if key in self._dossiers}
        try:
            self._store.save(summary, self._unsaved.values(), dossiers, summarizer, engine)
        except sqlite3.Error as error:  # A full disk stops saving, not diagnosing.
            if not self.error:
                log.error("Cannot save to the store, and will keep trying: %s", error)
            self.error, self.failures = str(error), self.failures + 1
            self._unsaved = {key: verdict for key, verdict in self._unsaved.items() if key in self.verdicts}
        else:
            if self.error:
                log.info("Saving to the store again")
            self._unsaved, self.error = {}, ""

    def save_waiting(self, parts: Mapping[int, list[Records]]) -> bool:
        try:
            if self._store:
                self._store.save_waiting(parts)
        except sqlite3.Error as error:
            log.error("Cannot save the open ticks to the store: %s", error)
            return False
        return bool(self._store)

    def dossier(self, incident: str) -> Dossier | None:
        return self._dossiers.get(incident) or (self._store.dossier(incident) if self._store else None)

    def hear(self, verdict: Verdict, remark: Remark, now: int) -> Feedback:
        """Later feedback on an incident replaces earlier."""
        dossier = self.dossier(verdict.id)
        feedback = understood(remark, verdict, dossier.names if dossier else {}, now)
        if self._store:
            self._store.save_feedback(feedback)
        self.feedback[verdict.id] = feedback
        return feedback
