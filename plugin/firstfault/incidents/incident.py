"""An open incident, and which harms belong to it."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.graph.harm.record import Ending, Harm, Hurt, is_critical
from firstfault.incidents.failures import Failures, Risen
from firstfault.incidents.spread import MANY_AT_ONCE
from firstfault.incidents.states import LONGEST_PAUSE, RESUMES_WITHIN, Course, State
from firstfault.incidents.tally import Tally
from firstfault.incidents.verdict import Verdict

A_PART = 0.15
"""An instance with this much of the first owner's share of a harm may be its cause."""
_TOGETHER = 20 * SECOND
"""Harms that begin within this time of an incident's detection began with it."""
_FAINT = 0.45
MAX_HARMS = 200
TOLD_WITHIN = 300 * SECOND
"""The start of a harm tells most about its cause. After this long, only the verdict's figures are renewed."""


class Incident(Struct):
    id: str
    course: Course
    started: int
    suspect: str
    members: set[str]
    """The instances that turned abnormal with it."""
    lead: str = Evidence.CPU.name
    """The kind of evidence that shows it best."""
    verdict: Verdict | None = None
    muted: str = ""
    """The reason, while nobody is told of it."""
    harms: dict[str, Harm] = {}
    """The latest of each harm that it has done."""
    lesser: dict[str, dict[int, tuple[float, float]]] = {}
    """The requests and the bad ones of the times when one of those came back, and stayed too small to be material."""
    harmed: int = 0
    """When it last did harm, or 0."""
    returned: int = 0
    """When its harm last came back after a pause."""
    recurrences: int = 0
    critical: bool = False
    turned: int = 0
    """When it first did harm, became critical, or first made requests fail."""
    evidence: dict[str, list[Tally]] = {}
    """Against each of its verdict's causes, by id and in the same order."""
    errors: list[Risen] = []
    counted: int = 0
    """The time up to which its errors have been counted."""
    failures: set[str] = set()
    """The words of the failures that came with its harms."""

    def is_spent(self, now: int) -> bool:
        """Whether its harm is over. What still shows of it is a leftover, such as a heap that has yet to shrink."""
        return 0 < self.harmed < now - LONGEST_PAUSE

    def is_settled(self, now: int) -> bool:
        """Whether its last turn is too long ago to say more of its cause."""
        return now - max(self.turned, self.course.detected) >= TOLD_WITHIN

    def was_learned(self, accept_after: int) -> bool:
        """Whether it had lasted long enough to be taken as usual, when it last showed."""
        if not self.harms:
            return self.course.active - self.started >= accept_after - LONGEST_PAUSE
        return any(
            0 <= self.harmed - each.since - accept_after + LONGEST_PAUSE <= 2 * LONGEST_PAUSE
            for each in self.harms.values()
            if not each.paused
        )

    def owners(self, graph: Graph) -> list[int]:
        """The rows of the instances that have a part in its harms."""
        return sorted({row for harm in self.harms.values() for row in owners_of(harm, graph)})

    def workloads(self, graph: Graph) -> set[str]:
        """Its suspect's, and those through which it has done harm."""
        own = [graph.instances[graph.index[self.suspect]].workload] if self.suspect in graph.index else []
        return {*own, *(each for harm in self.harms.values() for each in harm.path)}

    def passes_through(self, workload: str) -> bool:
        return any(workload in harm.path for harm in self.harms.values())

    def is_among(self, graph: Graph) -> Array:
        return np.array([instance.id in self.members for instance in graph.instances], bool)

    def count(self, graph: Graph) -> None:
        """Takes in the bad requests that are no news: those of a harm's last tick, and of a small return."""
        self.harms |= {key: self.harms[key].ended(end) for key, end in graph.endings.items() if key in self.harms}
        for harm in graph.harms if not self.is_spent(graph.end) else ():
            if (known := self.harms.get(harm.key)) and harm.since > known.since:
                self.lesser.setdefault(harm.key, {})[harm.since] = harm.total, harm.bad
            elif known:
                self.harms[harm.key] = known.ended(Ending(harm.since, harm.total, harm.bad))

    def whole_harms(self) -> list[Harm]:
        more = {key: np.sum([(0, 0), *each.values()], axis=0).tolist() for key, each in self.lesser.items()}
        return [
            replace(harm, total=harm.total + more[key][0], bad=harm.bad + more[key][1]) if key in more else harm
            for key, harm in self.harms.items()
        ]

    def note(self, harm: Harm, now: int, failures: Failures) -> None:
        before = self.harms.get(harm.key)
        # What is left of a harm that is over takes in the first requests of the next fault.
        if before and self.is_spent(now) and (harm.paused or harm.way != before.way):
            return
        if harm.hurt == Hurt.FAILED and not any(each.hurt == Hurt.FAILED for each in self.harms.values()):
            self.turned = now if self.is_settled(now) else self.turned
        if before or len(self.harms) < MAX_HARMS:
            self.harms[harm.key] = harm.after(before)
            self.lesser.get(harm.key, {}).pop(harm.since, None)
        self.failures |= _words(harm, failures) if len(self.failures) < MAX_HARMS else set()
        if not self.critical and (is_critical(self.harms.values()) or not self.harmed):
            self.critical, self.turned = is_critical(self.harms.values()), now
        # A faint harm on a quiet route is the last to be seen to end, and must not keep a plain one's incident going.
        plainest = max((each.z for each in self.harms.values() if each.since >= harm.since - _TOGETHER), default=0)
        if harm.z >= _FAINT * plainest and not (harm.paused and self.harmed):
            self.recurrences += self.is_spent(now) and self.harmed < harm.since
            self.returned, self.harmed = (now if 0 < self.harmed < harm.since else self.returned), now
        self.members |= {name for name, share in harm.owners.items() if share >= A_PART}


def owners_of(harm: Harm, graph: Graph) -> list[int]:
    least = A_PART * max(harm.owners.values())
    return [graph.index[name] for name, share in harm.owners.items() if share >= least and name in graph.index]


def _words(harm: Harm, failures: Failures) -> set[str]:
    return {words for (_, _, words), _, _ in failures.of(harm.path[:1], harm.since)[:1]}


def _is_back(incident: Incident, harm: Harm, failures: Failures) -> bool:
    """Whether a harm is one that the incident did before, in the same way and from the same instance."""
    before = incident.harms.get(harm.key)
    if not before or not _words(harm, failures) <= incident.failures:
        return False
    return before.way == harm.way and before.owners.get(harm.first_owner, 0) >= max(before.owners.values()) / 2


def explains(incident: Incident, harm: Harm, graph: Graph, failures: Failures) -> bool:
    course, first, suspect = incident.course, graph.index[harm.first_owner], graph.index.get(incident.suspect)
    known = incident.harms.get(harm.key)
    if known and known.since == harm.since and (course.is_young(graph.end) or incident.is_spent(graph.end)):
        return True
    last = incident.harmed or course.active
    if harm.since > last + LONGEST_PAUSE or not (incident.harmed or course.is_fresh(harm.since)):
        return harm.since - last <= max(RESUMES_WITHIN, course.patience) and _is_back(incident, harm, failures)
    if suspect is None:
        return harm.first_owner in incident.members
    causes = {graph.workloads.codes[row] for row in (suspect, *graph.tenants(suspect))}
    if any(graph.workloads.codes[row] in causes for row in owners_of(harm, graph)):
        return True
    # A caller that waits on the fault can run out of threads or memory, and then fail by itself.
    # Nobody hears of a muted incident, though, so nothing new may vanish into one.
    if incident.passes_through(harm.path[0]) and not incident.muted:
        return True
    if harm.since <= course.detected + _TOGETHER:
        together = {each.path[0] for each in graph.harms if abs(each.since - harm.since) <= _TOGETHER}
        return bool(graph.relations.scope(suspect)[first]) or len(together) >= MANY_AT_ONCE
    # A warning can come before its harm, which the arithmetic may put at the other end of an edge.
    return not incident.harmed and course.state == State.SETTLING and graph.are_adjacent(suspect, first)
