"""What a metric measures: from the user's own entries, then the files in emitters/, and last from its words."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files

import yaml

from firstfault.base.known_metric import IGNORED, KnownMetric
from firstfault.conventions.guessing import OTHER, Meaning, guess, own_unit

_LEAST_CHANGE = {"cores": 0.05, "share": 0.05, "%": 5, "bytes": 32e6, "bytes/s": 2e6, "seconds": 0.005, "ms": 5}
"""For an entry that states none. In any other unit it is 1."""
_REMEMBERED = 1 << 12


@cache
def shipped() -> list[KnownMetric]:
    tables = sorted((files(__package__) / "emitters").iterdir(), key=lambda file: file.name)
    return [KnownMetric(**entry) for file in tables for entry in yaml.safe_load(file.read_text("utf-8"))]


@cache
def _names() -> set[str]:
    return {name for entry in shipped() for name in entry.name}


def is_listed(name: str) -> bool:
    return name in _names()


class Meanings:
    def __init__(self, own: Sequence[KnownMetric] = ()) -> None:
        self._entries: dict[str, list[KnownMetric]] = defaultdict(list)
        for entry in (*own, *shipped()):
            for name in entry.name:
                self._entries[name].append(entry)
        self.of = lru_cache(_REMEMBERED)(self._of)

    def _of(self, shape: str, subject: str, labels: str, on_node: bool) -> Meaning | None:
        """None for a metric that says nothing about health.

        `shape` is 'level', 'rate' or 'mean'. `subject` is the name and the unit, with a tab between them.
        """
        name, _, sent_unit = subject.partition("\t")
        pairs = {key: value for key, _, value in (pair.partition("=") for pair in labels.split(", "))}
        if not (entry := next((each for each in self._entries.get(name, ()) if each.covers(pairs)), None)):
            return guess(shape, name, sent_unit, labels, on_node)
        if entry.evidence == IGNORED:
            return None
        unit = own_unit(sent_unit, shape) if entry.unit is None else entry.unit
        if entry.about == "node" and not on_node:
            return OTHER._replace(unit=unit)
        return Meaning(entry.evidence, entry.least_change or _LEAST_CHANGE.get(unit, 1), entry.noise, unit)
