"""How steadily each instance sends each signal."""

from msgspec import Struct

from firstfault.base.time import SECOND
from firstfault.conventions.instance import Instance

LEAST_PATIENCE = 60 * SECOND
_LEAST_TICKS = {"traces": 4, "logs": 12, "metrics": 3}
"""A signal that has come in fewer ticks is not missed. Many a process logs as it starts, and seldom after."""
_GAPS_ALLOWED = {"traces": 4, "logs": 4, "metrics": 2.4}
"""A signal is overdue after this many times its longest gap. Metrics come by a timer, and the others by chance."""
_GAP_FADING = 0.97
"""Each arrival shortens the longest gap by this factor, so that one pause does not make firstfault slow for good."""


class Stream(Struct, array_like=True):
    """One signal of one instance."""

    first: int
    last: int
    ticks: int = 0
    gap: float = 0
    lost: bool = False
    """Whether its present gap is a loss, which must not be learned as a habit."""

    def arrived(self, now: int) -> None:
        self.gap = self.gap if self.lost else max(self.gap * _GAP_FADING, now - self.last)
        self.last, self.ticks, self.lost = now, self.ticks + 1, False


class Source(Struct, array_like=True):
    instance: Instance
    streams: dict[str, Stream]

    @property
    def first(self) -> int:
        return min(stream.first for stream in self.streams.values())

    @property
    def last(self) -> int:
        return max(stream.last for stream in self.streams.values())

    @property
    def is_steady(self) -> bool:
        return any(stream.ticks >= _LEAST_TICKS[signal] for signal, stream in self.streams.items())

    def overdue(self, now: int) -> list[str]:
        return [
            signal
            for signal, stream in self.streams.items()
            if now - stream.last > LEAST_PATIENCE
            and now - stream.last > _GAPS_ALLOWED[signal] * stream.gap
            and stream.ticks >= _LEAST_TICKS[signal]
        ]

    def is_silent(self, overdue: list[str]) -> bool:
        """Whether it has sent nothing since its `overdue` signals stopped, give or take one export."""
        return self.last <= max(self.streams[signal].last for signal in overdue) + LEAST_PATIENCE

    def is_working(self, now: int) -> bool:
        """An instance that has no work stops its spans and its logs together, while its metrics go on."""
        return any(now - each.last <= LEAST_PATIENCE for signal, each in self.streams.items() if signal != "metrics")
