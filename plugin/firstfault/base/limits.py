"""How much of each thing fits in the memory that firstfault is given."""

import sys
from dataclasses import dataclass, replace

MIB, GIB = 1 << 20, 1 << 30
RECORD_BYTES = 64
GREED = 4
"""A workload may hold this many times what is still free. Alone it gets four fifths, and the next always finds room."""


@dataclass(frozen=True)
class Limits:
    memory: int = 2 * GIB
    instances: int = 10_000

    def fitted(self) -> "Limits":
        """An instance takes about 50 KiB in the graphs that are remembered, however few series it has."""
        return replace(self, instances=min(self.instances, (self._spare - 128 * MIB) // (128 << 10)))

    @property
    def request(self) -> int:
        """Bytes, after decompression."""
        return min(self.memory // 32, 64 * MIB)

    @property
    def recorded(self) -> int:
        """The same for one line, document or message of a recording."""
        return self.memory // 16

    @property
    def _spare(self) -> int:
        """What the program itself leaves."""
        return self.memory - 256 * MIB

    @property
    def queued(self) -> int:
        """Bytes of requests that wait to be read. Reading them takes several times as much for a moment."""
        return self._spare // 28

    @property
    def cached(self) -> int:
        """Bytes of all caches together."""
        return self._spare // 16

    @property
    def examined(self) -> int:
        """Bytes of the recent summaries that are kept for `doctor`."""
        return self._spare // 16

    @property
    def records(self) -> int:
        """Records that wait for their tick to close. Their text counts as one more for each RECORD_BYTES."""
        return self.memory // 1024

    @property
    def series(self) -> int:
        """Each takes about 8 KiB, and they get half of what is spare."""
        return self._spare // 16384

    @property
    def routes(self) -> int:
        """The routes on which harm is looked for. Each takes about 2 KiB."""
        return self.series // 8

    @property
    def findings(self) -> int:
        """The deviant series that one tick keeps for verdicts to quote."""
        return min(self.series // 32, 2000)


def has_room(held: float, total: float, limit: float) -> bool:
    """Whether a workload that has `held` of the `total` in use may have more."""
    return held < GREED * (limit - total)


def bytes_in(value: object) -> int:
    """Roughly what some plain data takes. Text that is shared is counted each time."""
    if isinstance(value, tuple | frozenset):
        return sys.getsizeof(value) + sum(map(bytes_in, value))
    return sys.getsizeof(value) if isinstance(value, str | bytes) and value else 0
