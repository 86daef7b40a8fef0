"""How much of each thing fits in the memory that firstfault is given."""

from dataclasses import dataclass

MIB, GIB = 1 << 20, 1 << 30
GREED = 4
"""A workload may hold this many times what is still free. Alone it gets four fifths, and the next always finds room."""


@dataclass(frozen=True)
class Limits:
    memory: int = 2 * GIB
    instances: int = 10_000

    @property
    def request(self) -> int:
        """Bytes, after decompression."""
        return min(self.memory // 32, 64 * MIB)

    @property
    def recorded(self) -> int:
        """The same for one line, document or message of a recording."""
        return self.memory // 16

    @property
    def queued(self) -> int:
        """Bytes of requests that wait to be read."""
        return self.memory // 32

    @property
    def records(self) -> int:
        """Records that wait for their tick to close."""
        return self.memory // 1024

    @property
    def series(self) -> int:
        """Each takes about 8 KiB, and they get half of what the program itself leaves."""
        return (self.memory - 256 * MIB) // 16384


def has_room(held: float, total: float, limit: float) -> bool:
    """Whether a workload that has `held` of the `total` in use may have more."""
    return held < GREED * (limit - total)
