"""The series that are watched: one for each summary key that can show a fault."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, find
from firstfault.base.limits import has_room
from firstfault.baseline.roster import Roster
from firstfault.summary.keys import Key, Keys
from firstfault.summary.lifetimes import RESERVED, Lifetimes
from firstfault.summary.summary import TIME_FLOOR, Channel

TALLY, TIMING, SHARE, METRIC = range(4)
NOTHING = -1


class Nature(IntEnum):
    """The series that the baselines treat in a way of their own."""

    PLAIN = 0
    TRAFFIC = 1
    """It is never a fault, and it explains a rise in other metrics."""
    CPU = 2
    """A rise on most instances at once is a busier system."""
    MEMORY = 3
    """It has no harmless bursts, and what a fault leaves behind is usual."""
    RESTARTS = 4
    """A count that never comes down."""


class Kind(NamedTuple):
    """How a series is judged. The fields from `weight` on are those of its row in the catalogue of evidence."""

    form: int
    evidence: int = NOTHING
    floor: float = 1
    """The least that one standard deviation can be: in logs, or for a share in the arcsine of its root."""
    direction: int = 1
    offset: float = TIME_FLOOR
    weight: float = 0
    cap: float = 1
    follows: float = 0
    nature: int = Nature.PLAIN


BASES: dict[int, Channel] = {
    Channel.REQUEST_ERRORS: Channel.REQUESTS,
    Channel.REFUSALS: Channel.REQUESTS,
    Channel.REDELIVERED: Channel.REQUESTS,
    Channel.PROBE_ERRORS: Channel.PROBES,
    Channel.OWN_ERRORS: Channel.SPANS,
    Channel.CALLED: Channel.SPANS,
    Channel.LOGGABLE: Channel.SPANS,
    Channel.LOGGED: Channel.LOGGABLE,
    Channel.WROTE: Channel.LOGGED,
    Channel.FAILED_CALLS: Channel.CALLS,
    Channel.UNTRACED_LINE: Channel.LINES,
    Channel.WARNING_LINE: Channel.LINES,
    Channel.ERROR_LINE: Channel.LINES,
}
"""What each share is a share of."""

TO_WORKLOADS = (Channel.CALLS, Channel.FAILED_CALLS)
"""The channels whose subject is a workload."""
_EDGES = (Channel.TRANSIT, Channel.LINK)
_PER_INSTANCE = 4
"""An instance has a place in every graph that is remembered, and so takes the room of this many series."""
_ROW = np.dtype(
    [*Kind.__annotations__.items(), *((name, int) for name in ("channel", "base", "pool", "owner", "peer"))]
)


class Series:
    """Row i of every column describes keys[i]. Rows are only appended; to drop some, build anew."""

    form: Array
    evidence: Array
    floor: Array
    direction: Array
    offset: Array
    weight: Array
    cap: Array
    follows: Array
    nature: Array
    channel: Array
    base: Array
    """For a share, the row of what it is a share of."""
    pool: Array
    """Numbers the groups of siblings' series."""
    owner: Array
    peer: Array

    def __init__(self, kind: Callable[[Key], Kind | None], roster: Roster, lifetimes: Lifetimes, limit: int) -> None:
        self._kind = kind
        self.keys: list[Key] = []
        self._index: dict[Key, int] = {}
        """It finds one key while series are being added. The hashes find a whole summary's keys at once."""
        self.names: dict[str, int] = {}
        """Numbers the instance ids and workloads in the columns `owner` and `peer`."""
        self._roster, self._lifetimes, self._limit, self._held = roster, lifetimes, limit, Counter[str]()
        self._pools: dict[Key, int] = {}
        self._bases: dict[Key, list[str]] = defaultdict(list)
        self._shares: dict[Key, dict[tuple[int, str], None]] = defaultdict(dict)
        self._hashes, self._hashed = np.zeros(0, np.uint64), np.zeros(0, int)
        """The keys' hashes in order, and the row of each."""
        self.extend([])

    def rows(self, keys: Keys) -> Array:
        """The row of each key, or -1."""
        result: Array = np.r_[self._hashed, -1].take(find(self._hashes, keys.hashes()))
        return result

    def extend(self, keys: Iterable[Key]) -> None:
        """Adds series. Each instance gets every share that its workload has, so that it can be seen to lack one."""
        added: list[tuple[float, ...]] = []
        for key in keys:
            self._add(key, added)
        old = len(self._hashes)
        order = np.argsort(hashes := np.r_[self._hashes, Keys.of(self.keys[old:]).hashes()], kind="stable")
        self._hashes, self._hashed = hashes[order], np.r_[self._hashed, np.arange(old, len(self.keys))][order]
        table = np.array(added, _ROW)
        for name in _ROW.names or ():
            setattr(self, name, np.concatenate([getattr(self, name), table[name]]) if old else table[name].copy())

    def _workload(self, instance: str) -> str:
        entry = self._roster.entries.get(instance)
        return entry.instance.workload if entry else instance

    @property
    def fullness(self) -> float:
        return (len(self.keys) + _PER_INSTANCE * len(self.names)) / self._limit

    def has_room(self, key: Key) -> bool:
        return has_room(self._held[self._workload(key.instance)], self.fullness * self._limit, self._limit)

    def room_of(self, instances: Collection[str]) -> int:
        """What some instances take, counted in series."""
        numbers = [self.names[name] for name in instances if name in self.names]
        return int(np.isin(self.owner, numbers).sum()) + _PER_INSTANCE * len(numbers)

    def welcomes(self, key: Key) -> bool:
        """Whether a new series may be added. The last of the room is kept for workloads that have lasted."""
        reserved = self.fullness > RESERVED
        return self.has_room(key) and not (reserved and self._lifetimes.is_newcomer(self._workload(key.instance)))

    def _add(self, key: Key, added: list[tuple[float, ...]]) -> None:
        if key in self._index or not (kind := self._kind(key)) or not self.has_room(key):
            return
        base = Key(key.instance, BASES[key.channel].value, key.subject) if key.channel in BASES else None
        if base:
            self._add(base, added)
            if key in self._index or base not in self._index:
                return
        edge = key.channel in _EDGES
        peer = key.detail if edge else key.subject if key.channel in TO_WORKLOADS else None
        shared = Key(
            self._workload(key.instance), key.channel, key.subject, self._workload(key.detail) if edge else key.detail
        )
        self._index[key] = len(self.keys)
        self.keys.append(key)
        self._held[shared.instance] += 1
        added.append(
            (
                *kind,
                key.channel,
                self._index[base] if base else NOTHING,
                self._pools.setdefault(shared, len(self._pools)),
                self.names.setdefault(key.instance, len(self.names)),
                NOTHING if peer is None else self.names.setdefault(peer, len(self.names)),
            )
        )
        if base and (key.channel, key.detail) not in self._shares[family := base._replace(instance=shared.instance)]:
            self._shares[family][key.channel, key.detail] = None
            for sibling in self._bases[family]:
                self._add(key._replace(instance=sibling), added)
        if key.channel in BASES.values():
            self._bases[shared].append(key.instance)
            for channel, detail in list(self._shares[shared]):
                self._add(Key(key.instance, channel, key.subject, detail), added)
