"""The columns that a pair of networks reads. A model folder states its own, so it outlives new kinds of evidence."""

from functools import cached_property
from importlib.resources import files

import msgspec
import numpy as np

from firstfault.base.columns import Array
from firstfault.graph.evidence import Evidence
from firstfault.graph.scores import KINDS_OF
from firstfault.models.kinds import KINDS


class Layout(msgspec.Struct, frozen=True, dict=True):
    """A column is named after a kind of evidence, and also holds the kinds of that family which have no column."""

    metrics: list[str]
    logs: list[str]
    traces: list[str]
    groups: list[list[str]]
    """DiagMLP sees an instance's neighbours only through the largest column of each group."""
    faults: list[str]
    """The kinds of fault that DiagMLP tells apart."""

    @staticmethod
    def latest() -> "Layout":
        """What networks that start from nothing read: one column for each family, and one group for each fault."""
        heads = [[kind for kind in kinds if not kind.row.family] for kinds in KINDS_OF.values()]
        groups: dict[str, list[str]] = {}
        for kind in (kind for kinds in heads for kind in kinds if kind.row.faults):
            groups.setdefault(next(iter(kind.row.faults)), []).append(kind.name)
        metrics, logs, traces = ([kind.name for kind in kinds] for kinds in heads)
        return Layout(metrics, logs, traces, list(groups.values()), list(KINDS))

    @staticmethod
    def unstated() -> "Layout":
        """That of a folder whose manifest names no columns."""
        return msgspec.json.decode((files(__package__) / "unstated-layout.json").read_bytes(), type=Layout)

    @cached_property
    def names(self) -> list[str]:
        return [*self.metrics, *self.logs, *self.traces]

    @cached_property
    def unknown(self) -> list[str]:
        """The names in it that this release cannot supply."""
        grouped = {name for group in self.groups for name in group}
        return sorted({*self.names} - {*Evidence.__members__} | grouped - {*self.names} | {*self.faults} - {*KINDS})

    @cached_property
    def signals(self) -> tuple[slice, slice, slice]:
        """The columns of metrics, of logs and of traces."""
        first, second = len(self.metrics), len(self.metrics) + len(self.logs)
        return slice(first), slice(first, second), slice(second, None)

    @cached_property
    def _members(self) -> list[tuple[int, Evidence, float]]:
        """Each kind that is read as its family: the column, the kind, and its weight beside the column's own."""
        return [
            (self.names.index(family), kind, kind.row.weight / (Evidence[family].row.weight or kind.row.weight or 1))
            for kind in Evidence
            if kind.name not in self.names and (family := kind.row.family) in self.names
        ]

    def read(self, values: Array) -> Array:
        """(instances, kinds, ...) -> (instances, columns, ...), for evidence or for its mask."""
        columns = values.take([Evidence[name] for name in self.names], axis=1)
        for column, kind, factor in self._members:
            columns[:, column] = np.maximum(columns[:, column], values[:, kind] * factor)
        return columns

    def by_group(self, columns: Array) -> Array:
        """(instances, columns) -> (instances, groups)"""
        return np.stack([columns[:, [*map(self.names.index, group)]].max(axis=1) for group in self.groups], axis=1)
