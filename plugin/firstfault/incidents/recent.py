"""What a verdict quotes from the last few minutes' summaries, besides the graphs."""

from collections.abc import Iterable

from firstfault.graph.graph import Finding
from firstfault.incidents.changes import Changes
from firstfault.incidents.failures import Failures
from firstfault.incidents.groups import Groups
from firstfault.incidents.latencies import Requests
from firstfault.incidents.rows import RecentRows
from firstfault.incidents.tally import Tally, followed
from firstfault.summary.summary import Summary


class Recent:
    def __init__(self, ticks: int, tick: int) -> None:
        self.requests, self.failures, self.groups = Requests(ticks), Failures(ticks), Groups(ticks, tick)
        self.rows, self.changes, self.tick = RecentRows(), Changes(tick), tick

    def add(self, summary: Summary) -> None:
        for each in (self.requests, self.failures, self.groups, self.rows, self.changes):
            each.add(summary)

    def tallies(self, known: Iterable[Tally], found: Iterable[Finding], started: int) -> list[Tally]:
        return followed(known, found, self.rows, started, self.tick)
