"""Which series are watched, and as which kind of evidence."""

from collections.abc import Sequence

from firstfault.base.known_metric import IGNORED, KnownMetric
from firstfault.base.spelling import hint
from firstfault.baseline.series import BASES, METRIC, SHARE, TALLY, TIMING, Kind
from firstfault.conventions.guessing import Meaning
from firstfault.conventions.instance import is_node
from firstfault.conventions.lines import THROWN
from firstfault.conventions.meaning import Meanings
from firstfault.errors import InputError
from firstfault.graph.evidence import Evidence
from firstfault.graph.scores import METRICS
from firstfault.summary.keys import Key
from firstfault.summary.summary import METRIC_SHAPES, TIME_FLOOR, Channel

WATCHES = {watch.channel: (kind, watch) for kind in Evidence for watch in kind.row.watches}
_FEW_REQUESTS = 3
"""Added to an instance's requests in each tick, so that a change of one or two weighs nothing."""


def _kind(evidence: Evidence, form: int, noise: float, direction: int, offset: float) -> Kind:
    row = evidence.row
    return Kind(form, evidence, noise, direction, offset, row.weight, row.cap, row.follows_traffic, row.nature)


class Watching:
    def __init__(self, own: Sequence[KnownMetric] = ()) -> None:
        """`own` are the entries of the setting `metrics`."""
        names = [*(kind.name.lower() for kind in (*METRICS, Evidence.TRAFFIC)), IGNORED]
        for number, entry in enumerate(own, 1):
            if entry.evidence not in names:
                advice = hint(entry.evidence, names) or f"; there are {', '.join(names)}"
                raise InputError(f"metrics, entry {number}: {entry.evidence!r} is not a kind of evidence{advice}")
        self._meanings = Meanings(own)

    def _meaning(self, key: Key) -> Meaning | None:
        return self._meanings.of(METRIC_SHAPES[key.channel], key.subject, key.detail, is_node(key.instance))

    def kind(self, key: Key) -> Kind | None:
        """None for a row of the summaries that is not watched."""
        if key.channel in METRIC_SHAPES:
            if not (found := self._meaning(key)):
                return None
            evidence = Evidence[found.evidence.upper()]
            return _kind(evidence, METRIC, found.noise or evidence.row.noise, 1, found.least_change)
        if key.channel not in WATCHES:
            return Kind(TALLY) if key.channel == Channel.LINK or key.channel in BASES.values() else None
        evidence, watch = WATCHES[key.channel]
        if key.channel == Channel.ERROR_LINE and THROWN.search(key.detail):
            evidence = Evidence.EXCEPTIONS
        form, offset = (
            SHARE if key.channel in BASES else TIMING,
            _FEW_REQUESTS if key.channel == Channel.TRAFFIC else TIME_FLOOR,
        )
        return _kind(evidence, form, watch.noise, watch.direction, offset)

    def unit(self, key: Key) -> str:
        """That of a watched series."""
        if key.channel in METRIC_SHAPES:
            return found.unit if (found := self._meaning(key)) else ""
        return "share" if key.channel in BASES else "seconds"
