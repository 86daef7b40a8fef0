"""Which metrics firstfault understands, and how."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from firstfault.base.known_metric import KnownMetric
from firstfault.base.text import some
from firstfault.conventions.events import SUBJECT
from firstfault.conventions.exchanges import is_metered
from firstfault.conventions.guessing import OTHER
from firstfault.conventions.instance import is_node
from firstfault.conventions.meaning import Meanings
from firstfault.doctor import remedies
from firstfault.doctor.advice import GUESSED, IGNORED, LISTED, UNKNOWN, Advice, Metric
from firstfault.summary.keys import Key
from firstfault.summary.summary import METRIC_SHAPES, Summary

_REQUESTS = "requests"
"""What a metric measures from which the calls between services are read."""
_BEST_FIRST = (LISTED, GUESSED, UNKNOWN, IGNORED)
"""A metric whose series differ is reported as the best understood of them."""


class Understanding:
    def __init__(self, own: Sequence[KnownMetric]) -> None:
        self._meanings = Meanings(own)
        self._found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def _read(self, key: Key) -> tuple[str, str, str] | None:
        """Its metric's name, how that is known, and what it measures."""
        if key.channel not in METRIC_SHAPES or key.subject == SUBJECT:
            return None
        name, on_node = key.subject.partition("\t")[0], is_node(key.instance)
        if is_metered(name) or is_metered(name.removesuffix(".count")):
            return name, LISTED, _REQUESTS
        if not (meaning := self._meanings.of(METRIC_SHAPES[key.channel], key.subject, key.detail, on_node)):
            return name, IGNORED, ""
        if self._meanings.entry(name, key.detail, on_node):
            return name, LISTED, meaning.evidence
        return name, UNKNOWN if meaning.evidence == OTHER.evidence else GUESSED, meaning.evidence

    def add(self, summary: Summary) -> None:
        for name, known, evidence in filter(None, summary.keys.by_kind(self._read).values):
            self._found[name][known].add(evidence)

    def metrics(self) -> list[Metric]:
        best = ((name, min(found, key=_BEST_FIRST.index)) for name, found in sorted(self._found.items()))
        # The count of a histogram is not a metric that anybody sent.
        return [
            Metric(name, known, sorted(self._found[name][known] - {""}))
            for name, known in best
            if not (name.endswith((".count", ".sum")) and name.rpartition(".")[0] in self._found)
        ]


def on_metrics(metrics: Sequence[Metric]) -> Iterator[Advice]:
    if unknown := [each.name for each in metrics if each.known == UNKNOWN]:
        yield Advice(
            f"The meaning of {some(unknown)} is not known, so they cannot open an incident: declare any that "
            "measures a resource, or latency or failures.",
            remedies.declaration(unknown[0]),
        )
