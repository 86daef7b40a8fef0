"""Whether a workload is still called, and how many of those calls it answers with a span of its own."""

from collections.abc import Container

import numpy as np
from msgspec import Struct

from firstfault.base.columns import Coded
from firstfault.base.time import MINUTE
from firstfault.summary.summary import COUNT, Channel, Summary

_ANSWERED = 0.85
"""Below this part of the share that a workload usually answers, some of its instances are serving unseen."""
_ENOUGH_CALLS = 30
_USUAL_HALF_LIFE = 60 * MINUTE
_CALLED_WITHIN = 5 * MINUTE


class Answers(Struct, array_like=True):
    """The counts fade by half each minute."""

    calls: float = 0
    answered: float = 0
    usual: float = 0
    last_called: int = 0

    @property
    def too_few(self) -> bool:
        return self.calls >= _ENOUGH_CALLS and self.answered < _ANSWERED * self.usual * self.calls


def _counts(summary: Summary, channel: Channel, names: Coded[str]) -> dict[str, float]:
    counts = np.bincount(names.codes, summary.values[:, COUNT] * (summary.keys.channel == channel))
    return {names.values[code]: float(counts[code]) for code in counts.nonzero()[0].tolist()}


def note_answers(known: dict[str, Answers], summary: Summary, now: int, passed: int, doubted: Container[str]) -> None:
    """Brings `known` up to date. The `doubted` workloads have overdue instances, and teach nothing."""
    callees = summary.keys.detail.map(lambda key: each.workload if (each := summary.instances.get(key)) else "")
    calls, answered = _counts(summary, Channel.CALLS, summary.keys.subject), _counts(summary, Channel.TRANSIT, callees)
    for workload in {*known, *calls}:
        each = known.setdefault(workload, Answers())
        each.calls = each.calls * 0.5 ** (passed / MINUTE) + calls.get(workload, 0)
        each.answered = each.answered * 0.5 ** (passed / MINUTE) + answered.get(workload, 0)
        if workload in calls:
            each.last_called = now
            if workload not in doubted:  # It sinks slowly, since a loss begins a minute before it is overdue.
                each.usual = max(each.answered / each.calls, each.usual * 0.5 ** (passed / _USUAL_HALF_LIFE))
        elif now - each.last_called > _CALLED_WITHIN:
            del known[workload]
