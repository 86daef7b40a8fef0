"""The incidents that the sidecar can show, with their dossiers and feedback."""

from collections.abc import Mapping

from firstfault.incidents.engine import Update
from firstfault.incidents.feedback import Feedback, Remark, understood
from firstfault.incidents.verdict import Verdict
from firstfault.report.dossier import Dossier
from firstfault.store.store import MAX_LISTED, Store

MAX_DOSSIERS = 100
"""In memory. The store has the rest."""


class IncidentHistory:
    """The scoring thread replaces its dictionaries and never changes them, so other threads may read them."""

    def __init__(self, store: Store | None) -> None:
        self.verdicts = {verdict.id: verdict for verdict in store.incidents()} if store else {}
        self.muted = store.muted() if store else {}
        self.feedback = store.feedback() if store else {}
        self.dossiers: dict[str, Dossier] = {}
        self._store = store

    def note(self, changed: list[Update], latest: Mapping[str, Dossier]) -> None:
        if not changed and not latest:
            return
        older = [pair for pair in self.dossiers.items() if pair[0] not in latest]
        self.dossiers = {**dict(older[-MAX_DOSSIERS:]), **latest}
        verdicts = self.verdicts | {verdict.id: verdict for verdict, _ in changed}
        for key in [key for key, verdict in verdicts.items() if verdict.ended_at][: max(len(verdicts) - MAX_LISTED, 0)]:
            del verdicts[key]
        muted = self.muted | {verdict.id: reason for verdict, reason in changed}
        self.muted = {key: reason for key, reason in muted.items() if reason and key in verdicts}
        self.verdicts = verdicts

    def dossier(self, incident: str) -> Dossier | None:
        return self.dossiers.get(incident) or (self._store.dossier(incident) if self._store else None)

    def hear(self, verdict: Verdict, remark: Remark, now: int) -> Feedback:
        """Later feedback on an incident replaces earlier."""
        dossier = self.dossier(verdict.id)
        feedback = understood(remark, verdict, dossier.names if dossier else {}, now)
        if self._store:
            self._store.save_feedback(feedback)
        self.feedback[verdict.id] = feedback
        return feedback
