"""A case to a verdict."""

import hashlib
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.quantities import duration, interval, percent
from firstfault.base.time import SECOND, format_time
from firstfault.baseline.deviation import ALARM, ODD, PEAK
from firstfault.conventions.instance import DEPENDENCY, NODE, SERVICE
from firstfault.graph.case import Case
from firstfault.graph.evidence import Evidence, Signal
from firstfault.graph.graph import Graph
from firstfault.graph.harm.record import Harm
from firstfault.graph.scores import FORECASTS, KINDS_OF, METRICS, ranking_score
from firstfault.incidents import impact, spread
from firstfault.incidents.failures import Risen
from firstfault.incidents.latencies import Requests
from firstfault.incidents.recent import Recent
from firstfault.incidents.verdict import CRITICAL, WARNING, Cause, Reason, Verdict
from firstfault.incidents.wording import describe, fault_in_words
from firstfault.models.kinds import KINDS
from firstfault.models.runtime import Judge
from firstfault.summary.summary import Channel

MAX_CAUSES = 5
MAX_REASONS = 4
CLEAR = 0.5
"""The probability that the first cause's workload must have. Below it there is no clear cause."""
UNKNOWN = "unknown"
ON_AND_OFF = ", on and off,"
_EXPECTED: dict[str, list[Signal]] = {
    SERVICE: ["metrics", "logs", "traces"],
    NODE: ["metrics"],
}
_BEGINS_WITH = 0.4
"""A finding that weighs this share of the suspect's weightiest can mark the onset."""
_STANDS_OUT = 4
"""An instance takes a sibling's place as the suspect when it is this many times as likely."""
_PLAIN_FAULT = 1.5 * ALARM
_STOPPED = 2 * ODD
"""The silence that is worth saying that an instance has stopped serving."""


def incident_id(moment: int, instance: str) -> str:
    return hashlib.sha256(f"{moment} {instance}".encode()).hexdigest()[:16]


class Story(NamedTuple):
    """What is known of an incident besides its case."""

    id: str
    started: int
    detected: int
    harms: list[Harm]
    critical: bool
    errors: list[Risen]
    recurrences: int = 0


def is_plain_and_unseen(case: Case, row: int) -> bool:
    """Whether an instance is plainly broken, where nothing would show it if users were hurt."""
    graph = case.graph
    broken = ranking_score(graph.evidence[[row]] * ~np.isin([*Evidence], FORECASTS)[:, None])[0] > _PLAIN_FAULT
    return bool(broken and not graph.known[graph.relations.reach(row), Evidence.HARM].any())


@dataclass(frozen=True)
class Ranking:
    case: Case
    rows: list[int]
    scores: Array
    kind: str

    @staticmethod
    def of(case: Case, judge: Judge) -> "Ranking":
        scores, kinds = judge.causes(case)
        rows = np.argsort(-np.log(scores + 1e-30).round(4), kind="stable")[:MAX_CAUSES].tolist()
        clear = scores[case.graph.siblings(rows[0])].sum() >= CLEAR
        return Ranking(case, rows, scores, KINDS[kinds[rows[0]].argmax()] if clear else UNKNOWN)

    def led_by(self, row: int | None) -> "Ranking":
        """When most replicas are abnormal they are one cause, and the one that was named before stays first."""
        graph, first = self.case.graph, self.rows[0]
        alike = graph.siblings(first) & graph.abnormal_beside(first)
        if row is None or not (alike[row] and alike[first]) or 2 * alike.sum() <= graph.siblings(first).sum():
            return self
        if self.scores[first] > _STANDS_OUT * self.scores[row]:
            return self
        scores = np.where(alike, self.scores[alike].mean(), self.scores)
        return Ranking(self.case, [row, *(each for each in self.rows if each != row)][:MAX_CAUSES], scores, self.kind)

    def onset(self) -> int | None:
        """When the suspect's main evidence began."""
        graph = self.case.graph
        found = [
            each
            for row in (self.rows[0], *graph.tenants(self.rows[0]))
            for each in self.case.by_kind(graph.instances[row].id)
        ]
        top = max((each.weight for each in found), default=0)
        return min(
            (each.since for each in found if each.weight >= max(_BEGINS_WITH * top, min(top, ODD))), default=None
        )

    def reasons(self, row: int, started: int) -> list[Reason]:
        graph, reasons = self.case.graph, []
        instance = graph.instances[row]
        found = self.case.leading(instance.id)
        # An exception's text says more than the work that it cut short, so it never loses its place.
        kept = sorted(found, key=lambda each: each.evidence != Evidence.EXCEPTIONS)[:MAX_REASONS]
        for finding in (each for each in found if each in kept):
            reasons.append(Reason(describe(finding, instance.id), format_time(max(finding.since, started))))
        if graph.evidence[row, Evidence.SILENCE, PEAK] > _STOPPED:
            reasons.append(Reason("it stopped serving requests", format_time(started)))
        if period := graph.routines.get(instance.workload):
            text = f"a routine: it is under much the same strain every {interval(period / SECOND)}"
            reasons.append(Reason(text, format_time(started)))
        if graph.evidence[row, Evidence.TENANTS, PEAK] > ODD:
            tenants = graph.tenants(row)
            slow = [graph.instances[each].name for each in compress(tenants, graph.suspicion[tenants] > ODD)]
            text = f"{len(slow)} of the {len(tenants)} instances on it are abnormal: {', '.join(slow[:5])}"
            reasons.insert(0, Reason(text, format_time(started)))
        return sorted(reasons, key=lambda reason: reason.since) or [Reason("nothing unusual", format_time(started))]


def _path(graph: Graph, row: int, hurt: Array) -> list[int]:
    """From an instance up through its most hurt callers."""
    (caller, callee), workload, path = graph.calls.T, graph.workloads.codes, [row]
    while len(above := caller[(callee == path[-1]) & ~np.isin(workload[caller], workload[path])]):
        if hurt[best := int(above[hurt[above].argmax()])] <= 0:
            break
        path.append(best)
    return path


def _impact(case: Case, row: int, requests: Requests, started: int) -> list[str]:
    instance, lines = case.graph.instances[row], []
    found = sorted(case.findings(instance.id), key=lambda finding: -finding.z)
    for channel in (Channel.REQUEST_ERRORS, Channel.REQUEST_TIME):
        for finding in [each for each in found if each.key.channel == channel and each.z > ODD][:1]:
            operation = finding.key.subject
            now = requests.p95(instance.workload, operation, lambda end: end > started)
            usual = requests.p95(instance.workload, operation, lambda end: end <= started)
            if channel == Channel.REQUEST_ERRORS:
                text = f"errors {percent(finding.observed)} (usual {percent(finding.usual)})"
            elif now and usual and now > usual:
                text = f"p95 {duration(now)} (usual {duration(usual)})"
            else:
                text = f"typically {duration(finding.observed)} (usual {duration(finding.usual)})"
            lines.append(f"{instance.service} {operation}: {text}")
    return lines


def _standing(graph: Graph, row: int) -> tuple[str, str]:
    """The suspect beside its siblings: a few words for the summary, and a sentence."""
    instance, siblings = graph.instances[row], graph.others_like(row)
    odd = int(graph.abnormal_beside(row)[siblings].sum())
    text = instance.name + (f" on {instance.node}" if instance.node not in ("", instance.name) else "") + "."
    if not siblings:
        return instance.service, text
    if len(siblings) == 1:
        text += f" Its sibling is {'abnormal too' if odd else 'normal'}."
    else:
        text += (
            f" {odd} of its {len(siblings)} siblings are abnormal too."
            if odd
            else f" Its {len(siblings)} siblings are normal."
        )
    return f"{instance.service} ({odd + 1} of {len(siblings) + 1} instances)", text


def _changed(graph: Graph, row: int) -> str:
    instance = graph.instances[row]
    if not (change := graph.changes.get(instance.id)):
        return ""
    version = f" running {instance.version}, after {change.replaces}" if change.replaces and instance.version else ""
    return f"{format_time(change.at, '%H:%M:%S')} it started{version}"


def _blind(graph: Graph, row: int) -> list[str]:
    """What cannot be seen of the suspect and of what it calls."""
    lines, instance = [], graph.instances[row]
    if missing := [name for name in _EXPECTED.get(instance.role, ()) if not graph.measured[row, KINDS_OF[name]].any()]:
        lines.append(f"no {' or '.join(missing)} from {instance.title}")
    near = [graph.instances[each] for each in (row, *graph.calls[graph.calls[:, 0] == row, 1].tolist())]
    return lines + sorted(
        f"{each.name} is seen only from its callers"
        for each in near
        if each.role == DEPENDENCY and not graph.known[graph.index[each.id], METRICS].any()
    )


def error_lines(graph: Graph, own: set[str], errors: list[Risen]) -> list[str]:
    services, lines = {each.workload: each.service for each in graph.instances}, []
    for (workload, target, words), count, is_new in errors:
        where = f" in calls from {services.get(workload, 'a caller')}" if workload not in own else ""
        where = where or (f" in calls to {services[target]}" if target in services else "")
        lines.append(f"{words}, {count:,} times{where}" + ", not seen before" * is_new)
    return lines


def _effect(ranking: Ranking, story: Story, requests: Requests) -> tuple[list[int], str, list[str]]:
    """The path from the suspect to whoever is hurt, a word for how that one is, and the lines of the impact."""
    graph, first = ranking.case.graph, ranking.rows[0]
    if not (harms := impact.gravest(story.harms)):
        path = _path(graph, first, graph.symptoms.max(axis=1) - ODD)
        failing, slow = graph.symptoms[path[-1]] > ODD
        return (
            path,
            "failing" if failing else "slow" if slow else "abnormal",
            _impact(ranking.case, path[-1], requests, story.started),
        )
    own = graph.instances[first].workload
    nearest = (impact.gravest(each for each in story.harms if own in each.path and each.at_entry) or harms)[0]
    above = nearest.path
    rows = {each.workload: row for row, each in enumerate(graph.instances)}
    path = [first, *(rows[each] for each in above[above.index(own) + 1 if own in above else 0 :] if each in rows)]
    return path, impact.state(nearest), list(map(impact.describe, harms))


def explain(ranking: Ranking, story: Story, recent: Recent) -> Verdict:
    graph, first, started = ranking.case.graph, ranking.rows[0], story.started
    path, state, lines = _effect(ranking, story, recent.requests)
    along = {graph.instances[row].workload for row in path}
    who, suspect = _standing(graph, first)
    since = format_time(started, "%Y-%m-%d %H:%M:%S UTC")
    summary = f"{graph.instances[path[-1]].service} {state}{ON_AND_OFF * bool(story.recurrences)} since {since}. "
    if ranking.kind == UNKNOWN and (outage := spread.describe(graph, story.harms, recent.failures, started)):
        summary = f"{outage[0]} {state} since {since}. {outage[1]}"
    elif ranking.kind != UNKNOWN:
        summary += f"Likely cause: {who}, {fault_in_words(ranking.kind)}"
    else:
        summary = (
            f"{summary}No clear cause" if story.harms else f"No clear cause at {since}"
        ) + f". The most unusual: {who}"
    causes = [
        Cause(each.service, each.name, round(float(ranking.scores[row]), 3), each.node, ranking.reasons(row, started))
        for row, each in ((row, graph.instances[row]) for row in ranking.rows)
    ]
    return Verdict(
        id=story.id,
        started_at=format_time(started),
        detected_at=format_time(story.detected),
        ended_at=None,
        kind=ranking.kind,
        summary=summary,
        causes=causes,
        suspect=suspect,
        impact=lines,
        changed="; ".join(filter(None, [_changed(graph, first), *recent.groups.flipped(along, started)])),
        path=[graph.instances[row].service for row in path],
        blind=_blind(graph, first),
        examples=recent.requests.examples([graph.instances[row].id for row in path], started),
        severity=CRITICAL if story.critical else WARNING,
        errors=error_lines(graph, graph.answered_for(first), story.errors),
        recurrences=story.recurrences,
        who=recent.groups.hurt(along, started),
    )
