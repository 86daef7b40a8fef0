"""A piece of evidence, counted over the whole life of an incident and over nothing before it."""

import math
from collections.abc import Iterable
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from firstfault.base.columns import Array
from firstfault.baseline.deviation import ODD
from firstfault.baseline.series import BASES
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.incidents.rows import RecentRows
from firstfault.incidents.states import LONGEST_PAUSE
from firstfault.summary.keys import Key
from firstfault.summary.summary import LOG_SUM, TIME_FLOOR, Channel

MAX_TALLIES = 10
"""For one instance."""
NEVER_BEFORE = 1e-6
"""A usual share below this means that it is new."""
_OF_THE_WAY = 0.3
"""A tick stands out when it is this far along from the usual value to the one that was first found."""
_RARE = 3
"""Or, for something rare, when it has this many times the usual share."""
_A_PAUSE = 8
"""A lull in which this many more were due is a pause, and is left out of the count."""
_TIMES: dict[int, Channel] = {
    Channel.HASTE: Channel.OWN_TIME,
    Channel.OWN_TIME: Channel.OWN_TIME,
    Channel.REQUEST_TIME: Channel.REQUEST_TIME,
    Channel.TRANSIT: Channel.TRANSIT,
}


class Tally(Struct, frozen=True):
    """The fields up to `time_left` are those of a finding, with its kind by name."""

    evidence: str
    key: Key
    z: float
    observed: float
    usual: float
    samples: int
    since: int
    unit: str
    other: str
    time_left: float
    first: float
    """What was observed when it was first found."""
    counted: int
    """The end of the last tick that has been looked at."""
    until: int = 0
    """The end of the last tick in which it stood out. It is 0 for one that is not counted, such as a metric."""
    sums: tuple[float, float] = (0, 0)
    """Its hits, or the logarithms of its times, and its samples."""
    lull: tuple[float, float] = (0, 0)
    """The same for the ticks after `until`."""

    @classmethod
    def of(cls, finding: Finding, started: int, tick: int) -> Self:
        # A finding can leave out a first tick that the fault only began in. What is new is counted from its first.
        counted = started if finding.usual < NEVER_BEFORE else max(started, finding.since - tick)
        dated = finding._replace(since=max(finding.since, started))
        return cls(finding.evidence.name, *dated[1:], first=finding.observed, counted=counted)

    @property
    def finding(self) -> Finding:
        measures = self.z, self.observed, self.usual, self.samples, self.since, self.unit, self.other, self.time_left
        return Finding(Evidence[self.evidence], self.key, *measures)

    @property
    def is_leftover(self) -> bool:
        """Whether it has been usual ever since the onset, so that only a window that reaches back further shows it."""
        return bool(self.lull[1]) and not self.until

    def seen_as(self, later: "Tally") -> "Tally":
        """With a later finding of the same series."""
        if self.until:
            return replace(self, z=max(self.z, later.z))
        is_worse = later.z >= self.z or (later.since == self.since and later.samples > self.samples)
        return replace(later, since=min(self.since, later.since), usual=self.usual) if is_worse else self

    def _ticks(self, rows: RecentRows) -> tuple[Array, Array] | None:
        key, after = self.key, self.counted
        if self.evidence == Evidence.OWN_FAILURES.name:
            keys = [Key(key.instance, each, key.subject) for each in (Channel.REQUEST_ERRORS, Channel.REFUSALS)]
            return rows.read(keys, after).sum(axis=0), rows.bases(keys[:1], after)[0]
        if key.channel in _TIMES:
            keys = [key._replace(channel=_TIMES[key.channel])]
            return rows.read(keys, after, LOG_SUM)[0], rows.read(keys, after)[0]
        if key.channel in BASES and not Evidence[self.evidence].row.from_harm:
            return rows.read([key], after)[0], rows.bases([key], after)[0]
        return None

    def counted_on(self, rows: RecentRows, tick: int) -> "Tally":
        if not (ends := rows.ends(self.counted)) or not (ticks := self._ticks(rows)):
            return self
        timed, sign = self.key.channel in _TIMES, math.copysign(1, self.first - self.usual)
        usual, first = (math.log(each + TIME_FLOOR) if timed else each for each in (self.usual, self.first))
        bar = usual + _OF_THE_WAY * (first - usual)
        bar = bar if timed or sign < 0 else min(bar, _RARE * usual)
        since, until, (hits, samples), (lull_hits, lull) = self.since, self.until, self.sums, self.lull
        for end, more_hits, more in zip(ends, ticks[0].tolist(), ticks[1].tolist(), strict=True):
            if sign * (more_hits - bar * more) <= 0 or not more:
                lull_hits, lull = lull_hits + more_hits, lull + more
                continue
            if not until:
                since = end - tick
            elif end - until <= LONGEST_PAUSE or not (timed or sign * (hits / samples - usual) * lull >= _A_PAUSE):
                hits, samples = hits + lull_hits, samples + lull
            until, hits, samples, lull_hits, lull = end, hits + more_hits, samples + more, 0, 0
        new = replace(self, counted=ends[-1], since=since, until=until, sums=(hits, samples), lull=(lull_hits, lull))
        if not until:
            return new
        observed = max(math.exp(hits / samples) - TIME_FLOOR, 0) if timed else min(hits / samples, 1)
        return replace(new, observed=observed, samples=round(samples))


def followed(
    known: Iterable[Tally], found: Iterable[Finding], rows: RecentRows, started: int, tick: int
) -> list[Tally]:
    """One instance's evidence so far, with its latest findings. The weightiest comes first."""
    tallies = {(each.evidence, each.key): each for each in known}
    for new in (Tally.of(each, started, tick) for each in found):
        old = tallies.get((new.evidence, new.key))
        tallies[new.evidence, new.key] = old.seen_as(new) if old else new
    weightiest = sorted(tallies.values(), key=lambda each: -each.finding.weight)[:MAX_TALLIES]
    return [each for each in (each.counted_on(rows, tick) for each in weightiest) if not each.is_leftover]


def leading(tallies: list[Tally]) -> list[Tally]:
    """The weightiest of each kind, for the kinds that matter beside the first."""
    best: dict[str, Tally] = {}
    least = min(ODD, tallies[0].finding.weight / 2) if tallies else 0
    return [each for each in tallies if best.setdefault(each.evidence, each) is each and each.finding.weight >= least]
