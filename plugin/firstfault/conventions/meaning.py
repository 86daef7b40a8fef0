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


def _prefixes(entries: Sequence[KnownMetric]) -> list[tuple[str, KnownMetric]]:
    return [(name[:-1], entry) for entry in entries for name in entry.name if name.endswith("*")]


class Meanings:
    def __init__(self, own: Sequence[KnownMetric] = ()) -> None:
        self._entries: dict[str, list[KnownMetric]] = defaultdict(list)
        for entry in (*own, *shipped()):
            for name in entry.name:
                self._entries[name].append(entry)
        # The user's prefixes come before the shipped names, and the shipped prefixes after them.
        self._own, self._own_prefixes, self._prefixes = set(map(id, own)), _prefixes(own), _prefixes(shipped())
        self.of = lru_cache(_REMEMBERED)(self._of)

    def entry(self, name: str, labels: str, on_node: bool) -> KnownMetric | None:
        """None for a series that no entry lists."""

        def beginning(prefixes: list[tuple[str, KnownMetric]]) -> list[KnownMetric]:
            return [each for start, each in prefixes if name.startswith(start) and (on_node or each.about != "node")]

        exact = self._entries.get(name, [])
        own = [each for each in exact if id(each) in self._own]
        entries = (*own, *beginning(self._own_prefixes), *exact, *beginning(self._prefixes))
        pairs = {key: value for key, _, value in (pair.partition("=") for pair in labels.split(", "))}
        return next((each for each in entries if each.covers(pairs)), None)

    def _of(self, shape: str, subject: str, labels: str, on_node: bool) -> Meaning | None:
        """None for a metric that says nothing about health.

        `shape` is 'level', 'rate' or 'mean'. `subject` is the name and the unit, with a tab between them.
        """
        name, _, sent_unit = subject.partition("\t")
        if not (entry := self.entry(name, labels, on_node)):
            return guess(shape, name, sent_unit, labels, on_node)
        if entry.evidence == IGNORED:
            return None
        unit = own_unit(sent_unit, shape) if entry.unit is None else entry.unit
        if entry.about == "node" and not on_node:
            return OTHER._replace(unit=unit)
        return Meaning(entry.evidence, entry.least_change or _LEAST_CHANGE.get(unit, 1), entry.noise, unit)
