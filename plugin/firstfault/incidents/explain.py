"""A case to a verdict."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.quantities import duration, percent
from firstfault.base.time import format_time
from firstfault.baseline.deviation import ALARM, ODD
from firstfault.conventions.instance import DEPENDENCY, NODE, SERVICE
from firstfault.graph.case import Case
from firstfault.graph.evidence import Evidence, Signal
from firstfault.graph.graph import Graph
from firstfault.graph.harm.record import Harm
from firstfault.graph.scores import FORECASTS, KINDS_OF, METRICS, ranking_score
from firstfault.incidents import changes, impact, spread
from firstfault.incidents.failures import Risen
from firstfault.incidents.ranking import UNKNOWN, Ranking
from firstfault.incidents.reasons import reasons
from firstfault.incidents.recent import Recent
from firstfault.incidents.tally import Tally
from firstfault.incidents.verdict import CRITICAL, WARNING, Cause, Verdict
from firstfault.incidents.wording import fault_in_words
from firstfault.summary.summary import Channel

ON_AND_OFF = ", on and off,"
_EXPECTED: dict[str, list[Signal]] = {
    SERVICE: ["metrics", "logs", "traces"],
    NODE: ["metrics"],
}
_PLAIN_FAULT = 1.5 * ALARM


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
    evidence: Mapping[str, list[Tally]]
    """For each of the ranking's causes, by its id."""
    recurrences: int = 0


def evidence_of(
    ranking: Ranking, known: Mapping[str, list[Tally]], recent: Recent, started: int
) -> dict[str, list[Tally]]:
    ids = [ranking.case.graph.instances[row].id for row in ranking.rows]
    return {each: recent.tallies(known.get(each, ()), ranking.case.by_kind(each), started) for each in ids}


def is_plain_and_unseen(case: Case, row: int) -> bool:
    """Whether an instance is plainly broken, where nothing would show it if users were hurt."""
    graph = case.graph
    broken = ranking_score(graph.evidence[[row]] * ~np.isin([*Evidence], FORECASTS)[:, None])[0] > _PLAIN_FAULT
    return bool(broken and not graph.known[graph.relations.reach(row), Evidence.HARM].any())


def _path(graph: Graph, row: int, hurt: Array) -> list[int]:
    """From an instance up through its most hurt callers."""
    (caller, callee), workload, path = graph.calls.T, graph.workloads.codes, [row]
    while len(above := caller[(callee == path[-1]) & ~np.isin(workload[caller], workload[path])]):
        if hurt[best := int(above[hurt[above].argmax()])] <= 0:
            break
        path.append(best)
    return path


def _felt(case: Case, row: int, recent: Recent, started: int) -> tuple[str, list[str]]:
    """Where no harm was large enough: a word for how an instance's workload is, and the lines of the impact."""
    graph, state, lines = case.graph, "abnormal", []
    instance, siblings = graph.instances[row], np.flatnonzero(graph.siblings(row)).tolist()
    worst = {each.key.channel: each for each in sorted(case.findings(instance.id), key=lambda f: f.z) if each.z > ODD}
    if slow := worst.get(Channel.REQUEST_TIME):
        now = recent.requests.p95(instance.workload, slow.key.subject, lambda end: end > started)
        usual = recent.requests.p95(instance.workload, slow.key.subject, lambda end: end <= started)
        if now and usual and now > usual:
            state, lines = "slow", [f"{slow.key.subject}: p95 {duration(now)} (usual {duration(usual)})"]
    if failing := worst.get(Channel.REQUEST_ERRORS):
        keys = [failing.key._replace(instance=graph.instances[each].id) for each in siblings]
        failed, total = recent.rows.read(keys, started).sum(), recent.rows.bases(keys, started).sum()
        if failed > failing.usual * total:
            text = f"{failing.key.subject}: errors {percent(failed / total)} (usual {percent(failing.usual)})"
            state, lines = "failing", [text, *lines]
    return state, [f"{instance.service} {line}" for line in lines]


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


def _changed(case: Case, row: int, recent: Recent, started: int, along: set[str]) -> tuple[str, list[str]]:
    """What changed in the suspect's service or in the flags of the workloads `along` the path, and what elsewhere."""
    instance, own, elsewhere = case.graph.instances[row], list[str](), list[str]()
    if start := case.graph.changes.get(instance.id):
        own.append(f"{format_time(start.at, '%H:%M:%S')} it started{changes.release(instance.version, start.replaces)}")
    for change in recent.changes.around(case, row, started):
        (own if change.service.casefold() == instance.service.casefold() else elsewhere).append(
            change.line(instance.service)
        )
    own = [*own[: changes.MAX_SHOWN], *recent.groups.flipped(along, started)]
    return "; ".join(own), elsewhere[: changes.MAX_SHOWN]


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


def _effect(ranking: Ranking, story: Story, recent: Recent) -> tuple[list[int], str, list[str]]:
    """The path from the suspect to whoever is hurt, a word for how that one is, and the lines of the impact."""
    graph, first = ranking.case.graph, ranking.rows[0]
    if not (harms := impact.gravest(story.harms)):
        path = _path(graph, first, graph.symptoms.max(axis=1) - ODD)
        return path, *_felt(ranking.case, path[-1], recent, story.started)
    own = graph.instances[first].workload
    nearest = (impact.gravest(each for each in story.harms if own in each.path and each.at_entry) or harms)[0]
    above = nearest.path
    rows = {each.workload: row for row, each in enumerate(graph.instances)}
    path = [first, *(rows[each] for each in above[above.index(own) + 1 if own in above else 0 :] if each in rows)]
    return path, impact.state(nearest), list(map(impact.describe, harms))


def explain(ranking: Ranking, story: Story, recent: Recent) -> Verdict:
    graph, first, started = ranking.case.graph, ranking.rows[0], story.started
    path, state, lines = _effect(ranking, story, recent)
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
        Cause(
            *(each.service, each.name, round(float(ranking.scores[row]), 3), each.node),
            reasons(graph, row, story.evidence[each.id], started),
        )
        for row, each in ((row, graph.instances[row]) for row in ranking.rows)
    ]
    changed, elsewhere = _changed(ranking.case, first, recent, started, along)
    callers = [[graph.instances[each].id for each in np.flatnonzero(graph.siblings(row))] for row in path[1:]]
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
        changed=changed,
        other_changes=elsewhere,
        path=[graph.instances[row].service for row in path],
        blind=_blind(graph, first),
        examples=recent.requests.examples([[graph.instances[first].id], *callers], started, slow=state == "slow"),
        severity=CRITICAL if story.critical else WARNING,
        errors=error_lines(graph, graph.answered_for(first), story.errors),
        recurrences=story.recurrences,
        who=recent.groups.hurt(along, started),
    )
