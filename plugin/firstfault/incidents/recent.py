"""What a verdict quotes from the last few minutes' summaries, besides the graphs."""

from firstfault.incidents.failures import Failures
from firstfault.incidents.groups import Groups
from firstfault.incidents.latencies import Requests
from firstfault.summary.summary import Summary


class Recent:
    def __init__(self, ticks: int, tick: int) -> None:
        self.requests, self.failures, self.groups = Requests(ticks), Failures(ticks), Groups(ticks, tick)

    def add(self, summary: Summary) -> None:
        for each in (self.requests, self.failures, self.groups):
            each.add(summary)
