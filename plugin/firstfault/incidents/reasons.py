"""The evidence against a cause, as sentences with their times."""

from itertools import compress

from firstfault.base.quantities import interval
from firstfault.base.time import SECOND, format_time
from firstfault.baseline.deviation import ODD, PEAK
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.incidents.tally import Tally, leading
from firstfault.incidents.verdict import Reason
from firstfault.incidents.wording import describe

MAX_REASONS = 4
_NOTHING = "nothing unusual"
_STOPPED = 2 * ODD
"""The silence that is worth saying that an instance has stopped serving."""
_TELLING = {each.name for each in Evidence if max(each.row.faults.values(), default=0) > 1.8}
"""The evidence that goes far to settle the kind of a fault."""


def quoted(tallies: list[Tally]) -> list[Tally]:
    """Those that a verdict shows."""
    found = leading(tallies)
    subjects = {each.evidence: each.key.subject for each in found}
    # A share of the harm would say the same again. Lines that are missing may only have been lost, unless work is too.
    idle = {Evidence.LOG_SILENCE.name} if Evidence.HASTE.name not in subjects else set()
    if subjects.get(Evidence.OWN_FAILURES.name) == subjects.get(Evidence.OWN_ERRORS.name):
        idle.add(Evidence.OWN_FAILURES.name)
    found = [each for each in found if each.evidence not in idle]
    # An exception or a short pool says more than the work that it cut short, so it never loses its place.
    kept = found[:1] + sorted(found[1:], key=lambda each: each.evidence not in _TELLING)[: MAX_REASONS - 1]
    return [each for each in found if each in kept]


def _worded(tallies: list[Tally], instance: str) -> list[Reason]:
    return [
        Reason(
            describe(each.finding, instance), format_time(each.since), (each.until and format_time(each.until)) or None
        )
        for each in quoted(tallies)
    ]


def _in_order(reasons: list[Reason], started: int) -> list[Reason]:
    return sorted(reasons, key=lambda reason: reason.since) or [Reason(_NOTHING, format_time(started))]


def reasons(graph: Graph, row: int, tallies: list[Tally], started: int) -> list[Reason]:
    instance, onset = graph.instances[row], format_time(started)
    found = _worded(tallies, instance.id)
    if graph.evidence[row, Evidence.SILENCE, PEAK] > _STOPPED:
        found.append(Reason("it stopped serving requests", onset))
    if period := graph.routines.get(instance.workload):
        found.append(Reason(f"a routine: it is under much the same strain every {interval(period / SECOND)}", onset))
    if graph.evidence[row, Evidence.TENANTS, PEAK] > ODD:
        tenants = graph.tenants(row)
        slow = [graph.instances[each].name for each in compress(tenants, graph.suspicion[tenants] > ODD)]
        text = f"{len(slow)} of the {len(tenants)} instances on it are abnormal: {', '.join(slow[:5])}"
        found.insert(0, Reason(text, onset))
    return _in_order(found, started)


def renewed(told: list[Reason], instance: str, before: list[Tally], now: list[Tally], started: int) -> list[Reason]:
    """The reasons that were `told`, with those that came from the tallies brought up to date."""
    old = {_NOTHING, *(each.text for each in _worded(before, instance))}
    return _in_order([*(each for each in told if each.text not in old), *_worded(now, instance)], started)
