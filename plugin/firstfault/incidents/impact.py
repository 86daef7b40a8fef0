"""What users suffer, in words."""

from collections.abc import Iterable

from firstfault.base.quantities import duration, percent
from firstfault.graph.harm.record import Harm, Hurt

MAX_LINES = 4
_STATES = {
    Hurt.STOPPED: "has had no requests",
    Hurt.FAILED: "failing",
    Hurt.REFUSED: "refusing requests",
    Hurt.STALLED: "stalled",
    Hurt.REDELIVERED: "failing",
    Hurt.VERY_SLOW: "slow",
    Hurt.SLOW: "slow",
    Hurt.WAITING: "behind",
}
"""The gravest comes first."""


def gravest(harms: Iterable[Harm]) -> list[Harm]:
    """Those nearest to users, with one line for each route's slowness. A stop that ended in failures was a hang."""
    ordered = sorted(
        harms, key=lambda h: (not h.at_entry, not h.material, -len(h.path), h.hurt == Hurt.STOPPED, -h.bad)
    )
    kept: dict[tuple[str, str, str], Harm] = {}
    for harm in ordered:
        if harm.at_entry == ordered[0].at_entry:
            kept.setdefault((harm.workload, harm.route, _STATES[harm.hurt]), harm)
    return sorted(list(kept.values())[:MAX_LINES], key=lambda harm: harm.hurt not in (Hurt.FAILED, Hurt.REFUSED))


def state(harm: Harm) -> str:
    return _STATES[harm.hurt]


def describe(harm: Harm) -> str:
    where, total, (bar, p95, usual) = f"{harm.service} {harm.route}".strip(), f"{harm.total:,.0f}", harm.seconds
    some = f"{harm.bad:,.0f} of {total}"
    shares = f"{percent(harm.bad / harm.total)}; usual {percent(harm.usual_share)}"
    tail = f"p95 {duration(p95)} (usual {duration(usual)})"
    match harm.hurt:
        case Hurt.STOPPED:
            return f"{where}: no requests, when about {total} were due"
        case Hurt.STALLED:
            return f"{where}: about {harm.bad:,.0f} messages were sent to this queue and not handled"
        case Hurt.FAILED:
            return f"{where}: {some} requests failed ({shares})"
        case Hurt.REFUSED:
            return f"{where}: {some} requests were refused ({shares})"
        case Hurt.REDELIVERED:
            return f"{where}: {some} messages were redelivered ({shares})"
        case Hurt.WAITING:
            return f"{where}: {some} messages waited over {duration(bar)} in the queue, {tail}"
    if harm.averaged:
        return f"{where}: {total} requests took about {duration(p95)} on average (usual {duration(usual)})"
    return f"{where}: {some} requests took over {duration(bar)}, {tail}"
