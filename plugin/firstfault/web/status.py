"""What the sidecar knows at one moment, for everything that reports on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from firstfault.graph.case import Frame
from firstfault.incidents.verdict import Verdict
from firstfault.otlp.instance import Instance

STATES = ("blind", "learning", "healthy", "incident")


class Open(NamedTuple):
    verdict: Verdict
    suspect: Instance | None
    affected: list[Instance]


@dataclass(frozen=True)
class Status:
    provider: str
    link: str
    """The page's address."""
    state: str = "blind"
    incidents: list[Verdict] = field(default_factory=list)
    open: list[Open] = field(default_factory=list)
    frame: Frame | None = None
    received: Mapping[str, int] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict)
    silent_for: Mapping[str, float] = field(default_factory=dict)
    """Seconds since each signal was last heard."""
    tick_seconds: float = 0
    lag: float = 0
    """Seconds from the end of the last tick to its verdicts."""
    saving: bool = False


class Exporter(Protocol):
    def export(self, status: Status, changed: list[Verdict]) -> None:
        """Called after each tick with the verdicts that it opened, revised or closed. It must not block."""


class Announcer:
    """Picks the changes that are worth telling: an incident opened, got another suspect or kind, or closed."""

    def __init__(self, status: Status) -> None:
        self._told = {each.verdict.id: self._gist(each.verdict) for each in status.open}

    @staticmethod
    def _gist(verdict: Verdict) -> tuple[str, str]:
        return verdict.causes[0].instance, verdict.kind

    def news(self, changed: list[Verdict]) -> Iterator[tuple[str, Verdict]]:
        for verdict in changed:
            told = self._told.pop(verdict.id, None)
            if verdict.ended_at:
                yield "closed", verdict
                continue
            self._told[verdict.id] = self._gist(verdict)
            if told != self._gist(verdict):
                yield "changed" if told else "opened", verdict
