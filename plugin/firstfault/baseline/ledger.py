"""Rows of numbers under names, which the rows of a summary find all at once."""

from collections.abc import Mapping

import numpy as np

from firstfault.base.columns import Array, Coded, find, mixed, zipped
from firstfault.base.packing import State
from firstfault.base.time import HOUR, MINUTE

Name = tuple[str, str, str]
"""Its first part is never empty."""
_FREE: Name = ("", "", "")
_KEPT_FOR, _KEPT_WHEN_FULL = 6 * HOUR, 2 * MINUTE
"""A row that is unused for this long is given to another name."""
_SWEEP = MINUTE


def _hashes(*columns: Coded[str]) -> Array:
    return mixed(*(column.hashes() for column in columns))


class Ledger:
    """A row keeps its number for as long as it is in use."""

    def __init__(self, limit: int, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Each of the `shapes` is that of one row of an array. Times fit too, to the microsecond."""
        self.names: list[Name] = []
        self.index: dict[Name, int] = {}
        self.arrays = {name: np.zeros((0, *shape)) for name, shape in {**shapes, "seen": ()}.items()}
        self.version = 0
        """It changes whenever the names do."""
        self._limit, self._swept = limit, 0
        self._renamed()

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def rows(self, now: int, *columns: Coded[str]) -> Array:
        """The row of each name, or -1 where there is no room for a new one."""
        if now - self._swept >= _SWEEP:
            self._swept, unused = now, now - self["seen"]
            crowded = len(self.index) >= self._limit * 3 // 4
            self.free(np.flatnonzero((unused > (_KEPT_WHEN_FULL if crowded else _KEPT_FOR)) & (self["seen"] > 0)))
        rows: Array = self._rows.take(find(self._known, hashes := _hashes(*columns)))
        if len(new := np.flatnonzero(rows < 0)) and (room := self._limit - len(self.index)) > 0:
            self._add(sorted(zipped(*(column.take(new) for column in columns)).values)[:room])
            rows = self._rows.take(find(self._known, hashes))
        self["seen"][rows[rows >= 0]] = now
        return rows

    def free(self, rows: Array) -> None:
        if len(rows):
            for row in rows.tolist():
                self.names[row] = _FREE
            for array in self.arrays.values():
                array[rows] = 0
            self._renamed()

    def _add(self, names: list[Name]) -> None:
        for row in [row for row, name in enumerate(self.names) if name == _FREE][: len(names)]:
            self.names[row] = names.pop()
        self.names += names
        self.arrays = {
            key: np.r_[array, np.zeros((len(names), *array.shape[1:]))] for key, array in self.arrays.items()
        }
        self._renamed()

    def _renamed(self) -> None:
        self.index = {name: row for row, name in enumerate(self.names) if name != _FREE}
        hashes = _hashes(*(Coded.of(name[part] for name in self.index) for part in range(len(_FREE))))
        order = np.argsort(hashes)
        self._known, self._rows = hashes[order], np.r_[np.array([*self.index.values()], int)[order], -1]
        self.version += 1

    def state(self) -> State:
        return {"names": self.names, "arrays": self.arrays}

    def restore(self, state: State) -> None:
        self.names = list(map(tuple, state["names"]))
        empty = {key: np.zeros((len(self.names), *array.shape[1:])) for key, array in self.arrays.items()}
        self.arrays = empty | state["arrays"]
        self._renamed()
