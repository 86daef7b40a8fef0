"""The series that are watched: one for each summary key that can show a fault."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from firstfault.graph.evidence import Evidence
from firstfault.graph.meaning import meaning
from firstfault.graph.roster import Roster
from firstfault.limits import has_room
from firstfault.otlp.columns import Array, distinct, find
from firstfault.otlp.instance import NODE
from firstfault.otlp.lines import THROWN
from firstfault.summary.keys import Key, Keys
from firstfault.summary.lifetimes import RESERVED, Lifetimes
from firstfault.summary.summary import TIME_FLOOR, Channel

TALLY, TIMING, SHARE, METRIC = range(4)
NOTHING = -1
TRAFFIC, HASTE = -1, -2
"""Channels that are in no summary: an instance's requests per tick, and its own time watched for a fall."""


class Kind(NamedTuple):
    form: int
    evidence: int = NOTHING
    floor: float = 1
    """The least that one standard deviation can be: in logs, or for a share in the arcsine of its root."""
    direction: int = 1
    offset: float = TIME_FLOOR


KINDS: dict[int, Kind] = {
    TRAFFIC: Kind(TIMING, Evidence.TRAFFIC, 0.1, offset=3),
    HASTE: Kind(TIMING, Evidence.HASTE, 0.16, -1),
    Channel.REQUESTS: Kind(TALLY),
    Channel.REQUEST_TIME: Kind(TIMING, Evidence.LATENCY, 0.15),
    Channel.REQUEST_ERRORS: Kind(SHARE, Evidence.ERRORS, 0.025),
    Channel.SPANS: Kind(TALLY),
    Channel.OWN_TIME: Kind(TIMING, Evidence.OWN_TIME, 0.16),
    Channel.OWN_ERRORS: Kind(SHARE, Evidence.OWN_ERRORS, 0.03),
    Channel.CALLED: Kind(SHARE, Evidence.MISSING_CALLS, 0.07, -1),
    Channel.LOGGABLE: Kind(SHARE, Evidence.LOG_SILENCE, 0.12, -1),
    Channel.LOGGED: Kind(SHARE, Evidence.MISSING_LOGS, 0.12, -1),
    Channel.WROTE: Kind(SHARE, Evidence.MISSING_LOGS, 0.07, -1),
    Channel.CALLS: Kind(TALLY),
    Channel.FAILED_CALLS: Kind(SHARE, Evidence.FAILED_CALLS, 0.03),
    Channel.TRANSIT: Kind(TIMING, Evidence.TRANSIT, 0.16),
    Channel.LINK: Kind(TALLY),
    Channel.LINES: Kind(TALLY),
    Channel.UNTRACED_LINE: Kind(SHARE, Evidence.MISSING_LOGS, 0.09, -1),
    Channel.WARNING_LINE: Kind(SHARE, Evidence.WARNING_LOGS, 0.035),
    Channel.ERROR_LINE: Kind(SHARE, Evidence.ERROR_LOGS, 0.03),
}
BASES: dict[int, Channel] = {
    Channel.REQUEST_ERRORS: Channel.REQUESTS,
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

_EDGES = (Channel.TRANSIT, Channel.LINK)
_PER_INSTANCE = 5
"""An instance has a place in every graph that is remembered, and so counts for at least this many series."""
_ROW = np.dtype(
    [*((name, float if name in ("floor", "offset") else int) for name in Kind._fields)]
    + [(name, int) for name in ("channel", "base", "pool", "owner", "peer")]
)


def _is_node(instance: str) -> bool:
    return instance.startswith(NODE + ":")


class Series:
    """Row i of every column describes keys[i]. Rows are only appended; to drop some, build anew."""

    def __init__(self, roster: Roster, lifetimes: Lifetimes, limit: int) -> None:
        self.keys: list[Key] = []
        self.index: dict[Key, int] = {}
        self.names: dict[str, int] = {}
        """Numbers the instance ids and workloads in the columns `owner` and `peer`."""
        self._roster, self._lifetimes, self._limit, self._held = roster, lifetimes, limit, Counter[str]()
        self._table = np.zeros(0, _ROW)
        self._pools: dict[Key, int] = {}
        self._bases: dict[Key, list[str]] = defaultdict(list)
        self._shares: dict[Key, dict[tuple[int, str], None]] = defaultdict(dict)
        self._hashes, self._hashed = np.zeros(0, np.uint64), np.zeros(0, int)
        """The keys' hashes in order, and the row of each."""
        self.extend([])

    def kind(self, key: Key) -> Kind | None:
        if key.channel == Channel.ERROR_LINE and THROWN.search(key.detail):
            return KINDS[key.channel]._replace(evidence=Evidence.EXCEPTIONS)
        if key.channel < Channel.LEVEL:
            return KINDS.get(key.channel)
        found = meaning(key.channel, key.subject, key.detail, _is_node(key.instance))
        return found and Kind(METRIC, found.evidence, found.floor, offset=found.offset)

    def matter(self, keys: Keys) -> Array:
        """Whether each key is of a kind that is watched."""
        row, group = distinct(keys.instance.test(_is_node), keys.channel, keys.subject.codes, keys.detail.codes)
        result: Array = np.array([self.kind(key) is not None for key in keys.take(row)])[group]
        return result

    def rows(self, keys: Keys) -> Array:
        """The row of each key, or -1."""
        result: Array = np.r_[self._hashed, -1].take(find(self._hashes, keys.hashes()))
        return result

    def extend(self, keys: Iterable[Key]) -> None:
        """Adds series. Each instance gets every share that its workload has, so that it can be seen to lack one."""
        added: list[tuple[float, ...]] = []
        for key in keys:
            self._add(key, added)
        old = len(self._table)
        order = np.argsort(hashes := np.r_[self._hashes, Keys.of(self.keys[old:]).hashes()], kind="stable")
        self._hashes, self._hashed = hashes[order], np.r_[self._hashed, np.arange(old, len(self.keys))][order]
        table = self._table = np.concatenate([self._table, np.array(added, _ROW)])
        self.form, self.evidence, self.floor, self.direction, self.offset = (table[n].copy() for n in Kind._fields)
        self.channel, self.base, self.pool = table["channel"].copy(), table["base"].copy(), table["pool"].copy()
        self.owner, self.peer = table["owner"].copy(), table["peer"].copy()

    def _workload(self, instance: str) -> str:
        entry = self._roster.entries.get(instance)
        return entry.instance.workload if entry else instance

    @property
    def fullness(self) -> float:
        return max(len(self.keys), _PER_INSTANCE * len(self.names)) / self._limit

    def has_room(self, key: Key) -> bool:
        known = key.instance in self.names and (key.channel not in _EDGES or key.detail in self.names)
        used = len(self.keys) if known else self.fullness * self._limit
        return has_room(self._held[self._workload(key.instance)], used, self._limit)

    def welcomes(self, key: Key) -> bool:
        """Whether a new series may be added. The last of the room is kept for workloads that have lasted."""
        reserved = self.fullness > RESERVED
        return self.has_room(key) and not (reserved and self._lifetimes.is_newcomer(self._workload(key.instance)))

    def _add(self, key: Key, added: list[tuple[float, ...]]) -> None:
        if key in self.index or not (kind := self.kind(key)) or not self.has_room(key):
            return
        base = Key(key.instance, BASES[key.channel].value, key.subject) if key.channel in BASES else None
        if base:
            self._add(base, added)
            if key in self.index or base not in self.index:
                return
        edge = key.channel in _EDGES
        peer = key.detail if edge else key.subject if key.channel in (Channel.CALLS, Channel.FAILED_CALLS) else None
        shared = Key(
            self._workload(key.instance), key.channel, key.subject, self._workload(key.detail) if edge else key.detail
        )
        self.index[key] = len(self.keys)
        self.keys.append(key)
        self._held[shared.instance] += 1
        added.append(
            (
                *kind,
                key.channel,
                self.index[base] if base else NOTHING,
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
