"""What each span of a tick is: a request, a call or a step inside one, and whether it is users' work at all."""

from collections.abc import Callable

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.conventions.outcomes import DECLINED, FAILED, REFUSED
from firstfault.conventions.purposes import POLL, PROBE, WORK
from firstfault.conventions.spans import CLIENT, CONSUMER, PRODUCER, SERVER, UNSPECIFIED
from firstfault.summary.joins import HORIZON, Family

STREAM = 300 * SECOND
"""A span that lasts longer is a stream: its duration is no latency, and its closing error no failure."""
_DOUBLINGS = 7
"""A request's spans are followed up to 2 ** this deep. Parents that form a ring end there too."""


def _highest(up: Array) -> Array:
    for _ in range(_DOUBLINGS):
        if np.array_equal(up, higher := up.take(up)):
            break
        up = higher
    return up


class Roles:
    """Every array has a row for each span of the family."""

    def __init__(self, family: Family, usually_calls: Callable[[], Array]) -> None:
        """`usually_calls` tells the operations that have been answered by another instance before."""
        spans, kind, row = family.spans, family.spans.kind, np.arange(len(family.parent))
        local = np.zeros(len(row), bool)
        local[family.child] = ~family.remote[family.child]
        self.up = np.where(local, family.parent, row)
        """The parent on the same instance, or the span itself."""
        self.top = _highest(self.up)
        self.probe = (row < family.count) & (spans.purpose == PROBE)
        wanted = (spans.purpose == WORK) & (spans.purpose.take(self.top) != PROBE)
        self.work, self.local_work = wanted & (row < family.count), wanted & local

        lasted = np.where(spans.start > 0, spans.time - spans.start, 0)
        self.timed, self.whole = (spans.start > 0) & (lasted < STREAM), self.work & (lasted < HORIZON)
        self.own, self.seconds = np.maximum(lasted - family.covered(), 0) / SECOND, lasted / SECOND
        polls = np.flatnonzero(spans.purpose == POLL)
        self.busy = (self.seconds - np.bincount(self.top[polls], self.seconds[polls], len(row))).clip(0)
        """Seconds, less the time spent waiting for a message."""

        self.near, self.far = family.children(self.local_work), family.children(family.remote)
        # Without span kinds, a call is a span inside a request whose only child is on another instance.
        call = (kind == CLIENT) | (kind == PRODUCER)
        call |= (kind == UNSPECIFIED) & (self.far == 1) & (self.near == 0) & (spans.parent != 0) & ~family.remote
        # A call whose answer was lost is still a call, and the wait is not the caller's own time.
        if (childless := (kind == UNSPECIFIED) & (self.near + self.far == 0)).any():
            call |= childless & usually_calls()
        self.call, self.leaf = call, self.work & call & (self.near == 0)
        # Of a server's span inside another on the same instance, as behind a proxy, only the outer one is a request.
        entered = ((kind == SERVER) & ~local) | (kind == CONSUMER) | ((spans.parent == 0) & ~call)
        self.request = self.work & (entered | ((kind == UNSPECIFIED) & family.remote))

        answers = family.child[family.remote[family.child]]
        self.answer = np.full(len(row), -1)
        """The row of the span that answered a call."""
        self.answer[family.parent[answers]] = answers
        self.direct = answers[~call[family.parent[answers]] & self.work[family.parent[answers]]]
        """The rows of the answers to spans that are not calls, from a caller that traces only its own requests."""

        # A step that throws in order to answer 404 has not failed.
        counted = wanted & (lasted < STREAM) & (spans.outcome.take(self.top) != DECLINED)
        self.hurt = counted & (spans.outcome >= REFUSED)
        self.error = counted & ((spans.outcome == FAILED) | (call & (spans.outcome == REFUSED)))
