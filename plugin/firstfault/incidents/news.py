"""Which changes to an incident are worth telling people."""

from collections.abc import Iterable, Iterator

from firstfault.incidents.ranking import UNKNOWN
from firstfault.incidents.verdict import CRITICAL, Verdict

OPENED, CHANGED, ONGOING, CLOSED = "opened", "changed", "ongoing", "closed"


def gist(verdict: Verdict) -> str:
    """What has to change for people to be told again."""
    # Without a clear cause, which instance is the most unusual can change with every tick.
    suspect = "" if verdict.kind == UNKNOWN else verdict.causes[0].instance
    return f"{suspect} {verdict.kind}" + f" {CRITICAL}" * (verdict.severity == CRITICAL)


def event(verdict: Verdict, told: str = "") -> str:
    """What a verdict is to somebody who was last `told` that gist of it, or nothing."""
    if verdict.ended_at:
        return CLOSED
    return OPENED if not told else ONGOING if told == gist(verdict) else CHANGED


def has_risen(verdict: Verdict, told: str) -> bool:
    """Whether it has become critical since somebody was `told` that gist of it."""
    return bool(told) and verdict.severity == CRITICAL and not told.endswith(f" {CRITICAL}")


class Announcer:
    """For a listener that needs no retries, and remembers nothing across a restart."""

    def __init__(self, known: Iterable[Verdict]) -> None:
        """`known` are the open incidents that it has heard of."""
        self._told = {verdict.id: gist(verdict) for verdict in known}

    def news(self, changed: Iterable[Verdict]) -> Iterator[tuple[str, Verdict]]:
        for verdict in changed:
            what = event(verdict, self._told.pop(verdict.id, ""))
            if what != CLOSED:
                self._told[verdict.id] = gist(verdict)
            if what != ONGOING:
                yield what, verdict
