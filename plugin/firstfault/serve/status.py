"""What the sidecar knows at one moment, for everything that reports on it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from firstfault.baseline.coverage.presence import Missing
from firstfault.conventions.instance import Instance
from firstfault.graph.case import Frame
from firstfault.incidents.verdict import Verdict
from firstfault.receiver.recent_drops import Drops
from firstfault.report.dossier import Chart
from firstfault.report.links import Links

STATES = ("blind", "learning", "healthy", "partial", "incident")


class Open(NamedTuple):
    verdict: Verdict
    suspect: Instance | None
    affected: list[Instance]
    links: Links
    charts: list[Chart]
    quoted: Verdict
    """The verdict as it was a while ago, for labels: each new wording is a new series."""


@dataclass(frozen=True)
class Status:
    provider: str
    model: str
    state: str = "blind"
    incidents: list[Verdict] = field(default_factory=list)
    """Neither these nor `open` include muted ones."""
    open: list[Open] = field(default_factory=list)
    frame: Frame | None = None
    received: Mapping[str, int] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict)
    drops: Drops = field(default_factory=lambda: Drops(0, Counter(), Counter()))
    """Those of the last few minutes."""
    missing: list[Missing] = field(default_factory=list)
    heard: int = 0
    """How many instances of services are sending."""
    throttled: int = 0
    arrived: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """While records are being lost, the share that is kept of each signal and workload."""
    workers: Mapping[str, int] = field(default_factory=dict)
    """On a scorer, how many `reported` the last tick and how many were `missing`."""
    silent_for: Mapping[str, float] = field(default_factory=dict)
    """Seconds since each signal was last heard."""
    tick_seconds: float = 0
    lag: float = 0
    """Seconds from the end of the last tick to its verdicts."""
    wait: float = 0
    """Seconds for which a tick waits for delayed records."""
    saving: bool = False
    store_error: str = ""
    """Why the last tick could not be saved."""
    failed_saves: int = 0
    muted: int = 0
    """How many open incidents are muted."""
    deliveries: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """Attempts by destination and outcome."""

    @property
    def open_verdicts(self) -> list[Verdict]:
        return [each.verdict for each in self.open]


class Exporter(Protocol):
    def export(self, status: Status, changed: list[Verdict]) -> None:
        """Called after each tick with the verdicts that it opened, revised or closed. It must not block."""
